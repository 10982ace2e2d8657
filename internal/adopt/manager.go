package adopt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/kube"
)

// Controller is something that reconciles an object, and so would undo what fleet writes.
type Controller struct {
	Name string
	// Release is the step that makes it let go and leave the objects running.
	Release string
}

const (
	// Rancher's controllers prune by this label, so without it their annotations are only history.
	objectSetLabel = "objectset.rio.cattle.io/hash"
	// AddonModeLabel is kube-addon-manager's. Some installers copy it, and run no such manager.
	AddonModeLabel = "addonmanager.kubernetes.io/mode"

	// ClearFieldManagers are the arguments of kubectl that empty an object's managedFields.
	ClearFieldManagers = `patch --type=merge -p '{"metadata":{"managedFields":[{}]}}'`
)

// The names of the Controllers whose way of letting go differs by add-on. They are the keys of a Profile's Handover.
const (
	EKS      = "an EKS managed add-on"
	KOps     = "kOps"
	Talos    = "Talos"
	K0s      = "k0s"
	Gardener = "Gardener"
)

// Manager tells from an object's metadata what reconciles it. No controller cleans up
// its marks when it lets go, so each Release includes removing the mark that was seen.
func Manager(a Addon, object metav1.Object) (Controller, bool) {
	if manager, ok := certainManager(a.Adoption(), object); ok {
		return manager, true
	}
	if manager, ok := addonManager(object); ok {
		return manager, true
	}
	return Controller{}, false
}

// certainManager goes by the marks that only the manager itself puts on an object.
func certainManager(p Profile, object metav1.Object) (Controller, bool) {
	for _, recognise := range []func(metav1.Object) (Controller, bool){flux, argoCD, p.Manager, rancher, eks, kOps, inventory, k0s, gardener, owner} {
		if recognise == nil {
			continue
		}
		if manager, ok := recognise(object); ok {
			if more := p.Handover[manager.Name]; more != "" {
				manager.Release += ". " + more
			}
			return manager, true
		}
	}
	return Controller{}, false
}

// Managed is an object, and what reconciles it.
type Managed struct {
	Controller
	Object *unstructured.Unstructured
}

// FirstManaged returns the first of the objects that something reconciles, or nil. Unlike
// Manager, it asks the cluster about a mark that may be there without its manager.
func FirstManaged(ctx context.Context, c *kube.Client, a Addon, objects ...*unstructured.Unstructured) (*Managed, error) {
	mayRun := sync.OnceValues(func() (bool, error) { return mayRunAddonManager(ctx, c) })
	for _, object := range objects {
		manager, managed := Manager(a, object)
		if _, certain := certainManager(a.Adoption(), object); managed && !certain {
			var err error
			if managed, err = mayRun(); err != nil {
				return nil, fmt.Errorf("looking for an add-on manager: %w", err)
			}
		}
		if managed {
			return &Managed{manager, object}, nil
		}
	}
	return nil, nil
}

func flux(object metav1.Object) (Controller, bool) {
	const helm, kustomize = "helm.toolkit.fluxcd.io/", "kustomize.toolkit.fluxcd.io/"
	labels := object.GetLabels()
	if name := labels[helm+"name"]; name != "" {
		return Controller{
			Name: fmt.Sprintf("Flux (HelmRelease %s/%s)", labels[helm+"namespace"], name),
			Release: "set spec.suspend: true on the HelmRelease and only then delete it, as Flux uninstalls one that isn't suspended; " +
				removeLabel(helm+"name"),
		}, true
	}
	name := labels[kustomize+"name"]
	return Controller{
		Name: fmt.Sprintf("Flux (Kustomization %s/%s)", labels[kustomize+"namespace"], name),
		Release: "annotate the add-on's objects with " + kustomize + "reconcile=disabled, which also keeps Flux from pruning them; " +
			"then remove them from its source",
	}, name != "" && cmp.Or(object.GetAnnotations()[kustomize+"reconcile"], labels[kustomize+"reconcile"]) != "disabled"
}

// argoCD doesn't go by app.kubernetes.io/instance: Argo CD can track by it, but most charts set it too.
func argoCD(object metav1.Object) (Controller, bool) {
	const annotation, label = "argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"
	tracked, _, _ := strings.Cut(object.GetAnnotations()[annotation], ":")
	application := cmp.Or(tracked, object.GetLabels()[label])
	writes := slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == "argocd-controller" || entry.Manager == "argocd-application-controller"
	})
	name := "Argo CD"
	if application != "" {
		name += fmt.Sprintf(" (Application %q)", application)
	}
	return Controller{
		Name: name,
		Release: "delete the Application with `argocd app delete --cascade=false`; then remove the annotation " + annotation +
			" and the label " + label + " from the add-on's objects, and clear their field managers with `kubectl " + ClearFieldManagers + "`",
	}, application != "" || writes
}

