// Command provider is Pulumi's Kubernetes provider as a plugin of its own, for the textbook program.
package main

import "github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"

func main() { provider.Serve("kubernetes", "4.32.0", []byte("{}"), []byte("{}")) }
