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
	"k8s.io/apimachinery/pkg/runtime"

	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/kube/helm"
	"fleet/internal/manifest"
	"fleet/internal/record"
)

// Before the objects beside a release are changed, they are copied, and a rollback restores them from there. A copy is
// a Secret beside Helm's own. The data of each Secret in it is kept apart, in one more Secret in that one's namespace:
// so it always fits, and only those who can read the original can read it.

const copyKey = "objects"

func copyName(release helm.Release, undo record.Undo) string {
	return "fleet.undo." + release.Name + "." + undo.Copy
}

func copyLabels(release helm.Release) labels.Set {
	return labels.Set{"owner": kube.Manager, "name": release.Name}
}

// essence is an object without what the API server and controllers keep in it.
func essence(live *unstructured.Unstructured) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: maps.Clone(live.Object)}
	delete(object.Object, "status")
	delete(object.Object, "metadata")
	object.SetName(live.GetName())
	object.SetNamespace(live.GetNamespace())
	annotations := live.GetAnnotations()
	delete(annotations, corev1.LastAppliedConfigAnnotation) // it repeats the rest, a Secret's data too
	if len(annotations) > 0 {
		object.SetAnnotations(annotations)
	}
	object.SetLabels(live.GetLabels())
	return object
}

// copied is one object in a copy. Where there was none, Object only names it.
type copied struct {
	Object *unstructured.Unstructured `json:"object"`
	Absent bool                       `json:"absent,omitempty"`
	// Labelled tells that Object has the labels and annotations. The copies of earlier versions of fleet don't.
	Labelled bool `json:"labelled,omitempty"`
	// Data names the Secret that has the object's data.
	Data string `json:"data,omitempty"`
}

func (one copied) dataRef() manifest.Ref {
	return manifest.Ref{APIVersion: "v1", Kind: "Secret", Namespace: one.Object.GetNamespace(), Name: one.Data}
}

func (s *session) copyObjects(ctx context.Context, r *inspect.Release, undo record.Undo) error {
	index := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: copyName(r.Release, undo), Namespace: r.Namespace, Labels: copyLabels(r.Release)}}
	secrets, objects := []*corev1.Secret{index}, map[string]copied{} // the index comes first, so that a kill leaves no data that it doesn't name
	for _, object := range r.Spec.Beside {
		if _, changes := undo.Objects[object.Key()]; !changes {
			continue
		}
		live, err := s.client.Get(ctx, object.Ref, r.Namespace)
		if err != nil {
			return err
		}
		one := copied{Absent: live == nil, Labelled: true}
		if one.Absent {
			live = &unstructured.Unstructured{Object: map[string]any{"apiVersion": object.APIVersion, "kind": object.Kind}}
			live.SetName(object.Name)
			live.SetNamespace(object.Namespace)
		}
		if one.Object = essence(live); object.Kind == "Secret" && !object.IsCustom() && !one.Absent {
			var original corev1.Secret
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &original); err != nil {
				return err
			}
			one.Data = fmt.Sprint(index.Name, ".", len(secrets))
			secrets = append(secrets, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: one.Data, Namespace: original.Namespace}, Data: original.Data})
			delete(one.Object.Object, "data")
		}
		objects[object.Key()] = one
	}
	data, err := json.Marshal(objects)
	if err != nil {
		return err
	}
	index.Data = map[string][]byte{copyKey: data}

	var needed []string
	for _, kept := range slices.Concat(r.Entry.UndoneBy(record.Revision{}), r.Entry.Restore) {
		needed = append(needed, copyName(r.Release, kept))
	}
	if err := s.dropCopies(ctx, s.client, r.Release, needed); err != nil {
		return err
	}
	for _, one := range secrets {
		if _, err := s.client.Typed().CoreV1().Secrets(one.Namespace).Create(ctx, one, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("keeping a copy of the objects: %w", err)
		}
	}
	return nil
}

// dropCopies deletes a release's copies, but for those that are needed.
func (c *Cluster) dropCopies(ctx context.Context, client *kube.Client, release helm.Release, needed []string) error {
	core := client.Typed().CoreV1()
	indexes, err := core.Secrets(release.Namespace).List(ctx, metav1.ListOptions{LabelSelector: copyLabels(release).String()})
	if err != nil {
		return fmt.Errorf("listing the copies of the objects: %w", err)
	}
	var doomed []manifest.Ref
	for _, index := range indexes.Items {
		if slices.Contains(needed, index.Name) {
			continue
		}
		for _, one := range copiedIn(&index) {
			if one.Data != "" {
				doomed = append(doomed, one.dataRef())
			}
		}
		doomed = append(doomed, manifest.Ref{Kind: "Secret", Namespace: index.Namespace, Name: index.Name})
	}
	for _, ref := range doomed {
		switch err := core.Secrets(ref.Namespace).Delete(ctx, ref.Name, metav1.DeleteOptions{}); {
		case apierrors.IsForbidden(err):
			c.warnLeftBehind(ref)
		case err != nil && !apierrors.IsNotFound(err):
			return fmt.Errorf("deleting an old copy of the objects: %w", err)
		}
	}
	return nil
}

func (c *Cluster) warnLeftBehind(ref manifest.Ref) {
	c.Warn(fmt.Sprintf("%s: %s is left behind, since the account may not delete it", c.config.Name, ref))
}

// copiedIn returns the objects in a copy, without their data. It is nil for one that is gone or damaged.
func copiedIn(index *corev1.Secret) (objects map[string]copied) {
	if index == nil || json.Unmarshal(index.Data[copyKey], &objects) != nil {
		return nil
	}
	return objects
}

// readCopy returns a copy's objects whole, or nil if any part is gone or damaged.
func readCopy(ctx context.Context, client *kube.Client, release helm.Release, undo record.Undo) (map[string]copied, error) {
	index, err := kube.OrNil(client.Typed().CoreV1().Secrets(release.Namespace).Get(ctx, copyName(release, undo), metav1.GetOptions{}))
	objects := copiedIn(index)
	for _, one := range objects {
		if one.Data == "" {
			continue
		}
		holder, err := client.Get(ctx, one.dataRef(), release.Namespace)
		if err != nil || holder == nil {
			return nil, err
		}
		one.Object.Object["data"] = holder.Object["data"]
	}
	return objects, err
}
