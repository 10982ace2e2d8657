package check

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleet/internal/manifest"
)

// apis are kinds in the form of .Capabilities.APIVersions, such as apps/v1/Deployment.
type apis []string

func (a apis) has(kind schema.GroupVersionKind) bool {
	return slices.Contains(a, path.Join(kind.Group, kind.Version, kind.Kind))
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

// definedBy returns the kinds that the CRDs among objects define.
func definedBy(objects manifest.Set) (defined apis) {
	for _, object := range objects {
		var crd apiextensionsv1.CustomResourceDefinition
		if !object.IsCRD() || object.Into(&crd) != nil {
			continue
		}
		for _, version := range crd.Spec.Versions {
			if version.Served {
				defined = append(defined, path.Join(crd.Spec.Group, version.Name, crd.Spec.Names.Kind))
			}
		}
	}
	return defined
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
	for _, object := range slices.Concat(v.CRDs, v.Objects) {
		v.checkKind(object, served, nil)
	}
	for _, hook := range v.Hooks {
		if runs, first := v.runs(hook); runs && first {
			v.checkKind(hook, served, v.Hooks)
		} else if runs {
			v.checkKind(hook, served, slices.Concat(v.Hooks, v.Objects))
		}
	}
	return nil
}

// runs tells whether the change, or the undoing of it, runs a hook, and whether that is before the manifest is applied.
func (v *Review) runs(hook *manifest.Object) (runs, first bool) {
	action := "install"
	if v.Deployed != nil {
		action = "upgrade"
	}
	for event := range strings.SplitSeq(strings.ToLower(hook.Annotations[release.HookAnnotation]), ",") {
		when, of, _ := strings.Cut(strings.TrimSpace(event), "-")
		runs = runs || of == action || of == "rollback" || of == "delete"
		first = first || of == action && when == "pre"
	}
	return runs, first
}

// checkKind takes, as earlier, the release's objects that Helm creates before it looks this one up.
func (v *Review) checkKind(object *manifest.Object, served apis, earlier manifest.Set) {
	for _, kind := range kindsIn(object) {
		if served.has(kind) {
			continue
		}
		// A CRD in crds/ is created first, but only where the cluster has none of that name.
		others := served.versionsOf(kind.GroupKind())
		if len(others) == 0 && definedBy(v.CRDs).has(kind) || definedBy(earlier).has(kind) {
			continue
		}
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
		case definedBy(slices.Concat(v.Objects, v.Hooks)).has(kind):
			cause += "; the release has its CRD, but Helm looks up the kind before it creates that"
			fix = "First " + without + " and run `fleet up`, which installs the CRD. Then add the object again."
		case len(others) > 0:
			fix = fmt.Sprintf("The cluster serves it as %s. Use a chart that renders that, upgrade the API, or %s.", strings.Join(others, " and "), without)
		}
		v.addAt(KindNotServed, behind, cause, fix)
	}
}

// kindsIn returns an object's kind, or for a List, which Helm unpacks, those of its items.
func kindsIn(object *manifest.Object) []schema.GroupVersionKind {
	if strings.HasSuffix(object.Kind, "List") {
		content, _ := object.Content() // only a CRD is left to decode by now
		if list, err := (&unstructured.Unstructured{Object: content}).ToList(); err == nil {
			var kinds []schema.GroupVersionKind
			for _, item := range list.Items {
				kinds = append(kinds, item.GroupVersionKind())
			}
			return kinds
		}
	}
	return []schema.GroupVersionKind{object.GVK()}
}

// DefinedAPIs returns the kinds that the release's own CRDs define, as in example.com/v1/Widget.
func (r Release) DefinedAPIs() []string { return definedBy(slices.Concat(r.CRDs, r.Objects, r.Hooks)) }
