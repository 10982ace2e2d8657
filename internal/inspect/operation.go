package inspect

import (
	"context"
	"slices"

	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleet/internal/check"
	"fleet/internal/kube"
	"fleet/internal/kube/helm"
	"fleet/internal/kube/proxy"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/record"
)

// Operation is what Helm is about to do to a release.
type Operation struct {
	// objects are the manifest that it leaves, and hooks are those that it runs.
	objects, hooks manifest.Set
	// revision is the one that a rollback goes back to.
	revision int
	// fromFile tells that the file, now or earlier, gave the objects their replica counts.
	fromFile bool
	// allow names the losses that the user accepts.
	allow []string
}

// Applying is the install or the upgrade to what the file wants.
func (r *Release) Applying() Operation {
	op := Operation{objects: r.Target.Objects, fromFile: true, allow: r.Spec.Allow}
	switch {
	case r.Spec.Helm.SkipsHooks():
	case r.Status == nil:
		op.hooks = r.Target.Hooks.Running("install")
	default:
		op.hooks = r.Target.Hooks.Running("upgrade")
	}
	return op
}

// RollingBack is the rollback to a revision.
func (r *Release) RollingBack(to record.Revision) (Operation, error) {
	op := Operation{revision: to.Status.Revision, fromFile: to.Fingerprint != "", allow: r.Config.Allow}
	stored, err := r.storedAt(op.revision)
	if err != nil {
		return op, err
	}
	if op.objects, err = manifest.Parse(stored.Manifest); err != nil || r.Config.Helm.SkipsHooks() {
		return op, err
	}
	hooks, err := hooksOf(stored)
	op.hooks = hooks.Running("rollback")
	return op, err
}

// Uninstalling is the uninstall. Allow names the findings of check.Removal that the user accepts.
func (r *Release) Uninstalling(allow []string) (Operation, error) {
	if r.Status == nil {
		return Operation{}, nil
	}
	stored, err := r.Stored()
	if err != nil {
		return Operation{}, err
	}
	hooks, err := hooksOf(stored)
	return Operation{hooks: hooks.Running("delete"), allow: allow}, err
}

// Objects are those of the revision that the operation makes.
func (op Operation) Objects() manifest.Set { return op.objects }

// Revision is the one that a rollback goes back to, or 0.
func (op Operation) Revision() int { return op.revision }

// InTheWayError names somebody else's objects that an operation would write over.
type InTheWayError struct{ Objects []string }

func (e *InTheWayError) Error() string {
	return "objects that it needs exist and are not this fleet's: " + plan.Some(e.Objects)
}

// ReadByHelm returns the revisions whose manifests Helm starts from: the latest, and the last that is deployed.
func (r *Release) ReadByHelm() (numbers []int) {
	for _, revision := range r.Helm {
		if r.Status != nil && (revision.Number == r.Latest().Number || revision.Status == release.StatusDeployed.String()) {
			numbers = append(numbers, revision.Number)
		}
	}
	return numbers
}

// standing returns the objects of the revisions that Helm starts from, the latest one's first.
func (r *Release) standing() (manifest.Set, error) {
	objects, err := r.Manifest()
	if err != nil {
		return nil, err
	}
	for _, number := range r.ReadByHelm() {
		if number == r.Latest().Number {
			continue
		}
		stored, err := helm.Stored(r.look.Client, r.Release, number)
		if err != nil {
			return nil, err
		}
		earlier, err := manifest.Parse(stored.Manifest)
		if err != nil {
			return nil, err
		}
		objects = r.union(objects, earlier)
	}
	return objects, nil
}

func (r *Release) union(objects, more manifest.Set) manifest.Set {
	return slices.Concat(objects, more.Without(objects, r.Namespace))
}

