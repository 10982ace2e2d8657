package chart

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	helm "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/lint"
	"helm.sh/helm/v3/pkg/lint/support"

	"fleet/internal/manifest"
)

const postRenderTimeout = time.Minute

// Release is all that a render depends on besides the chart.
type Release struct {
	Name, Namespace string
	Values          map[string]any
	// KubeVersion is the server's gitVersion. Empty means that no cluster is at hand, and none is refused.
	KubeVersion string
	// APIVersions are those that the cluster serves, or nil for Helm's default set.
	APIVersions []string
	// Upgrades is the number of the revision that this one follows, or 0 for an install.
	Upgrades int
	// Lookup answers the templates' lookups. Without it they find nothing.
	Lookup Lookup `json:"-"`
	// Twin asks for a second render, at another time. What differs from the first is what the chart makes up.
	Twin bool
	// PostRender is a program that reads the manifest and writes the one to use.
	PostRender string
	// Lint fails the render on what `helm lint` calls an error.
	Lint bool
}

// Rendered is a chart's output. Clusters with equal inputs share one.
type Rendered struct {
	// Manifest is, byte for byte, what Helm stores in the release.
	Manifest string
	// Digest is the SHA-256 of Manifest.
	Digest [sha256.Size]byte
	// Objects are those of Manifest, and CRDs those of the crds/ folders.
	Objects, Hooks, CRDs manifest.Set

	chart  *Chart
	values map[string]any
	// templates names the file that wrote each object.
	templates map[manifest.Ref]string
	// These are worked out on first use, as only the checks before a change need them.
	unset        func() []Unset
	recordExcess func() int
}

// Render gives what Helm would install. It contacts no cluster, but by way of the release's Lookup.
func (c *Chart) Render(ctx context.Context, release Release) (*Rendered, error) {
	inputs, err := json.Marshal(release)
	if err != nil {
		return nil, fmt.Errorf("chart %s %s: values: %w", c.Name, c.Version, err)
	}
	render := func() (*Rendered, error) {
		rendered, err := c.render(ctx, release)
		if err != nil {
			return nil, fmt.Errorf("chart %s %s: %w", c.Name, c.Version, err)
		}
		return rendered, nil
	}
	if release.Lookup != nil {
		return render()
	}
	return share(ctx, c.rendered, sha256.Sum256(inputs), render)
}

func (r Release) run(chart *helm.Chart, scope chartutil.Values) (map[string]string, error) {
	if r.Lookup == nil {
		return engine.Render(chart, scope)
	}
	return engine.RenderWithClientProvider(chart, scope, r.Lookup)
}

// render follows Helm's install action, less the steps that are slow and the same each time.
func (c *Chart) render(ctx context.Context, release Release) (*Rendered, error) {
	if c.loaded.Metadata.Type == "library" {
		return nil, errors.New("a library chart can't be installed")
	}
	if needed, has := c.loaded.Metadata.KubeVersion, release.KubeVersion; needed != "" && has != "" && !chartutil.IsCompatibleRange(needed, has) {
		return nil, fmt.Errorf("it needs Kubernetes %s, not %s", needed, has)
	}
	values, err := plain(release.Values)
	if err != nil {
		return nil, err
	}
	chart, scope, err := c.prepare(release, values)
	if err != nil {
		return nil, err
	}
	if err := c.schemas.check(chart, scope["Values"].(chartutil.Values)); err != nil {
		return nil, err
	}
	outputs, err := release.run(chart, scope)
	if err != nil {
		return nil, c.blameUnset(release, err)
	}
	rendered, err := collate(outputs)
	if err != nil {
		return nil, c.blameUnset(release, err)
	}
	if release.Lint {
		if err := c.lint(values, release.Namespace, &scope["Capabilities"].(*chartutil.Capabilities).KubeVersion); err != nil {
			return nil, err
		}
	}
	if release.PostRender != "" {
		if err := rendered.postRender(ctx, release.PostRender); err != nil {
			return nil, fmt.Errorf("postrender %s: %w", release.PostRender, err)
		}
	}
	rendered.Digest = sha256.Sum256([]byte(rendered.Manifest))
	rendered.chart, rendered.values = c, release.Values
	rendered.unset = sync.OnceValue(func() []Unset { return c.findUnset(release) })
	rendered.recordExcess = sync.OnceValue(func() int { return c.recordExcess(rendered) })
	rendered.CRDs, err = crdsOf(chart)
	return rendered, err
}

