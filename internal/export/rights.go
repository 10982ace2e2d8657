package export

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/config"
	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/probe"
	"fleet/internal/record/store"
	"fleet/internal/workload"
	"fleet/stacks/helmopts"
)

// rights are the permissions that fleet uses on one cluster.
type rights struct {
	read, write *kube.Needs
	crds        manifest.Set
	// reserved are the namespaces that an add-on has among its objects.
	reserved map[string]reservation
	warnings []string
}

type reservation struct {
	*inspect.Wanted
	inChart bool
}

// variants is an add-on with all that it may render on one cluster or another, and all that it looks up.
type variants struct {
	*inspect.Wanted
	objects, hooks, folder manifest.Set
	lookups                []manifest.Ref
}

func rightsOn(ctx context.Context, inspector *inspect.Inspector, cluster *config.Cluster, covers func(*config.Addon) bool) (*rights, error) {
	r := &rights{read: &kube.Needs{}, write: kube.NewNeeds(), reserved: map[string]reservation{}}
	var all []variants
	for _, a := range inUse(cluster) {
		wanted, err := inspector.Want(ctx, a)
		if err != nil {
			return nil, err
		}
		one, err := variantsOf(ctx, wanted)
		if err != nil {
			return nil, err
		}
		if r.crds = slices.Concat(r.crds, one.folder, one.objects, one.Beside); covers(a) {
			all = append(all, one)
		}
	}
	r.crds = r.crds.OfKind("CustomResourceDefinition")
	r.addRecord()
	for _, one := range all {
		r.addRelease(one)
	}
	return r, nil
}

// variantsOf renders an install on a cluster that serves none of the APIs that the chart asks about, and an upgrade on one that serves all.
func variantsOf(ctx context.Context, w *inspect.Wanted) (variants, error) {
	v := variants{Wanted: w}
	clusters := []inspect.Capabilities{{}}
	if w.Chart.UsesAPIVersions() {
		clusters = append(clusters, w.EveryAPI())
	}
	if w.Chart.CountsRevisions(w.Values) {
		clusters = append(clusters, clusters[len(clusters)-1])
		clusters[len(clusters)-1].Upgrades = 1
	}
	var failures []error
	for _, on := range clusters {
		if w.Chart.LooksUp(w.Values) {
			on.Lookup = func(ref manifest.Ref) (map[string]any, error) { v.lookups = append(v.lookups, ref); return nil, nil }
		}
		rendered, err := w.Render(ctx, on)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		v.folder, v.objects, v.hooks = w.CRDs(rendered), slices.Concat(v.objects, rendered.Objects), slices.Concat(v.hooks, w.Hooks(rendered))
	}
	if len(failures) == len(clusters) {
		return v, failures[0]
	}
	return v, nil
}

func (r *rights) addRecord() {
	for _, namespace := range []string{metav1.NamespaceSystem, metav1.NamespaceDefault, kube.Namespace} {
		r.read.Add("", "namespaces", namespace, "get")
	}
	for _, name := range store.SecretNames() {
		r.read.AddNamed("", "secrets", kube.Namespace, name, "get")
		r.write.AddNamed("", "secrets", kube.Namespace, name, "delete")
	}
	r.read.Add("coordination.k8s.io", "leases", kube.Namespace, "get")
	r.write.Add("", "namespaces", "", "create")
	r.write.Add("", "namespaces", kube.Namespace, "patch")
}

