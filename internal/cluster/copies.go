package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"

	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/record"
)

// Before the objects beside a release are changed, they are copied into a Secret, which a rollback restores them from.
// It lies beside Helm's own Secrets, so whoever can read a secret in it could read the release's values already.

const copyKey = "objects"

func copyName(r *inspect.Release, undo record.Undo) string {
	return "fleet.undo." + r.Name + "." + undo.Copy
}

func copyLabels(r *inspect.Release) labels.Set {
	return labels.Set{"owner": kube.Manager, "name": r.Name}
}

// essence is an object without what the API server and controllers keep in it.
func essence(live *unstructured.Unstructured) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: maps.Clone(live.Object)}
	delete(object.Object, "status")
	delete(object.Object, "metadata")
	object.SetName(live.GetName())
	object.SetNamespace(live.GetNamespace())
	return object
}

// copied is one object in a copy. Where there was none, Object only names it.
type copied struct {
	Object *unstructured.Unstructured `json:"object"`
	Absent bool                       `json:"absent,omitempty"`
}

func (s *session) copyObjects(ctx context.Context, r *inspect.Release, undo record.Undo) error {
	objects := map[string]copied{}
	for _, object := range r.Spec.Beside {
		if _, changes := undo.Objects[object.Key()]; !changes {
			continue
		}
		live, err := s.client.Get(ctx, object.Ref, r.Namespace)
		if err != nil {
			return err
		}
		if live != nil {
			objects[object.Key()] = copied{Object: essence(live)}
			continue
		}
		name := &unstructured.Unstructured{Object: map[string]any{"apiVersion": object.APIVersion, "kind": object.Kind}}
		name.SetName(object.Name)
		name.SetNamespace(object.Namespace)
		objects[object.Key()] = copied{Object: name, Absent: true}
	}
	data, err := json.Marshal(objects)
	if err != nil {
		return err
	}
	var needed []string
	for _, kept := range slices.Concat(r.Entry.UndoneBy(record.Revision{}), r.Entry.Restore) {
		needed = append(needed, copyName(r, kept))
	}
	if err := s.dropCopies(ctx, r, needed); err != nil {
		return err
	}
	holder := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: copyName(r, undo), Labels: copyLabels(r)}, Data: map[string][]byte{copyKey: data}}
	if _, err := s.client.Typed().CoreV1().Secrets(r.Namespace).Create(ctx, holder, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("keeping a copy of the objects: %w", err)
	}
	return nil
}

// dropCopies deletes a release's copies, but for those that are needed.
func (s *session) dropCopies(ctx context.Context, r *inspect.Release, needed []string) error {
	secrets := s.client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(r.Namespace)
	copies, err := secrets.List(ctx, metav1.ListOptions{LabelSelector: copyLabels(r).String()})
	if err != nil {
		return fmt.Errorf("listing the copies of the objects: %w", err)
	}
	for _, one := range copies.Items {
		if slices.Contains(needed, one.Name) {
			continue
		}
		if err := secrets.Delete(ctx, one.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting an old copy of the objects: %w", err)
		}
	}
	return nil
}

// restoration is one object as it is, and as a rollback will leave it. Either is nil where there is none.
type restoration struct {
	ref          manifest.Ref
	live, copied *unstructured.Unstructured
}

// restorations sets the oldest copy of each object beside the live one.
func (c *Cluster) restorations(ctx context.Context, client *kube.Client, r *inspect.Release, copies []record.Undo) (all []restoration, err error) {
	done := map[string]bool{}
	for _, undo := range copies {
		stored, err := kube.OrNil(client.Typed().CoreV1().Secrets(r.Namespace).Get(ctx, copyName(r, undo), metav1.GetOptions{}))
		if err != nil {
			return nil, fmt.Errorf("reading a copy of the objects: %w", err)
		}
		var objects map[string]copied
		if stored == nil || json.Unmarshal(stored.Data[copyKey], &objects) != nil {
			c.Warn(fmt.Sprintf("%s: the Secret %s/%s is gone or damaged, so the objects that it had can't be put back; put their old settings in the file",
				c.config.Name, r.Namespace, copyName(r, undo)))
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
			s.Warn(fmt.Sprintf("%s: %s is left behind, since the account may not delete it", s.config.Name, one.ref))
			return nil
		}
	}
	return err
}
