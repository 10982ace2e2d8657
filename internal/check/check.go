// Package check finds, before a change, what it would break. It has the checks that hold for any
// chart, and runs an add-on's own after them. Both write their findings to a [Review]. It only reads.
package check

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleet/internal/addon/spec"
	"fleet/internal/chart"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/platform"
	"fleet/internal/probe"
	"fleet/internal/secret"
	"fleet/internal/workload"
)

// Addon is what an add-on tells this package.
type Addon interface {
	// Kind says which add-on it is.
	Kind() *spec.Kind
	// Checks lists its own checks.
	Checks() Checks
	// InUse says what the cluster would lose by deleting a live object of the release, or "" for nothing.
	// With a nil object it answers for all that is in v.Deployed and not in v.Objects.
	InUse(ctx context.Context, v *Review, live *unstructured.Unstructured) (reason string, err error)
}

// Checks are an add-on's own checks.
type Checks struct {
	// Severities names every finding that they can add, apart from this package's.
	Severities map[string]plan.Severity
	// Static checks need no cluster.
	Static []func(*Review)
	// Live checks run before an install or an upgrade, and Removal checks before an uninstall.
	Live, Removal []LiveCheck
	// Behind gives, for a finding of this package's, the chart's settings that cause it.
	Behind map[string]Settings
}

// LiveCheck is a check that reads the cluster. Its error means that it couldn't be made.
type LiveCheck func(context.Context, *Review) error

// Release is a wanted release, beside what it replaces.
type Release struct {
	Addon           Addon
	Name, Namespace string
	// Version and AppVersion are the wanted chart's.
	Version, AppVersion string
	// Objects, Hooks and CRDs, from crds/, are those that Helm would create. Beside are the objects that fleet applies itself.
	Objects, Hooks, CRDs, Beside manifest.Set
	// Withheld are the objects that the chart would render too, if the add-ons after it had brought their kinds already.
	Withheld manifest.Set
	// Rendered is the render that they came from, and Values what went into it. Both may be nil.
	Rendered *chart.Rendered
	Values   map[string]any
	// SecretPaths lists the values that hold a secret. It may be nil.
	SecretPaths func() [][]string
	// APIVersions gives what the cluster serves, for a caller that asks only once. It may be nil.
	APIVersions func() ([]string, error)
	// Brings names another of the cluster's add-ons that has the CRD of a kind, and tells whether that is written first. It may be nil.
	Brings func(kind schema.GroupVersionKind) (addon string, earlier bool)
	// IsMirrored tells whether an image is where imageRegistry says. It may be nil.
	IsMirrored func(image string) bool
	// Ready is the file's probe.ready, and ReadySources has the file:line of each.
	Ready        []probe.Condition
	ReadySources []string
	// Deployed is what runs now: nil on a first install, and the live objects in an adoption.
	Deployed           manifest.Set
	DeployedAppVersion string
	// RunsHelm is false for a change to nothing but the objects beside the release.
	RunsHelm bool
	// Updates are the change's, to the objects of the release and to those of crds/ and beside it.
	Updates []Update
	// ServiceIPs are the recorded addresses by Service name. A Service that comes back must come back at these.
	ServiceIPs map[string][]string
	// Allow names the findings that are waived.
	Allow []string
	// Source gives the file:line of a chart value, or else of the nearest one above it. It may be nil.
	Source func(valuePath ...string) string
}

// Review is one check's view of a release, and what it has found.
type Review struct {
	Release
	// Wanted are the workloads of Objects.
	Wanted   workload.Set
	Findings []plan.Finding
	checks   Checks

	// The rest is set for live checks only.
	Client      *kube.Client
	Platform    platform.Cluster
	KubeVersion string
	// Current are the workloads of Deployed.
	Current workload.Set
	// Running reads, once for all checks, the live counterparts of Wanted and Current.
	Running func() (workload.Set, error)
}

// NewReview starts a review that has no cluster. The error names a workload that doesn't decode.
func NewReview(r Release) (v *Review, err error) {
	v = &Review{Release: r, checks: r.Addon.Checks()}
	v.Wanted, err = workload.Of(r.Objects, r.Namespace)
	return v, err
}

func newLiveReview(ctx context.Context, c *kube.Client, r Release) (*Review, error) {
	v, err := NewReview(r)
	if err != nil {
		return nil, err
	}
	v.Client, v.Platform = c, platform.Cluster{Client: c, APIVersions: r.APIVersions}
	if r.APIVersions == nil {
		v.Platform.APIVersions = sync.OnceValues(c.APIVersions)
	}
	v.Running = sync.OnceValues(func() (workload.Set, error) { return workload.Read(ctx, c, v.Wanted, v.Current) })
	v.Current, err = workload.Of(r.Deployed, r.Namespace)
	return v, err
}

// Static returns what the rendered result alone shows. It ignores Deployed.
func Static(r Release) []plan.Finding {
	v, err := NewReview(r)
	checkSizes(v)
	checkTemplates(v)
	checkConditions(v)
	if err != nil {
		// An unresolved secret may stand where a number or a quantity will be.
		if !slices.ContainsFunc(r.Objects, func(o *manifest.Object) bool { return !o.IsCRD() && secret.HasPlaceholder(o.Text) }) {
			v.Add(MalformedObject, nil, err.Error(), "Correct the value that renders this field.")
		}
		return v.Findings
	}
	for _, check := range v.checks.Static {
		check(v)
	}
	return v.Findings
}

// Live returns what the cluster shows beyond the findings of Static.
func Live(ctx context.Context, c *kube.Client, r Release, kubeVersion string) ([]plan.Finding, error) {
	v, err := newLiveReview(ctx, c, r)
	if err != nil {
		return nil, err
	}
	v.KubeVersion = kubeVersion
	return v.run(ctx, append([]LiveCheck{checkKinds, checkNamespace, checkAddresses, checkImmutable, checkDropped, checkHooks, checkShrinking, checkStoredVersions}, v.checks.Live...))
}

// Removal returns what uninstalling r.Deployed would take with it.
func Removal(ctx context.Context, c *kube.Client, r Release) ([]plan.Finding, error) {
	v, err := newLiveReview(ctx, c, r)
	if err != nil {
		return nil, err
	}
	return v.run(ctx, append([]LiveCheck{checkRemoval}, v.checks.Removal...))
}

// MustKeep says why a live object must not be deleted now, or "" if it may be. r.Deployed is all that the
// release may have in the cluster, and r.Objects is what stays of it. With a nil object it tells whether the
// add-on is in use, so that an uninstall which nobody asked for can be left undone.
func MustKeep(ctx context.Context, c *kube.Client, r Release, live *unstructured.Unstructured) (reason string, err error) {
	if live != nil {
		if reason, err = MustStay(ctx, c, r.Addon, live, r.Allow); reason != "" || err != nil {
			return reason, err
		}
	}
	v, err := newLiveReview(ctx, c, r)
	if err != nil {
		return "", err
	}
	return r.Addon.InUse(ctx, v, live)
}

// run runs checks side by side, each on its own copy of the review, and returns their findings in order.
func (v *Review) run(ctx context.Context, checks []LiveCheck) (findings []plan.Finding, err error) {
	group, ctx := errgroup.WithContext(ctx)
	reviews := slices.Repeat([]Review{*v}, len(checks))
	for i, check := range checks {
		group.Go(func() error { return check(ctx, &reviews[i]) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, done := range reviews {
		findings = append(findings, done.Findings...)
	}
	return findings, nil
}
