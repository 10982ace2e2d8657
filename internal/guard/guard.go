// Package guard keeps a change from breaking a cluster's DNS or certificates.
//
// Before a change, [Static], [Live] and [Removal] return findings. During and after
// it, [Watch] and [Verify] follow the rollout and probe the add-on. [Health] is for
// any time. What is known of one add-on is in the files named after it.
package guard

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"fleet/internal/chart"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/platform"
)

// Release is a wanted release, beside what it replaces.
type Release struct {
	// Addon is the add-on's key; Name and Namespace are the release's.
	Addon, Name, Namespace string
	// Version and AppVersion are the wanted chart's.
	Version, AppVersion string
	// Objects, Hooks and CRDs, from crds/, are those that Helm would create. Extras are ClusterIssuers and their Secrets.
	Objects, Hooks, CRDs, Extras manifest.Set
	// Rendered is the render that they came from, and Values what went into it. Both may be nil.
	Rendered *chart.Rendered
	Values   map[string]any
	// SecretPaths lists the values that hold a secret. It may be nil.
	SecretPaths func() [][]string
	// APIVersions gives what the cluster serves, for a caller that asks only once. It may be nil.
	APIVersions func() ([]string, error)
	// Deployed is what runs now: nil on a first install, and the live objects in an adoption.
	Deployed           manifest.Set
	DeployedAppVersion string
	// ServiceIPs are the recorded addresses by Service name. A Service that comes back must come back at these.
	ServiceIPs map[string][]string
	// Allow names the findings that are waived.
	Allow []string
	// Source gives the file:line of a chart value, or else of the nearest one above it. It may be nil.
	Source func(valuePath ...string) string
}

// knowledge is what guard adds for one add-on to the checks that all get.
type knowledge struct {
	static  []func(*review)
	live    []liveCheck
	removal []liveCheck
	probe   func(context.Context, *kube.Client, Target) error
	needs   func(Target, *kube.Needs)
	health  func(context.Context, *kube.Client, time.Time, *plan.Health) error
}

type liveCheck func(context.Context, *review) error

var known = map[string]knowledge{
	"coredns": {
		static:  []func(*review){checkDNS},
		live:    []liveCheck{checkClusterDNS},
		removal: []liveCheck{checkDNSRemoval},
		probe:   probeDNS,
		needs:   dnsProbeNeeds,
	},
	"certManager": {
		static: []func(*review){checkWebhook, checkNoProxy, checkCRDsKept, checkIssuers},
		live:   []liveCheck{checkVersions, checkProxy, checkGatewayAPI, checkLeases, checkFargate, checkForeignCRDs},
		probe:  probeCertManager,
		needs:  certManagerProbeNeeds,
		health: certificateHealth,
	},
}

// Static returns what the rendered result alone shows. It ignores Deployed.
func Static(r Release) []plan.Finding {
	v := &review{Release: r}
	checkSizes(v)
	checkTemplates(v)
	var err error
	if v.wanted, err = workloadsOf(r.Objects, r.Namespace); err != nil {
		// An unresolved secret may stand where a number or a quantity will be.
		if !slices.ContainsFunc(r.Objects, func(o *manifest.Object) bool { return !o.IsCRD() && isUnresolved(o.Text) }) {
			v.add(malformedObject, nil, err.Error(), "Correct the value that renders this field.")
		}
		return v.findings
	}
	for _, check := range known[r.Addon].static {
		check(v)
	}
	return v.findings
}

// Live returns what the cluster shows beyond the findings of Static. It only reads.
func Live(ctx context.Context, c *kube.Client, r Release, kubeVersion string) ([]plan.Finding, error) {
	return survey(ctx, review{Release: r, client: c, kubeVersion: kubeVersion},
		append([]liveCheck{checkKinds, checkNamespace, checkImmutable, checkDroppedCRDs}, known[r.Addon].live...))
}

// Removal returns what uninstalling a release would take with it: RemovesDNS or DeletesCertificates.
func Removal(ctx context.Context, c *kube.Client, addon, namespace string, deployed manifest.Set) ([]plan.Finding, error) {
	return survey(ctx, review{Release: Release{Addon: addon, Namespace: namespace, Deployed: deployed}, client: c},
		append([]liveCheck{checkCRDRemoval}, known[addon].removal...))
}

// review is one check's view of a release, and what it has found.
type review struct {
	Release
	wanted   workloads
	findings []plan.Finding

	// The rest is set for live checks only.
	client      *kube.Client
	platform    platform.Cluster
	kubeVersion string
	deployed    workloads
	// running reads, once for all checks, the live counterparts of wanted and deployed.
	running func() (workloads, error)
}

// survey runs checks side by side, each on its own copy of base.
func survey(ctx context.Context, base review, checks []liveCheck) ([]plan.Finding, error) {
	var err error
	if base.wanted, err = workloadsOf(base.Objects, base.Namespace); err != nil {
		return nil, err
	}
	if base.deployed, err = workloadsOf(base.Deployed, base.Namespace); err != nil {
		return nil, err
	}
	base.platform = platform.Cluster{Client: base.client, APIVersions: base.APIVersions}
	if base.APIVersions == nil {
		base.platform.APIVersions = sync.OnceValues(base.client.APIVersions)
	}
	group, ctx := errgroup.WithContext(ctx)
	base.running = sync.OnceValues(func() (workloads, error) {
		return readWorkloads(ctx, base.client, base.wanted, base.deployed)
	})
	reviews := slices.Repeat([]review{base}, len(checks))
	for i, check := range checks {
		group.Go(func() error { return check(ctx, &reviews[i]) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var findings []plan.Finding
	for _, v := range reviews {
		findings = append(findings, v.findings...)
	}
	return findings, nil
}

// isUnresolved tells whether text holds a placeholder such as (secret:env:TOKEN), as it does in `fleet validate`.
func isUnresolved(text string) bool { return strings.Contains(text, "(secret:") }
