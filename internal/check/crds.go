package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleet/internal/kube"
	"fleet/internal/kube/helm"
	"fleet/internal/manifest"
	"fleet/internal/workload"
)

const crdKind = "CustomResourceDefinition"

// IsKept tells whether Helm's upgrade leaves a live object in place when the release drops it.
func IsKept(live metav1.Object) bool {
	return (&manifest.Object{Annotations: live.GetAnnotations()}).Kept()
}

// objectsOf describes a live CRD's objects, as in "certificates (such as shop/web)", or returns "" if it has none.
func objectsOf(ctx context.Context, c *kube.Client, live *unstructured.Unstructured) (string, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &crd); err != nil {
		return "", err
	}
	served := slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return !v.Served })
	if len(served) == 0 {
		return crd.Spec.Names.Plural + " that are stored, which can't be listed while no version is served", nil
	}
	// The stored version needs no conversion webhook, which may be gone by now.
	at := max(0, slices.IndexFunc(served, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Storage }))
	resource := schema.GroupVersionResource{Group: crd.Spec.Group, Version: served[at].Name, Resource: crd.Spec.Names.Plural}
	list, err := c.Metadata.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil && !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("listing %s: %w", crd.Name, err)
	}
	if err != nil || len(list.Items) == 0 {
		return "", nil
	}
	return fmt.Sprintf("%s (such as %s)", resource.Resource, workload.NameOf(&list.Items[0])), nil
}

// checkDroppedCRDs follows Helm's upgrade, which reads the keep annotation from the live object.
func checkDroppedCRDs(ctx context.Context, v *Review) error {
	dropped := slices.DeleteFunc(v.Deployed.OfKind(crdKind), func(crd *manifest.Object) bool { return v.Objects.Find(crdKind, crd.Name) != nil })
	return v.checkDeletion(ctx, dropped, IsKept,
		"Keep the CRDs in the release. To hand them to something else, first apply "+keepSetting)
}

// checkCRDRemoval follows Helm's uninstall, which reads the keep annotation from the stored manifest.
func checkCRDRemoval(ctx context.Context, v *Review) error {
	return v.checkDeletion(ctx, slices.DeleteFunc(v.Deployed.OfKind(crdKind), (*manifest.Object).Kept), func(metav1.Object) bool { return false },
		"To keep them, first run `fleet up` with "+keepSetting)
}

const keepSetting = "crds.keep: true, or the chart's own way to annotate them with " + helm.PolicyAnnotation + ": keep."

func (v *Review) checkDeletion(ctx context.Context, crds manifest.Set, spared func(live metav1.Object) bool, fix string) error {
	lost := make([]string, len(crds))
	var group errgroup.Group
	group.SetLimit(16)
	for i, crd := range crds {
		group.Go(func() error {
			live, err := v.Client.Get(ctx, crd.Ref, "")
			if err != nil || live == nil || spared(live) {
				return err
			}
			if lost[i], err = objectsOf(ctx, v.Client, live); apierrors.IsForbidden(err) {
				return nil // MustKeep spares a CRD whose objects can't be listed
			}
			return err
		})
	}
	err := group.Wait()
	if lost = slices.DeleteFunc(lost, func(s string) bool { return s == "" }); len(lost) > 0 {
		v.Add(DeletesObjects, v.checks.Behind[DeletesObjects], "the CRDs would be deleted, and with them all "+strings.Join(lost, " and "), fix)
	}
	return err
}
