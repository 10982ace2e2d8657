package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/manifest"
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
			all, done[key] = append(all, one), true
		}
	}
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

func (s *session) RestoreObjects(ctx context.Context, addon string, copies []record.Undo) error {
	r := s.look.Release(addon)
	// A controller may write an object's status at any moment.
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		all, err := s.restorations(ctx, s.client, r, copies)
		for _, one := range all {
			if err := s.restore(ctx, r, one); err != nil {
				return fmt.Errorf("putting %s back: %w", one.ref, err)
			}
		}
		return err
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
		restored := maps.Clone(one.copied.Object)
		restored["metadata"] = one.live.Object["metadata"]
		if status, has := one.live.Object["status"]; has {
			restored["status"] = status
		}
		_, err = s.client.PatchTo(ctx, at, one.live, restored)
	default: // the change that is being undone made it
		err = s.client.In(at).Delete(ctx, one.ref.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: new(one.live.GetUID())}})
		if apierrors.IsForbidden(err) {
			s.warnLeftBehind(one.ref)
			return nil
		}
	}
	return err
}

// liveObjects returns the objects that fleet keeps beside a release, as they are now, but for the Secrets.
func (s *session) liveObjects(ctx context.Context, r *inspect.Release) (manifest.Set, error) {
	var objects []map[string]any
	for key := range r.Entry.Restored().Objects {
		ref, known := r.Impl.ObjectRef(key, r.Namespace, nil)
		if !known || ref.Kind == "Secret" {
			continue
		}
		live, err := s.client.Get(ctx, ref, r.Namespace)
		if err != nil {
			return nil, err
		}
		if live != nil {
			objects = append(objects, essence(live).Object)
		}
	}
	return manifest.From(objects...)
}
