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

// This file is about the deletions that take more with them than fleet can put back.

// IsKept tells whether Helm's upgrade leaves a live object in place when the release drops it.
func IsKept(live metav1.Object) bool {
	return (&manifest.Object{Annotations: live.GetAnnotations()}).Kept()
}

// mayHoldData tells the kinds of which Loss may have something to say.
func mayHoldData(ref manifest.Ref) bool {
	return ref.IsCRD() || !ref.IsCustom() && slices.Contains([]string{"PersistentVolumeClaim", "Namespace", "StatefulSet"}, ref.Kind)
}

// Loss says what would go with a live object, as in "all widgets (such as shop/web)", and names the finding
// for that. Both are "" if nothing would. The error is Forbidden where the account may not list a CRD's objects.
func Loss(ctx context.Context, c *kube.Client, a Addon, live *unstructured.Unstructured) (finding, lost string, err error) {
	switch ref := manifest.RefOf(live); {
	case !mayHoldData(ref):
	case ref.IsCRD():
		if lost, err = objectsOf(ctx, c, live); lost != "" || err != nil {
			return crdLoss(a), "all " + lost, err
		}
	case ref.Kind == "Namespace":
		return DeletesNamespace, "all that is in it", nil
	case ref.Kind == "PersistentVolumeClaim":
		return DeletesVolume, "the data on its volume", nil
	case dropsClaims(live.Object, "whenDeleted"):
		return DeletesVolume, "its PersistentVolumeClaims and their data", nil
	}
	return "", "", nil
}

func crdLoss(a Addon) string {
	if a.Kind().IsBuiltIn() {
		return DeletesCertificates
	}
	return DeletesObjects
}

// dropsClaims tells whether a StatefulSet has its claims deleted on an occasion.
func dropsClaims(set map[string]any, occasion string) bool {
	policy, _, _ := unstructured.NestedString(set, "spec", "persistentVolumeClaimRetentionPolicy", occasion)
	claims, _, _ := unstructured.NestedSlice(set, "spec", "volumeClaimTemplates")
	return policy == "Delete" && len(claims) > 0
}