func (r *rights) addRelease(v variants) {
	namespace := v.Helm.Namespace
	r.read.Add("", "secrets", namespace, "get", "list") // Helm's record
	r.write.Add("", "secrets", namespace, "create", "update", "delete")
	r.write.Add("", "namespaces", namespace, "get")

	writes := []string{"create", "patch", "delete"}
	if helmopts.On(v.Helm.ForceUpdate) {
		writes = append(writes, "update")
	}
	for _, object := range v.folder {
		r.addObject(v, object, "create", "patch")
	}
	for _, object := range slices.Concat(v.objects, v.Beside) {
		r.addObject(v, object, writes...)
		r.addUpkeep(v, object)
	}
	for _, hook := range v.hooks {
		if r.addObject(v, hook, "create", "patch", "delete"); hook.Kind == "Job" || hook.Kind == "Pod" {
			r.add(r.write, v, hook.Ref, "watch")
			r.write.Add("", "pods", cmp.Or(hook.Namespace, namespace), "list")
		}
	}
	for _, ref := range v.lookups {
		if ref.Name == "" {
			r.addIn(r.read, v, ref, "", "list")
		} else {
			r.addIn(r.read, v, ref, "", "get")
		}
	}

	target := inspect.ProbeTarget(v.Addon, v.Impl, v.objects)
	target.Beside = v.Beside
	for _, condition := range target.Ready {
		for _, ref := range condition.Subjects(slices.Concat(v.objects, v.Beside), namespace) {
			r.add(r.write, v, ref, "get")
		}
	}
	probe.Needs(target, r.write)
	v.Impl.Rights(target, r.read, r.write)
	if len(v.Probe.Exec) > 0 {
		r.warnings = append(r.warnings, v.Kind.Key+": probe.exec runs with the same account; add what it needs")
	}
}

func (r *rights) add(to *kube.Needs, v variants, ref manifest.Ref, verbs ...string) {
	r.addIn(to, v, ref, v.Helm.Namespace, verbs...)
}

func (r *rights) addIn(to *kube.Needs, v variants, ref manifest.Ref, namespace string, verbs ...string) {
	at, sure := kube.Guess(ref, namespace, r.crds)
	if !sure {
		r.warnings = append(r.warnings, fmt.Sprintf("%s: no chart in the file has the CRD of %s, so it is taken to be the resource %s", v.Kind.Key, ref.Kind, at.Resource.GroupResource()))
	}
	if at.Resource.Resource == "namespaces" && !slices.Contains(verbs, "create") && !slices.Contains(verbs, "list") {
		at.Namespace = ref.Name // which is how Needs names one
	}
	to.Add(at.Resource.Group, at.Resource.Resource, at.Namespace, verbs...)
}

// addObject also adds what it takes to grant rights that the account itself lacks.
func (r *rights) addObject(v variants, object *manifest.Object, writes ...string) {
	r.add(r.read, v, object.Ref, "get", "list")
	r.add(r.write, v, object.Ref, writes...)
	if object.GVK().Group != rbacv1.GroupName {
		return
	}
	if !strings.HasSuffix(object.Kind, "Binding") {
		r.add(r.write, v, object.Ref, "escalate")
		return
	}
	at, _ := kube.Guess(object.Ref, v.Helm.Namespace, nil)
	content, _ := object.Content() // only a CRD is left to decode by now
	role := manifest.StringsAt(content, "roleRef")
	r.write.AddNamed(rbacv1.GroupName, strings.ToLower(role["kind"])+"s", at.Namespace, role["name"], "bind")
}

// addUpkeep adds what the checks, the repairs and the waits take for an object that stays in the cluster.
func (r *rights) addUpkeep(v variants, object *manifest.Object) {
	namespace := cmp.Or(object.Namespace, v.Helm.Namespace)
	switch {
	case object.IsCustom():
	case object.IsCRD(): // whether it has objects
		d := object.Definition()
		r.read.Add(d.Kind.Group, d.Plural, "", "list")
	case object.Kind == "Namespace":
		r.reserved[object.Name] = reservation{v.Wanted, !slices.Contains(v.Beside, object)}
	case object.Kind == "Service": // whether its address is free
		content, _ := object.Content()
		if address, _, _ := unstructured.NestedString(content, "spec", "clusterIP"); address != "" && address != "None" {
			r.read.Add("", "services", "", "list")
		}
	case workload.IsController(object.Ref):
		if object.Kind != "DaemonSet" {
			r.read.Add("autoscaling", "horizontalpodautoscalers", namespace, "list")
		}
		if r.write.Add("", "events", namespace, "list"); object.Kind == "StatefulSet" || helmopts.On(v.Helm.RecreatePods) {
			r.write.Add("", "pods", namespace, "delete")
		}
	}
}
