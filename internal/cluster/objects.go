package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"fleet/internal/check"
	"fleet/internal/diff"
	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/kube/proxy"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/reconcile"
	"fleet/internal/record"
	"fleet/internal/workload"
	"fleet/stacks"
)

// This file writes and deletes the objects that go beside a release.

func (s *session) ApplyObjects(ctx context.Context, steps []plan.Step) error {
	r := s.look.Release(steps[0].Addon)
	if len(r.Spec.Beside) == 0 {
		return nil // the step only takes the last of them out of the record
	}
	if early := r.Spec.Early(r.Target); len(early) > 0 && steps[0].Revision != nil {
		if err := s.writeEarly(ctx, r, early, true); err != nil {
			return err
		}
		if len(early) < len(r.Spec.Beside) {
			if err := s.Probe(ctx, r.Key(), reconcile.Probe{BeforeObjects: true}); err != nil {
				return err
			}
		}
	}
	u, err := s.engineFor(ctx, steps)
	if err != nil {
		return err
	}
	if err := s.locateObjects(ctx, r, u); err != nil {
		return err
	}
	if err = s.write(ctx, u, r, false); err != nil && u.proxy.Refused() && !u.proxy.Troubled() {
		return reconcile.Mark(reconcile.ErrUnhealthy, err)
	}
	return err
}

// forEngine returns the objects as the provider is given them. Their metadata is theirs alone, so locateObjects may change it.
func forEngine(r *inspect.Release) (objects []stacks.Object, err error) {
	for _, object := range r.Spec.Beside {
		content, err := diff.Canonical(object)
		if err != nil {
			return nil, err
		}
		one := &unstructured.Unstructured{Object: maps.Clone(content)}
		one.Object["metadata"], _, _ = unstructured.NestedMap(content, "metadata")
		if !object.IsCustom() && object.Kind != "Secret" {
			one.SetAnnotations(labels.Merge(one.GetAnnotations(), labels.Set{proxy.SkipAwait: "true"}))
		}
		objects = append(objects, stacks.Object{Name: strings.TrimPrefix(object.Key(), object.Kind+"/"), Unstructured: one})
	}
	return objects, nil
}

// locateObjects waits for the objects' kinds, which the release's pods may be about to create, and gives each object its namespace.
func (s *session) locateObjects(ctx context.Context, r *inspect.Release, u *update) error {
	limited, cancel := context.WithTimeout(ctx, s.timeout(r))
	defer cancel()
	for i, object := range r.Spec.Beside {
		at, err := s.client.Locate(ctx, object.Ref, r.Namespace)
		if errors.Is(err, kube.ErrNotServed) && r.Spec.Beside.Serves(object.GVK()) {
			at, _ = kube.Guess(object.Ref, r.Namespace, r.Spec.Beside)
			err = nil
		} else if errors.Is(err, kube.ErrNotServed) {
			if err = s.client.AwaitAPIs(limited, []string{kube.APIOf(object.GVK())}); err == nil {
				at, err = s.client.Locate(ctx, object.Ref, r.Namespace)
			}
		}
		if errors.Is(err, kube.ErrNotServed) && ctx.Err() == nil {
			return unhealthy(fmt.Errorf("waiting to write %s: %w", object, err))
		}
		if err != nil {
			return err
		}
		u.objects[r.Key()][i].SetNamespace(at.Namespace)
	}
	if !r.Config.Kind.IsBuiltIn() || len(r.Needs) > 0 {
		u.proxy.Rediscover()
	}
	return nil
}

// writeEarly creates those of some objects that are missing, and with overwrite also updates the others.
// The engine has its turn at them later, but the release's pods and hooks may need them before that.
func (s *session) writeEarly(ctx context.Context, r *inspect.Release, objects manifest.Set, overwrite bool) error {
	live, err := s.client.Read(ctx, objects, r.Namespace)
	if err != nil {
		return err
	}
	var due []restoration
	for _, object := range objects {
		content, err := diff.Canonical(object)
		if err != nil {
			return err
		}
		if one := live[object.Ref]; one == nil || overwrite {
			due = append(due, restoration{ref: object.Ref, live: one, copied: &unstructured.Unstructured{Object: content}})
		}
	}
	if err := s.noteRestartsForObjects(ctx, r, due); err != nil {
		return err
	}
	for _, one := range due {
		at, err := s.client.Locate(ctx, one.ref, r.Namespace)
		if errors.Is(err, kube.ErrNotServed) {
			continue // the release's own pods are to create its CRD
		}
		if err == nil {
			wanted := one.copied.DeepCopy()
			wanted.SetNamespace(at.Namespace)
			_, err = s.client.In(at).Apply(ctx, one.ref.Name, wanted, metav1.ApplyOptions{FieldManager: kube.Manager, Force: true})
		}
		if kube.IsRefusal(err) {
			err = reconcile.Mark(reconcile.ErrUnhealthy, err)
		}
		if err != nil {
			return fmt.Errorf("writing %s: %w", one.ref, err)
		}
	}
	return nil
}

// noteRestartsForObjects is for writes that change the data of objects which exist.
func (s *session) noteRestartsForObjects(ctx context.Context, r *inspect.Release, writes []restoration) error {
	var changed []manifest.Ref
	for _, one := range writes {
		if one.live != nil && one.copied != nil && slices.ContainsFunc(workload.DataFields, func(field string) bool {
			return one.copied.Object[field] != nil && !reflect.DeepEqual(one.live.Object[field], one.copied.Object[field])
		}) {
			changed = append(changed, manifest.RefOf(one.live))
		}
	}
	return s.noteRestartsOf(ctx, r, changed)
}

func (s *session) Prune(ctx context.Context, addon string) (keys []string, err error) {
	r := s.look.Release(addon)
	for _, stray := range r.Strays {
		if err = s.prune(ctx, r, stray); err != nil {
			err = fmt.Errorf("deleting %s: %w", stray.Ref, err)
			break
		}
		r.Unplace(stray.Ref)
		if !slices.ContainsFunc(r.Entry.Placed, func(p record.Placed) bool { return p.Key == stray.Key }) {
			keys = append(keys, stray.Key)
		}
	}
	return keys, errors.Join(err, s.whileLeased(func() error { return s.Engine.DropObjects(ctx, s.config.Name, addon, keys) }))
}

func (s *session) prune(ctx context.Context, r *inspect.Release, stray inspect.Placed) error {
	reason, err := s.deleteUnlessHolding(ctx, r, stray.Live, s.Losses)
	if reason != "" {
		return errors.New(reason)
	}
	return err
}

// deleteUnlessHolding deletes that very object, or says what would be lost with it that allow doesn't accept.
func (s *session) deleteUnlessHolding(ctx context.Context, r *inspect.Release, live *unstructured.Unstructured, allow []string) (reason string, err error) {
	if reason, err = check.MustStay(ctx, s.client, r.Impl, live, allow); reason != "" || err != nil {
		return reason, err
	}
	at, err := s.client.Locate(ctx, manifest.RefOf(live), r.Namespace)
	if err == nil {
		err = s.client.In(at).Delete(ctx, live.GetName(), metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: new(live.GetUID())}, PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
	}
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	return "", err
}