// MustStay says why a live object must not be deleted, for what would go with it, or "" if it may be. Allow names the losses that are accepted.
func MustStay(ctx context.Context, c *kube.Client, a Addon, live *unstructured.Unstructured, allow []string) (string, error) {
	switch finding, lost, err := Loss(ctx, c, a, live); {
	case finding == "" || slices.Contains(allow, finding):
		return "", nil
	case apierrors.IsForbidden(err):
		return "the account may not list its objects, which would be deleted with it", nil
	case err != nil:
		return "", err
	default:
		return "deleting it would delete " + lost, nil
	}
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

// checkDropped follows Helm's upgrade, which reads the keep annotation from the live object.
func checkDropped(ctx context.Context, v *Review) error {
	dropped := slices.DeleteFunc(slices.Clone(v.Deployed), func(o *manifest.Object) bool { return !mayHoldData(o.Ref) })
	return v.checkDeletion(ctx, dropped.Without(slices.Concat(v.Objects, v.CRDs), v.Namespace), IsKept, "Keep it in the release. To hand it to something else, first apply "+keepAnnotation)
}

// checkRemoval follows Helm's uninstall, which reads the keep annotation from the stored manifest.
func checkRemoval(ctx context.Context, v *Review) error {
	doomed := slices.DeleteFunc(slices.Clone(v.Deployed), func(o *manifest.Object) bool { return !mayHoldData(o.Ref) || o.Kept() })
	return v.checkDeletion(ctx, doomed, func(metav1.Object) bool { return false }, "To keep it, first run `fleet up` with "+keepAnnotation)
}

const keepAnnotation = "the chart's own way to add the annotation " + helm.PolicyAnnotation + ": keep."

// checkHooks follows Helm's hooks, each of which takes the place of the object that it left the last time.
func checkHooks(ctx context.Context, v *Review) error {
	if !v.RunsHelm {
		return nil
	}
	doomed := slices.DeleteFunc(v.Hooks.Running(v.operation()), func(o *manifest.Object) bool { return !mayHoldData(o.Ref) || !o.IsReplacedAsHook() })
	return v.checkDeletion(ctx, doomed, func(metav1.Object) bool { return false },
		"It is a hook, which Helm makes anew each time. Use the chart's own way to name one that exists, or set helmOptions.disableWebhooks to run no hooks.")
}

func (v *Review) checkDeletion(ctx context.Context, doomed manifest.Set, spared func(live metav1.Object) bool, fix string) error {
	findings, lost := make([]string, len(doomed)), make([]string, len(doomed))
	var group errgroup.Group
	group.SetLimit(16)
	for i, object := range doomed {
		group.Go(func() error {
			live, err := v.Client.Get(ctx, object.Ref, v.Namespace)
			if err != nil || live == nil || spared(live) {
				return err
			}
			if findings[i], lost[i], err = Loss(ctx, v.Client, v.Addon, live); err != nil {
				findings[i] = ""
			}
			if apierrors.IsForbidden(err) {
				return nil // MustStay spares a CRD whose objects can't be listed
			}
			return err
		})
	}
	err := group.Wait()

	var withCRDs []string
	for i, object := range doomed {
		if findings[i] != "" && object.IsCRD() {
			withCRDs = append(withCRDs, lost[i])
		} else if findings[i] != "" {
			v.Add(findings[i], nil, fmt.Sprintf("%s would be deleted, and with it %s", object, lost[i]), fix)
		}
	}
	if finding := crdLoss(v.Addon); len(withCRDs) > 0 {
		v.Add(finding, v.checks.Behind[finding], "the CRDs would be deleted, and with them "+strings.Join(withCRDs, " and "),
			strings.NewReplacer(" it ", " them ", keepAnnotation, "crds.keep: true, or "+keepAnnotation).Replace(fix))
	}
	return err
}

// MayShrink tells whether a live workload can lose pods and keep their claims, or allow accepts that it doesn't.
func MayShrink(live *unstructured.Unstructured, allow []string) bool {
	return !dropsClaims(live.Object, "whenScaled") || slices.Contains(allow, DeletesVolume)
}

// checkShrinking finds a StatefulSet that would delete the claims of the pods that it loses.
func checkShrinking(_ context.Context, v *Review) error {
	for _, update := range v.Updates {
		content, _ := update.Object.Content() // only a CRD is left to decode by now
		if update.Object.Kind != "StatefulSet" || !dropsClaims(content, "whenScaled") {
			continue
		}
		for _, edit := range update.Edits {
			from, _ := edit.From.(int64)
			if to, counted := edit.To.(int64); edit.Path.String() == "spec.replicas" && counted && to < from {
				v.Add(DeletesVolume, nil, fmt.Sprintf("%s would go from %d replicas to %d, and delete the others' PersistentVolumeClaims", update.Object, from, to),
					"Keep the count, or set its persistentVolumeClaimRetentionPolicy.whenScaled to Retain.")
			}
		}
	}
	return nil
}

// DroppedVersions returns the versions in which a live CRD has stored objects, and which a wanted one doesn't list.
func DroppedVersions(live *unstructured.Unstructured, wanted *manifest.Object) []string {
	stored, _, _ := unstructured.NestedStringSlice(live.Object, "status", "storedVersions")
	return slices.DeleteFunc(stored, func(version string) bool { return slices.Contains(wanted.Definition().Versions, version) })
}

// checkStoredVersions reads only the CRDs whose list of versions changes.
func checkStoredVersions(ctx context.Context, v *Review) error {
	for _, update := range v.Updates {
		if !update.Object.IsCRD() || !update.touches(func(path []string) bool { return len(path) > 1 && len(path) < 4 && path[1] == "versions" }) {
			continue
		}
		live, err := v.Client.Get(ctx, update.Object.Ref, "")
		if err != nil {
			return err
		}
		if live == nil {
			continue
		}
		if dropped := strings.Join(DroppedVersions(live, update.Object), " and "); dropped != "" {
			v.Add(DropsStoredVersion, nil, fmt.Sprintf("%s would lose the version %s, in which the cluster may still store its objects", update.Object, dropped),
				fmt.Sprintf("Use a chart that has both versions, write each object once more so that it is stored in the one that stays, "+
					"and take %s out of the CRD's status.storedVersions.", dropped))
		}
	}
	return nil
}
