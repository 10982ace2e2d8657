package examples

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"

	"fleet/internal/addon/builtin"
	"fleet/internal/adopt/layouts"
	"fleet/internal/config"
	"fleet/internal/fleettest"
)

// example returns a copy of a fleet in examples/, with its charts vendored.
func example(t *testing.T, charts fleettest.Charts, name string) *fleettest.Project {
	p := newProject(t, charts)
	require.NoError(t, os.Remove(p.Path("fleet.yaml")))
	require.NoError(t, os.CopyFS(p.Dir, os.DirFS(filepath.Join(fleettest.Root(), "examples", name))))
	vendor(p, charts)
	return p
}

// requireValid also fails where an add-on was passed over without being rendered.
func requireValid(p *fleettest.Project) *fleettest.Result {
	result := p.JSON(0, "validate")
	for _, cluster := range result.Clusters {
		for key, addon := range cluster.Addons {
			assert.NotContains(p.T, addon.Skipped, "isn't cached", "%s on %s", key, cluster.Name)
		}
	}
	return result
}

func TestExampleFleets(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		for _, path := range find(t, "examples/*/fleet.yaml") {
			name := filepath.Base(filepath.Dir(path))
			t.Run(name, func(t *testing.T) {
				result := requireValid(example(t, charts, name))
				if charts == fleettest.Official { // a stand-in knows fewer values
					assert.Empty(t, result.Warnings)
					assert.NotContains(t, result.Stdout, `"findings"`)
				}
			})
		}
	})
}

func TestFleetsInTheManual(t *testing.T) {
	isFleet := regexp.MustCompile(`\A(#.*\n)*apiVersion: fleet/v1\b`)
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		found := 0
		for _, b := range manualBlocks(t) {
			if b.language != "yaml" || !isFleet.MatchString(b.text) {
				continue
			}
			found++
			t.Run(fmt.Sprintf("%s:%d", b.path, b.line), func(t *testing.T) {
				var file any
				require.NoError(t, yaml.Unmarshal([]byte(b.text), &file))
				p := newProject(t, charts)
				p.WriteFile("fleet.yaml", b.text)
				supplyFiles(p, "", file)
				vendor(p, charts)
				requireValid(p)
			})
		}
		assert.Positive(t, found)
	})
}

func TestMultiRegionSaysEachThingOnce(t *testing.T) {
	t.Parallel()
	blocks := map[string]string{}
	var walk func(path string, node *yaml.Node)
	walk = func(path string, node *yaml.Node) {
		if len(node.Content) > 1 {
			var content any
			require.NoError(t, node.Decode(&content))
			text, err := json.Marshal(content)
			require.NoError(t, err)
			here := fmt.Sprintf("%s:%d", path, node.Line)
			assert.NotContains(t, blocks, string(text), "%s repeats %s", here, blocks[string(text)])
			blocks[string(text)] = here
		}
		for _, child := range node.Content {
			walk(path, child)
		}
	}
	var lastLine func(node *yaml.Node) int
	lastLine = func(node *yaml.Node) int {
		if len(node.Content) == 0 {
			return node.Line
		}
		return lastLine(node.Content[len(node.Content)-1])
	}

	entries := 0
	for _, path := range find(t, "examples/multi-region/*.yaml", "examples/multi-region/*/*.yaml") {
		var root yaml.Node
		require.NoError(t, yaml.Unmarshal([]byte(read(t, path)), &root))
		walk(path, &root)
		var file struct{ Clusters []yaml.Node }
		require.NoError(t, root.Decode(&file))
		for _, entry := range file.Clusters {
			entries++
			assert.LessOrEqual(t, lastLine(&entry)-entry.Line+1, 5, "%s:%d", path, entry.Line)
		}
	}
	assert.Equal(t, 120, entries)

	fleet, err := config.Load(filepath.Join(fleettest.Root(), "examples", "multi-region", "fleet.yaml"), builtin.List().Kinds())
	require.NoError(t, err)
	regions, distributions := map[string]bool{}, map[string]bool{}
	for _, cluster := range fleet.Clusters {
		regions[cluster.Labels["region"]], distributions[cluster.Labels["distribution"]] = true, true
	}
	assert.Len(t, regions, 6)
	assert.Len(t, distributions, 3)
}

func TestMultiRegionGivesEachClusterItsOwn(t *testing.T) {
	t.Parallel()
	p := example(t, fleettest.Official, "multi-region")
	for cluster, wanted := range map[string][]string{
		"eu-west-eks-2": {
			"eu-west.internal.example.com", "forward . 10.20.0.53 10.20.1.53", "eu-west.registry.example.com/coredns/coredns",
			"arn:aws:iam::222222222222:role/cert-manager-eu-west-eks-2", "https://acme-v02.api.letsencrypt.org/directory",
		},
		"sa-east-k3s-1": {
			"sa-east.internal.example.com", "clusterIP: 10.43.0.10", "sa-east.registry.example.com/jetstack/cert-manager-acmesolver",
			"role: arn:aws:iam::666666666666:role/cert-manager-sa-east-k3s-1", "https://acme-staging-v02.api.letsencrypt.org/directory",
		},
	} {
		manifests := p.Text(0, "render", cluster).Stdout
		for _, text := range wanted {
			assert.True(t, strings.Contains(manifests, text), "%s lacks %q", cluster, text)
		}
	}
}

func TestAdoptionFitsWhatItDescribes(t *testing.T) {
	t.Parallel()
	p := example(t, fleettest.Official, "adoption")
	legacy := fleettest.New(t, fleettest.StandIns, "legacy")
	p.WriteFile("kubeconfig", legacy.ReadFile("kubeconfig"))
	cluster := legacy.Clusters["legacy"]
	layouts.Kubeadm(t).Apply(t, cluster.Config)

	old, err := loader.Load(p.Path("cert-manager-v1.20.3.tgz"))
	require.NoError(t, err)
	var values map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(p.ReadFile("cert-manager-values.yaml")), &values))
	install := action.NewInstall(cluster.Helm("cert-manager"))
	install.ReleaseName, install.Namespace, install.CreateNamespace = "certs", "cert-manager", true
	install.DisableHooks, install.DisableOpenAPIValidation = true, true
	_, err = install.Run(old, values)
	require.NoError(t, err)

	p.JSON(1, "up").Requires("legacy blocked")
	p.JSON(0, "adopt", "--cluster", "legacy", "--yes").Requires("legacy changed")
	p.JSON(0, "up").Requires("legacy unchanged")
}
