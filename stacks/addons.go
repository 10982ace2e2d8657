// Package stacks offers CoreDNS and cert-manager as Pulumi component resources,
// for anyone's own Go program, and the program that fleet runs for each cluster.
package stacks

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	helm "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/helm/v3"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	certmanagervalues "fleet/internal/addon/certmanager/chartvalues"
	corednsvalues "fleet/internal/addon/coredns/chartvalues"
	"fleet/internal/addon/spec"
	"fleet/internal/values"
	"fleet/stacks/certmanager"
	"fleet/stacks/coredns"
	"fleet/stacks/helmopts"
)

// ReleaseStatusOutput is a release's name, namespace, chart, version, appVersion, revision and status.
type ReleaseStatusOutput = helm.ReleaseStatusOutput

// CoreDNS is a Helm release of CoreDNS.
type CoreDNS struct {
	pulumi.ResourceState
	Status ReleaseStatusOutput `pulumi:"status"`
}

// CoreDNSArgs are the settings of the same name in fleet.yaml.
type CoreDNSArgs struct {
	coredns.Settings
	// Values are raw chart values that may hold Outputs. They are merged over all others.
	Values pulumi.MapInput
}

// NewCoreDNS installs CoreDNS. With no args it is the official chart with two replicas in kube-system.
func NewCoreDNS(ctx *pulumi.Context, name string, args *CoreDNSArgs, opts ...pulumi.ResourceOption) (*CoreDNS, error) {
	if args == nil {
		args = &CoreDNSArgs{}
	}
	component := &CoreDNS{}
	var err error
	component.Status, err = register(ctx, corednsvalues.Kind(reflect.TypeFor[coredns.Settings]()), name, component, args.HelmOptions, args.Settings.Values, args.Values, opts)
	return component, err
}

// CertManager is a Helm release of cert-manager.
type CertManager struct {
	pulumi.ResourceState
	Status ReleaseStatusOutput `pulumi:"status"`
}

// CertManagerArgs are the settings of certManager in fleet.yaml.
type CertManagerArgs struct {
	certmanager.Settings
	// Values are raw chart values that may hold Outputs. They are merged over all others.
	Values pulumi.MapInput
}

// NewCertManager installs cert-manager. With no args it is the official chart with its CRDs, in cert-manager.
func NewCertManager(ctx *pulumi.Context, name string, args *CertManagerArgs, opts ...pulumi.ResourceOption) (*CertManager, error) {
	if args == nil {
		args = &CertManagerArgs{}
	}
	if len(args.ClusterIssuers)+len(args.IssuerSecrets) > 0 {
		return nil, errors.New("clusterIssuers and issuerSecrets work in fleet.yaml; in a program, create them as resources that depend on this one")
	}
	component := &CertManager{}
	var err error
	component.Status, err = register(ctx, certmanagervalues.Kind(reflect.TypeFor[certmanager.Settings]()), name, component, args.HelmOptions, args.Settings.Values, args.Values, opts)
	return component, err
}

func register(ctx *pulumi.Context, kind *spec.Kind, name string, component pulumi.ComponentResource, options helmopts.Options,
	settings func() (map[string]any, error), late pulumi.MapInput, opts []pulumi.ResourceOption,
) (ReleaseStatusOutput, error) {
	typed, err := settings()
	if err = errors.Join(err, options.Validate()); err != nil {
		return ReleaseStatusOutput{}, fmt.Errorf("%s: %w", name, err)
	}
	if late == nil {
		late = pulumi.Map{}
	}
	merged := late.ToMapOutput().ApplyT(func(late map[string]any) (map[string]any, error) {
		all, err := overlay(typed, late)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return all, nil
	}).(pulumi.MapOutput)

	if err := ctx.RegisterComponentResource(kind.Component, name, component, opts...); err != nil {
		return ReleaseStatusOutput{}, err
	}
	release, err := helm.NewRelease(ctx, name, releaseArgs(withDefaults(options, kind), merged), pulumi.Parent(component))
	if err != nil {
		return ReleaseStatusOutput{}, err
	}
	return release.Status, ctx.RegisterResourceOutputs(component, pulumi.Map{"status": release.Status})
}

// overlay merges resolved Values over the settings' own, and refuses the nulls that Helm would act on.
func overlay(typed, late map[string]any) (map[string]any, error) {
	all := values.FromAny(typed, values.Origin{})
	if len(late) > 0 {
		upper, err := values.Encode(late, values.Origin{}) // an Output resolves to any Go type, such as []string
		if err != nil {
			return nil, fmt.Errorf("encoding Values: %w", err)
		}
		all = values.Merge(all, upper)
	}
	var dropped []error
	all.Walk(func(path values.Path, leaf *values.Node) {
		// A list replaces its default whole, so a null within one has nothing to remove.
		listed := slices.ContainsFunc(path, func(step string) bool { return strings.HasPrefix(step, "[") })
		if leaf.Is(values.Null) && !listed {
			dropped = append(dropped, fmt.Errorf("%s is null, which Pulumi's provider drops, so the chart's default would stay; set a value", path))
		}
	})
	merged, _ := all.Any().(map[string]any)
	return merged, errors.Join(dropped...)
}