// Protect notes in the record the objects that an operation works on, and returns the rules for its
// proxy. It only reads: the caller saves the record before Helm starts. The error may be an *InTheWayError.
func (r *Release) Protect(ctx context.Context, op Operation) (proxy.Protection, error) {
	standing, err := r.standing()
	if err != nil {
		return proxy.Protection{}, err
	}
	p := &protection{
		op: op, release: r.Release, addon: r.Impl, client: r.look.Client, own: sets.New[types.UID](), adopted: sets.New(r.Entry.Adopted...),
		apis: r.look.apis, folder: r.folder(), standing: standing, all: r.union(op.objects, standing), recounts: op.fromFile && r.Current != nil && r.Current.Fingerprint != "",
	}
	touched := slices.Concat(p.all, op.hooks)
	live, err := p.client.Read(ctx, touched, r.Namespace)
	if err != nil {
		return proxy.Protection{}, err
	}
	notes, inTheWay := map[string]types.UID{}, &InTheWayError{}
	for i, object := range touched {
		one, isHook := live[object.Ref], i >= len(p.all)
		written := isHook || i < len(op.objects)
		if one == nil {
			if written {
				notes[r.ownedKey(object.Ref)] = ""
			}
			continue
		}
		own := r.owns(object, one, r.counterpart(standing, object.Ref) != nil)
		if isHook {
			if own, err = r.ownsHook(object, one); err != nil {
				return proxy.Protection{}, err
			}
		}
		switch {
		case own:
			notes[r.ownedKey(object.Ref)] = one.GetUID()
			p.own.Insert(one.GetUID())
			p.existing = append(p.existing, object)
		case written:
			inTheWay.Objects = append(inTheWay.Objects, object.String())
		}
	}
	if len(inTheWay.Objects) > 0 {
		return proxy.Protection{}, inTheWay
	}
	for key, uid := range notes {
		r.own(key, string(uid))
	}
	return proxy.Protection{Keep: p.keep, MayShrink: p.mayShrink}, nil
}

// protection is what was known when an operation began. It doesn't change, so the proxy may ask it at any time.
type protection struct {
	op      Operation
	release helm.Release
	addon   check.Addon
	client  *kube.Client
	apis    func() ([]string, error)
	// standing is the manifest that the operation starts from. All adds the one that it leaves, and existing are those of all that were there.
	standing, all, existing manifest.Set
	folder                  manifest.Set
	own                     sets.Set[types.UID]
	adopted                 sets.Set[string]
	// recounts tells that a count which differs between the two manifests is the file's doing.
	recounts bool
}

func (p *protection) keep(ctx context.Context, live *unstructured.Unstructured) (string, error) {
	ref := manifest.RefOf(live)
	switch isHook := p.all.Counterpart(ref, p.release.Namespace) == nil && !ref.IsCRD(); {
	case ref.Kind == "Pod" && len(live.GetOwnerReferences()) > 0: // recreatePods
		return "", nil
	case p.release.Lost(live):
		return "it now belongs to the Helm release " + helm.ReleaseOf(live).String(), nil
	case !p.own.Has(live.GetUID()) && !WrittenByFleet(live):
		return "it is not this fleet's", nil
	case isHook && p.own.Has(live.GetUID()):
		return check.MustStay(ctx, p.client, p.addon, live, p.op.allow)
	case isHook: // this very operation has made it
		return "", nil
	case p.folder.Counterpart(ref, p.release.Namespace) != nil:
		return "the chart now has it in crds/", nil
	case p.op.revision != 0 && p.adopted.Has(string(live.GetUID())):
		return "it was there before the adoption", nil
	}
	staying := p.op.objects
	if staying.Counterpart(ref, p.release.Namespace) != nil { // cleanupOnFail takes back what the operation has made
		staying = p.existing
	}
	return check.MustKeep(ctx, p.client, check.Release{
		Addon: p.addon, Namespace: p.release.Namespace, Objects: staying, Deployed: p.all, Allow: p.op.allow, APIVersions: p.apis,
	}, live)
}

// mayShrink lets Helm lower only a count that the file changes. Any other difference is left to the
// repair that follows every write, which knows of autoscalers and of what the user has told it to ignore.
func (p *protection) mayShrink(live *unstructured.Unstructured) bool {
	ref := manifest.RefOf(live)
	was := p.standing.Counterpart(ref, p.release.Namespace)
	before, counted := replicasOf(was)
	after, _ := replicasOf(p.op.objects.Counterpart(ref, p.release.Namespace))
	return p.recounts && was != nil && (!counted || before != after) && check.MayShrink(live, p.op.allow)
}

func replicasOf(object *manifest.Object) (count int64, counted bool) {
	if object == nil || object.IsCRD() {
		return 0, false
	}
	content, _ := object.Content() // only a CRD is left to decode by now
	count, counted, _ = unstructured.NestedInt64(content, "spec", "replicas")
	return count, counted
}

// InUse says what the cluster would lose by an uninstall, unless allow accepts that.
func (r *Release) InUse(ctx context.Context, allow []string) (string, error) {
	objects, err := r.Manifest()
	if err != nil {
		return "", err
	}
	return check.MustKeep(ctx, r.look.Client, check.Release{Addon: r.Impl, Namespace: r.Namespace, Deployed: objects, Allow: allow}, nil)
}
