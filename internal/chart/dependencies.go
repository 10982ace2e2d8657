package chart

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	helm "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

const maxDependencyDepth = 8

// withDependencies adds the dependencies that charts/ lacks. They are added in
// memory: Helm's own updater would write into the user's directory.
func (c *Chart) withDependencies(ctx context.Context, source Source, fetch fetcher, depth int) (*Chart, error) {
	added := files{}
	for _, dependency := range c.loaded.Metadata.Dependencies {
		if c.bundles(dependency) {
			continue
		}
		if !source.DependencyUpdate {
			return nil, fmt.Errorf("dependency %s is missing from charts/: set dependencyUpdate, or run `helm dependency build`", dependency.Name)
		}
		if depth == maxDependencyDepth {
			return nil, fmt.Errorf("dependencies nest more than %d deep: look for a cycle", maxDependencyDepth)
		}
		from, err := c.sourceOf(dependency, source)
		if err != nil {
			return nil, fmt.Errorf("dependency %s: %w", dependency.Name, err)
		}
		sub, err := assemble(ctx, from, fetch, depth+1)
		if err != nil {
			return nil, err
		}
		for name, data := range filesOf(sub.loaded) {
			added[path.Join(chartutil.ChartsDir, sub.Name+"-"+sub.Version, name)] = data
		}
	}
	if len(added) == 0 {
		return c, nil
	}
	maps.Copy(added, filesOf(c.loaded))
	loaded, err := added.load()
	if err != nil {
		return nil, err
	}
	complete := fromLoaded(loaded)
	complete.Locked = c.Locked
	return complete, nil
}

// bundles tells whether charts/ holds the dependency. As in Helm, its name is enough.
func (c *Chart) bundles(dependency *helm.Dependency) bool {
	return slices.ContainsFunc(c.loaded.Dependencies(), func(sub *helm.Chart) bool { return sub.Name() == dependency.Name })
}

func (c *Chart) sourceOf(dependency *helm.Dependency, parent Source) (Source, error) {
	if dir, ok := strings.CutPrefix(dependency.Repository, "file://"); ok {
		if !parent.Local {
			return Source{}, errors.New("a downloaded chart may not read a file:// repository: package it with its dependencies")
		}
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(parent.Chart, dir)
		}
		parent.Chart = dir
		return parent, nil
	}
	if !isURL(dependency.Repository) {
		return Source{}, fmt.Errorf("repository %q is not a URL: write the repository's address in Chart.yaml", dependency.Repository)
	}
	source := Source{
		Chart: dependency.Name, Repo: dependency.Repository, Version: c.versionOf(dependency),
		Verify: parent.Verify, Keyring: parent.Keyring, CAFile: parent.CAFile, DependencyUpdate: true,
	}
	// A chart names its own dependencies, so it must not be able to lead the login elsewhere.
	if sameServer(source.address(), parent.address()) {
		source.Login, source.CertFile, source.KeyFile = parent.Login, parent.CertFile, parent.KeyFile
	}
	return source, nil
}

// versionOf prefers the version in Chart.lock to the range in Chart.yaml.
func (c *Chart) versionOf(dependency *helm.Dependency) string {
	if c.loaded.Lock != nil {
		for _, locked := range c.loaded.Lock.Dependencies {
			if locked != nil && locked.Name == dependency.Name && locked.Repository == dependency.Repository &&
				chartutil.IsCompatibleRange(dependency.Version, locked.Version) {
				return locked.Version
			}
		}
	}
	return dependency.Version
}
