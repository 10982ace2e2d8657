package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleet/internal/kube"
	"fleet/internal/manifest"
)

// apis are kinds in the form of .Capabilities.APIVersions, such as apps/v1/Deployment.
type apis []string

func (a apis) has(kind schema.GroupVersionKind) bool {
	return slices.Contains(a, kube.APIOf(kind))
}

// versionsOf returns the API versions at which a kind is served.
func (a apis) versionsOf(kind schema.GroupKind) (versions []string) {
	for _, api := range a {
		version, found := strings.CutSuffix(api, "/"+kind.Kind)
		if found && schema.FromAPIVersionAndKind(version, "").Group == kind.Group {
			versions = append(versions, version)
		}
	}
	return versions
}

// checkKinds finds the objects that the cluster would have no API for when Helm comes to them.
func checkKinds(_ context.Context, v *Review) error {
	served, err := v.Platform.APIVersions()
	if apierrors.IsForbidden(err) {
		return nil
	}
	if err != nil {
		return err
	}
	// Helm looks up every kind of the manifest before it creates any of it, or runs a hook.
	for _, object := range slices.Concat(v.CRDs, v.Objects, v.Withheld) {
		v.checkKind(object, served, nil)
	}
	for _, hook := range v.Hooks.Running(v.operation(), "rollback", "delete") {
		if slices.Contains(hook.Events(), "pre-"+v.operation()) {
			v.checkKind(hook, served, v.Hooks)
		} else {
			v.checkKind(hook, served, slices.Concat(v.Hooks, v.Objects))
		}
	}
	for _, object := range v.Beside {
		v.checkKind(object, served, slices.Concat(v.Hooks, v.Objects, v.Beside))
	}
	return nil
}

// operation is what Helm does for the change.
func (v *Review) operation() string {
	if v.Deployed == nil {
		return "install"
	}
	return "upgrade"
}

// checkKind takes, as earlier, the release's objects that Helm creates before it looks this one up.
func (v *Review) checkKind(object *manifest.Object, served apis, earlier manifest.Set) {
	kind := object.GVK()
	if served.has(kind) || v.CRDs.Serves(kind) || earlier.Serves(kind) {
		return
	}
	var bringer string
	if v.Brings != nil {
		var inTime bool
		if bringer, inTime = v.Brings(kind); inTime {
			return
		}
	}
	others := served.versionsOf(kind.GroupKind())
	var behind []string
	if v.Rendered != nil {
		behind = v.Rendered.Switch(object.Ref)
	}
	without := "leave the object out"
	if behind != nil {
		without += " by undoing " + strings.Join(behind, ".")
	}
	cause := fmt.Sprintf("the cluster doesn't serve the kind %s of %s, which %s needs", kind.Kind, kind.GroupVersion(), object)
	fix := "Install the CRD or the API that serves it first, or " + without + "."
	switch {
	case bringer != "":
		cause += "; the add-on " + bringer + " brings it, but comes later"
		fix = "Give " + v.Addon.Kind().Key + " `needs: [" + bringer + "]`, or " + without + "."
	case v.Beside.Serves(kind):
		cause += "; its CRD is among the add-on's objects, which are written after the release"
		fix = "Move the CRD to an add-on that this one needs."
	case slices.Concat(v.Objects, v.Hooks).Serves(kind):
		cause += "; the release has its CRD, but Helm looks up the kind before it creates that"
		fix = "First " + without + " and run `fleet up`, which installs the CRD. Then add the object again."
	case len(others) > 0:
		fix = fmt.Sprintf("The cluster serves it as %s. Use a chart that renders that, upgrade the API, or %s.", strings.Join(others, " and "), without)
	case slices.Contains(v.Beside, object):
		fix += " If the add-on's own pods create that CRD, allow this finding, and fleet waits for it."
	}
	v.addAt(KindNotServed, behind, cause, fix)
}

// WillServe tells whether the release's own CRDs, or those of an add-on that is written before it, define a kind.
func (r Release) WillServe(kind schema.GroupVersionKind) bool {
	if slices.Concat(r.CRDs, r.Objects, r.Hooks).Serves(kind) {
		return true
	}
	if r.Brings == nil {
		return false
	}
	_, earlier := r.Brings(kind)
	return earlier
}