// prepare returns what Helm's engine takes: the chart with the subcharts that are on, and the templates' scope.
func (c *Chart) prepare(release Release, values map[string]any) (*helm.Chart, chartutil.Values, error) {
	capabilities, err := c.capabilities(release)
	if err != nil {
		return nil, nil, err
	}
	chart, err := enabled(c.loaded, values)
	if err != nil {
		return nil, nil, err
	}
	if release.Twin {
		moveClock(chart)
		values = eachText(values, later)
	}
	options := chartutil.ReleaseOptions{
		Name: release.Name, Namespace: release.Namespace, Revision: release.Upgrades + 1, IsInstall: release.Upgrades == 0, IsUpgrade: release.Upgrades > 0,
	}
	scope, err := chartutil.ToRenderValuesWithSchemaValidation(chart, values, options, capabilities, true)
	return chart, scope, err
}

func (c *Chart) capabilities(r Release) (*chartutil.Capabilities, error) {
	text := cmp.Or(r.KubeVersion, c.assumedKubeVersion())
	kube, err := chartutil.ParseKubeVersion(text)
	if err != nil {
		return nil, fmt.Errorf("the Kubernetes version: %w", err)
	}
	// Parsing drops a suffix such as -eks-1a2b3c, which templates do see on a real cluster.
	kube.Version = "v" + strings.TrimPrefix(text, "v")
	capabilities := chartutil.DefaultCapabilities.Copy()
	capabilities.KubeVersion = *kube
	if r.APIVersions != nil {
		capabilities.APIVersions = r.APIVersions
	}
	return capabilities, nil
}

func crdsOf(chart *helm.Chart) (manifest.Set, error) {
	files := chart.CRDObjects()
	slices.SortFunc(files, func(a, b helm.CRD) int { return cmp.Compare(a.Filename, b.Filename) })
	var crds manifest.Set
	for _, file := range files {
		objects, err := manifest.Parse(string(file.File.Data))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Filename, err)
		}
		crds = append(crds, objects...)
	}
	return crds, nil
}

// postRender does what Helm's post-renderer does, but can be stopped. Hooks don't pass through it.
func (r *Rendered) postRender(ctx context.Context, program string) error {
	ctx, cancel := context.WithTimeout(ctx, postRenderTimeout)
	defer cancel()
	var stdout, stderr strings.Builder
	command := exec.CommandContext(ctx, program)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(r.Manifest), &stdout, &stderr
	command.WaitDelay = time.Second
	if err := command.Run(); err != nil {
		if said := strings.TrimSpace(stderr.String()); said != "" {
			return fmt.Errorf("%w: %s", err, said)
		}
		return cmp.Or(ctx.Err(), err)
	}
	objects, err := manifest.Parse(stdout.String())
	if err != nil {
		return fmt.Errorf("its output: %w", err)
	}
	if len(objects) == 0 && len(r.Objects) > 0 {
		return errors.New("it wrote no objects, which would delete the release's: it must write the manifest to stdout")
	}
	r.Manifest, r.Objects = stdout.String(), objects
	return nil
}

func (c *Chart) lint(values map[string]any, namespace string, kube *chartutil.KubeVersion) error {
	archive, err := c.archive()
	if err != nil {
		return err
	}
	return inTempDir(func(dir string) error {
		if err := chartutil.Expand(dir, bytes.NewReader(archive)); err != nil {
			return err
		}
		dir = filepath.Join(dir, c.Name)
		// The values have passed the schema already, and the linter would fetch its remote parts.
		if err := os.RemoveAll(filepath.Join(dir, chartutil.SchemafileName)); err != nil {
			return err
		}
		var faults []error
		for _, message := range lint.AllWithKubeVersionAndSchemaValidation(dir, values, namespace, kube, true).Messages {
			if message.Severity >= support.ErrorSev {
				faults = append(faults, fmt.Errorf("lint: %s: %w", message.Path, message.Err))
			}
		}
		return errors.Join(faults...)
	})
}