func rancher(object metav1.Object) (Controller, bool) {
	hash, annotations := object.GetLabels()[objectSetLabel], object.GetAnnotations()
	if hash == "" {
		return Controller{}, false
	}
	if !strings.HasPrefix(annotations["objectset.rio.cattle.io/owner-gvk"], "k3s.cattle.io/") {
		return Controller{
			Name:    "Rancher Fleet",
			Release: "set keepResources: true on its GitRepo or bundle, and only then remove the bundle; " + removeLabel(objectSetLabel),
		}, true
	}
	file := annotations["objectset.rio.cattle.io/owner-name"] + ".yaml.skip"
	return Controller{
		Name: "k3s or RKE2",
		Release: fmt.Sprintf("on every server, create the empty file %q in /var/lib/rancher/k3s/server/manifests (or rke2 for k3s); "+
			"don't use --disable, which deletes the objects; then run "+
			"`kubectl label -n %s deploy,svc,cm,sa,clusterrole,clusterrolebinding -l %s=%s %[3]s-`",
			file, cmp.Or(object.GetNamespace(), metav1.NamespaceSystem), objectSetLabel, hash),
	}, true
}

// addonManager ignores the mode EnsureExists, in which an object is only created when it is missing.
func addonManager(object metav1.Object) (Controller, bool) {
	return Controller{
		Name: "the platform's kube-addon-manager",
		Release: "on GKE and AKS it can't be made to let go, so set enabled: false for this add-on on this cluster; " +
			"on a control plane of your own, change the label " + AddonModeLabel + " to EnsureExists, in /etc/kubernetes/addons and on the objects",
	}, object.GetLabels()[AddonModeLabel] == "Reconcile"
}

// eks goes by the server-side apply with which EKS manages an add-on. The eks.amazonaws.com
// labels say nothing: an add-on that was released, or never managed, has them too.
func eks(object metav1.Object) (Controller, bool) {
	return Controller{
			Name: EKS,
			Release: "run `aws eks delete-addon --cluster-name CLUSTER --addon-name ADDON --preserve` (without --preserve it deletes the objects); " +
				"if the field manager eks is still on them once the add-on is gone, clear it with `kubectl " + ClearFieldManagers + "`",
		}, slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager == "eks" && entry.Operation == metav1.ManagedFieldsOperationApply
		})
}

func kOps(object metav1.Object) (Controller, bool) {
	const label = "addon.kops.k8s.io/name"
	return Controller{
		Name:    KOps,
		Release: "have the cluster's spec stop managing the add-on, and run `kops update cluster`; " + removeLabel(label),
	}, object.GetLabels()[label] != ""
}

// inventory recognises the appliers that list their objects in an inventory, and prune by it.
func inventory(object metav1.Object) (Controller, bool) {
	const annotation, talos = "config.k8s.io/owning-inventory", "talos-bootstrap-manifests-inventory"
	name, unmark := object.GetAnnotations()[annotation], "then remove the annotation "+annotation+" from the add-on's objects"
	if strings.HasPrefix(name, "talos") {
		return Controller{
			Name: Talos,
			Release: "take the add-on out of the machine configuration of every control plane node; " +
				"delete its entries from the ConfigMap kube-system/" + talos + ", or `talosctl upgrade-k8s` prunes the objects; " + unmark,
		}, true
	}
	return Controller{
		Name: fmt.Sprintf("the applier of the inventory %q (such as kpt or Config Sync)", name),
		Release: "in its source, annotate the add-on's objects with client.lifecycle.config.k8s.io/deletion=detach, which keeps them from being pruned; " +
			"apply that, and only then remove them from the source; " + unmark,
	}, name != ""
}

func k0s(object metav1.Object) (Controller, bool) {
	const label = "k0s.k0sproject.io/stack"
	stack := object.GetLabels()[label]
	return Controller{
		Name: K0s,
		Release: fmt.Sprintf("on every controller, stop k0s, remove /var/lib/k0s/manifests/%s (doing so while k0s runs deletes the objects), "+
			"and start it again; %s", stack, removeLabel(label)),
	}, stack != ""
}

func gardener(object metav1.Object) (Controller, bool) {
	const annotation, label = "resources.gardener.cloud/origin", "resources.gardener.cloud/managed-by"
	return Controller{
		Name: Gardener,
		Release: "for a ManagedResource of your own, set spec.keepObjects: true and only then delete it; " +
			removeLabel(label) + ", and the annotation " + annotation,
	}, object.GetAnnotations()[annotation] != "" || object.GetLabels()[label] != ""
}

func owner(object metav1.Object) (Controller, bool) {
	reference := metav1.GetControllerOf(object)
	if reference == nil {
		return Controller{}, false
	}
	return Controller{
		Name:    fmt.Sprintf("the controller of %s %q", reference.Kind, reference.Name),
		Release: "stop that controller, and delete the owner with `kubectl delete --cascade=orphan`, which leaves the objects running",
	}, true
}

func removeLabel(key string) string {
	return "then remove the label " + key + " from the add-on's objects"
}
