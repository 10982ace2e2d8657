package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/diff"
	"fleet/internal/kube"
	"fleet/internal/manifest"
)

// Update is what a change does to an object that exists.
type Update struct {
	// Object is the wanted one.
	Object *manifest.Object
	Edits  []diff.Edit
}

func keysOf(edit diff.Edit) []string {
	keys := make([]string, len(edit.Path))
	for i, step := range edit.Path {
		keys[i] = step.Key
	}
	return keys
}

func (u Update) touches(fits func(path []string) bool) bool {
	return slices.ContainsFunc(u.Edits, func(edit diff.Edit) bool { return fits(keysOf(edit)) })
}

// immutable lists, for Kubernetes' own kinds, the fields that can't change, and after a ! those within them that can.
// A Deployment's selector and a Service's address have findings of their own.
var immutable = map[string]string{
	"DaemonSet":  "spec.selector",
	"ReplicaSet": "spec.selector",
	"StatefulSet": "spec !spec.replicas !spec.ordinals !spec.template !spec.updateStrategy !spec.revisionHistoryLimit " +
		"!spec.persistentVolumeClaimRetentionPolicy !spec.minReadySeconds",
	"Job":                      "spec.template spec.selector spec.completions spec.completionMode spec.podFailurePolicy spec.backoffLimitPerIndex spec.successPolicy spec.managedBy",
	"Pod":                      "spec",
	"RoleBinding":              "roleRef",
	"ClusterRoleBinding":       "roleRef",
	"Secret":                   "type",
	"Service":                  "spec.loadBalancerClass spec.healthCheckNodePort",
	"PersistentVolumeClaim":    "spec !spec.resources.requests !spec.volumeAttributesClassName",
	"PersistentVolume":         "spec.csi spec.hostPath spec.local spec.nfs spec.volumeMode",
	"StorageClass":             "provisioner parameters reclaimPolicy volumeBindingMode",
	"CSIDriver":                "spec.attachRequired spec.volumeLifecycleModes",
	"IngressClass":             "spec.controller",
	"PriorityClass":            "value preemptionPolicy",
	"RuntimeClass":             "handler",
	"ResourceQuota":            "spec.scopes",
	"CustomResourceDefinition": "spec.scope spec.names.kind",
}

// isImmutable tells whether an edit is known to be refused, given the live object. With nil it tells whether it may be.
func isImmutable(ref manifest.Ref, edit diff.Edit, live *unstructured.Unstructured) (listed bool) {
	path := strings.Join(keysOf(edit), ".")
	switch {
	case ref.IsCustom():
		return false
	case (ref.Kind == "ConfigMap" || ref.Kind == "Secret") && edit.Path[0].Key != "metadata" && live != nil && live.Object["immutable"] == true:
		return true
	case ref.Kind == "PersistentVolumeClaim" && path == "spec.resources.requests.storage":
		from, _ := resource.ParseQuantity(fmt.Sprint(edit.From)) // the API server has taken it
		to, err := resource.ParseQuantity(fmt.Sprint(edit.To))
		return err == nil && to.Cmp(from) < 0
	}
	for field := range strings.FieldsSeq(immutable[ref.Kind]) {
		if field, free := strings.CutPrefix(field, "!"); strings.HasPrefix(path+".", field+".") {
			listed = !free
		}
	}
	return listed
}

// mayBeRefused spares the requests for all the updates that no immutable field can be in.
func (u Update) mayBeRefused() bool {
	sealed := u.Object.Kind == "ConfigMap" || u.Object.Kind == "Secret"
	if sealed {
		content, _ := u.Object.Content()
		sealed = content["immutable"] == true || u.touches(func(path []string) bool { return path[0] == "immutable" })
	}
	return slices.ContainsFunc(u.Edits, func(edit diff.Edit) bool {
		return isImmutable(u.Object.Ref, edit, nil) || (sealed || u.Object.IsCustom()) && edit.Path[0].Key != "metadata"
	})
}

// checkImmutable finds the updates that the API server would refuse half-way through a release.
func checkImmutable(ctx context.Context, v *Review) error {
	fields := make([]string, len(v.Updates))
	var group errgroup.Group
	group.SetLimit(16)
	for i, update := range v.Updates {
		if update.mayBeRefused() {
			group.Go(func() (err error) { fields[i], err = v.refusedField(ctx, update); return err })
		}
	}
	err := group.Wait()
	for i, update := range v.Updates {
		if fields[i] != "" {
			v.Add(ImmutableField, nil, fmt.Sprintf("%s of %s can't change once the object exists", fields[i], update.Object),
				"Undo the setting that changes it, or have the chart give the object another name. "+
					"If the object may be made again, delete it and run fleet again; --cascade=orphan keeps its pods.")
		}
	}
	return err
}

// refusedField asks the API server with a dry run. For an account that may not, the list above has the last word.
func (v *Review) refusedField(ctx context.Context, u Update) (string, error) {
	live, err := v.Client.Get(ctx, u.Object.Ref, v.Namespace)
	if err != nil || live == nil {
		return "", err
	}
	at, err := v.Client.Locate(ctx, u.Object.Ref, v.Namespace)
	if err != nil {
		return "", err
	}
	edits := slices.DeleteFunc(slices.Clone(u.Edits), func(edit diff.Edit) bool { return edit.MadeIn(live.Object) })
	edited := diff.Apply(live.Object, edits)
	_, refusal := v.Client.TryPatchTo(ctx, at, live, edited)
	if refusal == nil {
		return "", nil
	}
	for _, edit := range edits {
		// A value that is left out may come back as the default.
		_, wasList := edit.From.([]any)
		_, wasMap := edit.From.(map[string]any)
		if isImmutable(u.Object.Ref, edit, live) && (apierrors.IsInvalid(refusal) || edit.To != nil || wasList || wasMap) {
			return edit.Path.String(), nil
		}
	}
	if !u.Object.IsCustom() || !apierrors.IsInvalid(refusal) || !v.couldCreate(ctx, at, edited) {
		return "", nil
	}
	if cause, named := apierrors.StatusCause(refusal, metav1.CauseTypeFieldValueInvalid); named {
		return cause.Field, nil
	}
	return "a field", nil
}

// couldCreate tells an object that is refused only as a successor from one that is refused anyway, as by a CRD that the change is yet to upgrade.
func (v *Review) couldCreate(ctx context.Context, at kube.Collection, content map[string]any) bool {
	object := &unstructured.Unstructured{Object: content}
	object.SetResourceVersion("")
	_, err := v.Client.In(at).Create(ctx, object, metav1.CreateOptions{FieldManager: kube.Manager, DryRun: []string{metav1.DryRunAll}})
	return apierrors.IsAlreadyExists(err) // which is found out after validation
}
