package stacks

import (
	"cmp"
	"math"

	helm "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/helm/v3"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"fleet/internal/addon/spec"
	"fleet/stacks/helmopts"
)

func withDefaults(o helmopts.Options, kind *spec.Kind) helmopts.Options {
	o.Name, o.Namespace = cmp.Or(o.Name, kind.Release), cmp.Or(o.Namespace, kind.Namespace)
	if o.Chart == "" {
		o.Chart, o.Version = kind.Chart, cmp.Or(o.Version, kind.Version)
		o.RepositoryOpts.Repo = cmp.Or(o.RepositoryOpts.Repo, kind.Repo)
	}
	return o
}

func releaseArgs(o helmopts.Options, values pulumi.MapInput) *helm.ReleaseArgs {
	args := &helm.ReleaseArgs{
		Name:      pulumi.String(o.Name),
		Namespace: pulumi.String(o.Namespace),
		Chart:     pulumi.String(o.Chart),
		Version:   text(o.Version),

		// All of the values are secret: the provider copies them to other properties of its state.
		Values:          pulumi.ToSecret(values).(pulumi.MapOutput),
		AllowNullValues: pulumi.Bool(true), // or it drops empty lists
		ResetValues:     pulumi.Bool(true), // or removing the last value keeps the old ones

		// The provider honours one of these on install and the other on upgrade.
		DisableWebhooks: pulumi.Bool(o.SkipsHooks()),
		DisableCRDHooks: pulumi.Bool(o.SkipsHooks()),

		CreateNamespace:          pulumi.Bool(o.CreatesNamespace()),
		MaxHistory:               pulumi.Int(o.HistoryLimit()),
		Timeout:                  pulumi.Int(int(math.Ceil(o.WaitLimit().Seconds()))),
		Atomic:                   pulumi.BoolPtrFromPtr(o.Atomic),
		CleanupOnFail:            pulumi.BoolPtrFromPtr(o.CleanupOnFail),
		DependencyUpdate:         pulumi.BoolPtrFromPtr(o.DependencyUpdate),
		Description:              text(o.Description),
		Devel:                    pulumi.BoolPtrFromPtr(o.Devel),
		DisableOpenapiValidation: pulumi.BoolPtrFromPtr(o.DisableOpenapiValidation),
		ForceUpdate:              pulumi.BoolPtrFromPtr(o.ForceUpdate),
		Keyring:                  text(o.Keyring),
		Lint:                     pulumi.BoolPtrFromPtr(o.Lint),
		Postrender:               text(o.Postrender),
		RecreatePods:             pulumi.BoolPtrFromPtr(o.RecreatePods),
		RenderSubchartNotes:      pulumi.BoolPtrFromPtr(o.RenderSubchartNotes),
		Replace:                  pulumi.BoolPtrFromPtr(o.Replace),
		SkipAwait:                pulumi.BoolPtrFromPtr(o.SkipAwait),
		SkipCrds:                 pulumi.BoolPtrFromPtr(o.SkipCrds),
		Verify:                   pulumi.BoolPtrFromPtr(o.Verify),
		WaitForJobs:              pulumi.BoolPtrFromPtr(o.WaitForJobs),
	}
	if repository := o.RepositoryOpts; repository != (helmopts.RepositoryOpts{}) {
		options := helm.RepositoryOptsArgs{
			Repo: text(repository.Repo), Username: text(repository.Username),
			CaFile: text(repository.CAFile), CertFile: text(repository.CertFile), KeyFile: text(repository.KeyFile),
		}
		if repository.Password != "" {
			options.Password = pulumi.ToSecret(pulumi.String(repository.Password)).(pulumi.StringOutput)
		}
		args.RepositoryOpts = options
	}
	return args
}

// text leaves an empty string unset.
func text(s string) pulumi.StringPtrInput {
	if s == "" {
		return nil
	}
	return pulumi.String(s)
}
