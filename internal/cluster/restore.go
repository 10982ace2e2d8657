package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/reconcile"
	"fleet/internal/record"
)

// restoration is one object as it is, and as a rollback will leave it. Either is nil where there is none.
type restoration struct {
	ref          manifest.Ref
	live, copied *unstructured.Unstructured
}

// restorations sets the oldest copy of each object beside the live one.
func (c *Cluster) restorations(ctx context.Context, client *kube.Client, r *inspect.Release, copies []record.Undo) (all []restoration, err error) {
	done := map[string]bool{}
	for _, undo := range copies {
		objects, err := readCopy(ctx, client, r.Release, undo)
		if err != nil {
			return nil, fmt.Errorf("reading a copy of the objects: %w", err)
		}
		if objects == nil {
			c.Warn(fmt.Sprintf("%s: the copy %s/%s is gone or damaged, so the objects that it had can't be put back; put their old settings in the file",
				c.config.Name, r.Namespace, copyName(r.Release, undo)))
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(objects)) {
			if done[key] {
				continue
			}
			one := restoration{ref: manifest.RefOf(objects[key].Object)}
			if !objects[key].Absent {
				one.copied = objects[key].Object
			}
			if one.live, err = client.Get(ctx, one.ref, r.Namespace); err != nil {
				return nil, err
			}
			if !objects[key].Labelled && one.live != nil && one.copied != nil {
				one.copied.Object["metadata"] = essence(one.live).Object["metadata"]
			}
			all, done[key] = append(all, one), true
		}
	}
	slices.SortStableFunc(all, func(a, b restoration) int { return manifest.Rank(a.ref.Kind) - manifest.Rank(b.ref.Kind) })
	return all, nil
}

// manifestsOf returns the two sides of the restorations, for a diff.
func manifestsOf(all []restoration) (live, restored manifest.Set, err error) {
	var before, after []map[string]any
	for _, one := range all {
		if one.live != nil {
			before = append(before, essence(one.live).Object)
		}
		if one.copied != nil {
			after = append(after, one.copied.Object)
		}
	}
	if live, err = manifest.From(before...); err != nil {
		return nil, nil, err
	}
	restored, err = manifest.From(after...)
	return live, restored, err
}

// RestoreObjects starts with the files and variables of the release's pods, which may be what keeps those from starting.
func (s *session) RestoreObjects(ctx context.Context, addon string, copies []record.Undo) error {
	r := s.look.Release(addon)
	isRead := func(one restoration) bool {
		return one.copied != nil && (one.ref.Kind == "Secret" || one.ref.Kind == "ConfigMap")
	}
	if err := s.restoreSome(ctx, r, copies, isRead); err != nil {
		return err
	}
	if err := s.Probe(ctx, addon, reconcile.Probe{BeforeObjects: true, Recovering: true, Rollback: true}); err != nil {
		return err
	}
	return s.restoreSome(ctx, r, copies, func(one restoration) bool { return !isRead(one) })
}

func (s *session) restoreSome(ctx context.Context, r *inspect.Release, copies []record.Undo, chosen func(restoration) bool) error {
	// A controller may write an object's status at any moment.
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		all, err := s.restorations(ctx, s.client, r, copies)
		if all = slices.DeleteFunc(all, func(one restoration) bool { return !chosen(one) }); err == nil {
			err = s.noteRestartsForObjects(ctx, r, all)
		}
		if err != nil {
			return err
		}
		for _, one := range all {
			if err := s.restore(ctx, r, one); err != nil {
				return fmt.Errorf("putting %s back: %w", one.ref, err)
			}
		}
		return nil
	})
}

func (s *session) restore(ctx context.Context, r *inspect.Release, one restoration) error {
	if one.copied == nil && (one.live == nil || !inspect.WrittenByFleet(one.live)) {
		return nil
	}
	at, err := s.client.Locate(ctx, one.ref, r.Namespace)
	switch {
	case err != nil:
	case one.live == nil:
		_, err = create(ctx, s.client, at, one.copied.Object)
	case one.copied != nil:
		restored := &unstructured.Unstructured{Object: maps.Clone(one.copied.Object)}
		restored.Object["metadata"] = one.live.DeepCopy().Object["metadata"]
		restored.SetLabels(one.copied.GetLabels())
		restored.SetAnnotations(one.copied.GetAnnotations())
		if status, has := one.live.Object["status"]; has {
			restored.Object["status"] = status
		}
		_, err = s.client.PatchTo(ctx, at, one.live, restored.Object)
	default: // the change that is being undone made it
		var reason string
		if reason, err = s.deleteUnlessHolding(ctx, r, one.live, r.Config.Allow); reason != "" {
			s.Warn(s.secrets.Redact(fmt.Sprintf("%s: %s was kept: %s", s.config.Name, one.ref, reason)))
		} else if apierrors.IsForbidden(err) {
			s.warnLeftBehind(one.ref)
			return nil
		}
	}
	return err
}

// liveObjects returns the objects that fleet keeps beside a release, as they are now, but for the Secrets.
func (s *session) liveObjects(ctx context.Context, r *inspect.Release) (objects manifest.Set, err error) {
	kept := r.Entry.Restored().Objects
	for _, placed := range r.Placed() {
		if _, is := kept[placed.Key]; !is || placed.Kind == "Secret" {
			continue
		}
		live, err := s.client.Get(ctx, placed.Ref, r.Namespace)
		if err != nil {
			return nil, err
		}
		if live == nil {
			continue
		}
		one, err := manifest.From(essence(live).Object)
		if err != nil {
			return nil, err
		}
		objects = append(objects, one[0].WithKey(placed.Key))
	}
	return objects, nil
}
