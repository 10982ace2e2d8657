package stacks

import (
	"slices"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	helm "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/helm/v3"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/stacks/helmopts"
)

// ProviderName is the name of a cluster's provider resource, and of the context that it uses.
const ProviderName = "cluster"

// Cluster is the program that fleet runs for one cluster.
type Cluster struct {
	// ID is the UID of kube-system. With it, a new address or credential replaces nothing.
	ID string
	// Steps run one after the other. Exclude from the update what they leave out, or it would be deleted.
	Steps []Step
	// Outputs are the stack's outputs so far, since an update replaces them all.
	Outputs map[string]any
	// Around, if set, is given each write to make: a release, or the objects beside one. An error ends the program.
	Around func(write func() error) error
}

// Step installs or upgrades one add-on, and then applies the objects that go beside it.
type Step struct {
	// Addon is the add-on's key, such as "coredns". It names the component, the release and the stack's output.
	Addon string
	// Component is the component's type token, such as "fleet:addons:CoreDNS".
	Component string
	// Release is nil to leave the release as it is.
	Release *helmopts.Options
	// Objects go beside the release.
	Objects []Object
}

// Object is one that goes beside a release. It is read only when its turn comes.
type Object struct {
	// Name is its resource's.
	Name string
	*unstructured.Unstructured
}

// Run is the pulumi.RunFunc.
func (c Cluster) Run(ctx *pulumi.Context) error {
	for name, output := range c.Outputs {
		ctx.Export(name, pulumi.Any(output))
	}
	provider, err := kubernetes.NewProvider(ctx, ProviderName, &kubernetes.ProviderArgs{
		ClusterIdentifier: pulumi.String(c.ID),
		Context:           pulumi.String(ProviderName),
		// Given a kubeconfig, the provider leaves a copy in the temp directory; left unset,
		// the SDK fills it and the rest from this process's environment.
		Kubeconfig:            pulumi.String(""),
		EnableServerSideApply: pulumi.Bool(true),
		EnableSecretMutable:   pulumi.Bool(true),
		DeleteUnreachable:     pulumi.Bool(false),
		SkipUpdateUnreachable: pulumi.Bool(false),
	})
	if err != nil {
		return err
	}
	around := c.Around
	if around == nil {
		around = func(write func() error) error { return write() }
	}
	for _, step := range c.Steps {
		if err := step.run(ctx, provider, around); err != nil {
			return err
		}
	}
	return nil
}

func (s Step) run(ctx *pulumi.Context, provider *kubernetes.Provider, around func(func() error) error) error {
	var component pulumi.ResourceState
	if err := ctx.RegisterComponentResource(s.Component, s.Addon, &component, pulumi.Providers(provider)); err != nil {
		return err
	}
	if s.Release != nil {
		if err := around(func() error { return s.writeRelease(ctx, &component) }); err != nil {
			return err
		}
	}
	if len(s.Objects) == 0 {
		return nil
	}
	return around(func() error { return s.writeObjects(ctx, &component) })
}

func (s Step) writeRelease(ctx *pulumi.Context, component pulumi.Resource) error {
	release, err := helm.NewRelease(ctx, s.Addon, releaseArgs(*s.Release, pulumi.ToMap(s.Release.Values)),
		pulumi.Parent(component), pulumi.Protect(true))
	if err != nil {
		return err
	}
	if _, err := internals.UnsafeAwaitOutput(ctx.Context(), release.Status); err != nil {
		return err
	}
	ctx.Export(s.Addon, release.Status)
	return ctx.RegisterResourceOutputs(component, pulumi.Map{"status": release.Status})
}

func (s Step) writeObjects(ctx *pulumi.Context, component pulumi.Resource) error {
	for _, object := range s.Objects {
		var resource pulumi.CustomResourceState
		err := ctx.RegisterResource(ObjectType(object), object.Name, objectInputs(object), &resource,
			pulumi.Parent(component), pulumi.RetainOnDelete(true), pulumi.AdditionalSecretOutputs([]string{"data", "spec"}))
		if err != nil {
			return err
		}
		if _, err := internals.UnsafeAwaitOutput(ctx.Context(), resource.ID()); err != nil {
			return err
		}
	}
	return nil
}

// ObjectType is the Pulumi type of an object that goes beside a release.
func ObjectType(object Object) string {
	if object.GroupVersionKind().Group == "" {
		return "kubernetes:core/" + object.GetAPIVersion() + ":" + object.GetKind()
	}
	return "kubernetes:" + object.GetAPIVersion() + ":" + object.GetKind()
}

// objectInputs makes a secret of all that doesn't name the object.
func objectInputs(object Object) pulumi.Map {
	inputs := secretsBut(object.Object, "apiVersion", "kind")
	metadata, _ := object.Object["metadata"].(map[string]any)
	inputs["metadata"] = secretsBut(metadata, "name", "namespace")
	return inputs
}

func secretsBut(fields map[string]any, plain ...string) pulumi.Map {
	inputs := pulumi.Map{}
	for key, value := range fields {
		if inputs[key] = pulumi.Any(value); !slices.Contains(plain, key) {
			inputs[key] = pulumi.ToSecret(inputs[key])
		}
	}
	return inputs
}
