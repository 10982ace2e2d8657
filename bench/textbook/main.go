// Command textbook is the Automation API program that one would write first, for the
// benchmark to compare with: an inline stack a cluster, all at once, on the stock CLI.
//
//	textbook up|refresh-and-up|preview RELEASES.yaml
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	helm "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/helm/v3"
	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"
)

type release struct {
	Name, Namespace, Chart string
	Values                 map[string]any
}

func main() {
	if err := runAll(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err) // Pulumi's SDK takes the log package over
		os.Exit(1)
	}
}

func runAll(command, file string) error {
	var clusters map[string][]release
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if err := yaml.Unmarshal(text, &clusters); err != nil {
		return err
	}
	var group errgroup.Group
	for name, releases := range clusters {
		group.Go(func() error { return run(context.Background(), command, name, releases) })
	}
	return group.Wait()
}

func run(ctx context.Context, command, cluster string, releases []release) error {
	stack, err := auto.UpsertStackInlineSource(ctx, cluster, "textbook", func(ctx *pulumi.Context) error {
		provider, err := kubernetes.NewProvider(ctx, "cluster", &kubernetes.ProviderArgs{Context: pulumi.String(cluster)})
		if err != nil {
			return err
		}
		for _, r := range releases {
			installed, err := helm.NewRelease(ctx, r.Name, &helm.ReleaseArgs{
				Name: pulumi.String(r.Name), Namespace: pulumi.String(r.Namespace), Chart: pulumi.String(r.Chart),
				Values: pulumi.ToMap(r.Values), CreateNamespace: pulumi.Bool(true), SkipAwait: pulumi.Bool(true),
			}, pulumi.Provider(provider))
			if err != nil {
				return err
			}
			ctx.Export(r.Name, installed.Status)
		}
		return nil
	})
	if err != nil {
		return err
	}
	switch command {
	case "preview":
		_, err = stack.Preview(ctx)
	case "refresh-and-up":
		_, err = stack.Up(ctx, optup.Refresh())
	default:
		_, err = stack.Up(ctx)
	}
	return err
}
