package export_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/export"
	"fleet/internal/fleettest"
)

func images(p *fleettest.Project, args ...string) (listed []export.Image) {
	require.NoError(p.T, json.Unmarshal([]byte(p.Text(0, append([]string{"images", "-o", "json"}, args...)...).Stdout), &listed))
	return listed
}

func TestAMirrorLeavesNoImageUnmoved(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts)
		wanted := []string{"coredns/coredns", "-controller", "-webhook", "-cainjector", "-startupapicheck", "-acmesolver"}
		more := ""
		if charts == fleettest.Official {
			more = "autoscaler: {enabled: true}, initContainers: [{name: wait, image: 'busybox:1'}],"
			wanted = append(wanted, "cluster-proportional-autoscaler", "busybox")
		}
		p.Configure(`
addons:
  coredns: {` + more + ` podAnnotations: {key: {$env: UNSET}}}
clusters:
  - {name: open, context: open}
  - {name: closed, context: closed, addons: {coredns: {imageRegistry: mirror.test/m}, certManager: {imageRegistry: mirror.test/m}}}
`)
		var unmoved []export.Image
		var destinations []string
		text := ""
		for _, image := range images(p, "-c", "closed") {
			unmoved, destinations = append(unmoved, export.Image{Source: image.Source}), append(destinations, image.Destination)
			text += image.Source + " " + image.Destination + "\n"
			assert.Regexp(t, "^mirror.test/m/.*"+regexp.QuoteMeta(image.Source[strings.Index(image.Source, "/")+1:])+"$", image.Destination)
		}
		assert.Len(t, destinations, len(wanted))
		for _, name := range wanted {
			assert.Contains(t, text, name)
		}
		assert.Equal(t, unmoved, images(p, "-c", "open"))
		assert.Equal(t, text, p.Text(0, "images", "-c", "closed").Stdout)

		var rendered []string
		for _, match := range regexp.MustCompile(`(?m)(?:^[ -]*image: |-image=)"?([^\s"]+)`).FindAllStringSubmatch(p.Text(0, "render", "closed").Stdout, -1) {
			rendered = append(rendered, match[1])
		}
		assert.ElementsMatch(t, rendered, destinations)
	})
}

func TestImagesOfAThousandClusters(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts)
		file := `
addons:
  coredns: {imageRegistry: mirror.test, image: {tag: "${{ vars.tag }}"}, podAnnotations: {name: "${{ cluster.name }}"}}
  certManager: {imageRegistry: mirror.test, serviceAccount: {annotations: {role: "${{ cluster.name }}"}}}
clusters:
`
		for i := range 1000 {
			file += fmt.Sprintf("  - {name: c%d, context: c%[1]d, vars: {tag: 1.13.%d}}\n", i, i/999)
		}
		p.Configure(file)
		listed := images(p)
		require.Len(t, listed, 7)
		assert.Equal(t, []export.Image{
			{Source: "coredns/coredns:1.13.0", Destination: "mirror.test/coredns/coredns:1.13.0"},
			{Source: "coredns/coredns:1.13.1", Destination: "mirror.test/coredns/coredns:1.13.1"},
		}, listed[:2])
	})
}

func TestImagesFollowTheSettings(t *testing.T) {
	t.Parallel()
	p := fleettest.New(t, fleettest.StandIns)
	p.Configure(`
addons:
  certManager: {helmOptions: {disableWebhooks: true}, extraArgs: [--acme-http01-solver-image, "own.test/solver:1"]}
clusters: [{name: a, context: a}, {name: b, context: b, addons: {certManager: {enabled: false}}}]
`)
	text := p.Text(0, "images", "--addon", "cert-manager").Stdout
	assert.Contains(t, text, "own.test/solver:1\n")
	assert.NotRegexp(t, "coredns|startupapicheck|acmesolver", text)
	assert.Equal(t, "[]\n", p.Text(0, "images", "-c", "b", "--addon", "certManager", "-o", "json").Stdout)
	p.Text(3, "images", "-l", "none=such")
}
