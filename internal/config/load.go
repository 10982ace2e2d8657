package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/bmatcuk/doublestar/v4"

	"fleet/internal/addon/spec"
	"fleet/internal/memo"
)

// loader holds what is known while a fleet is read.
type loader struct {
	*sources
	findings
	fleet *Fleet
	// files has the real path of each file that was read.
	files map[string]bool
	// incomplete tells that one of them couldn't be made out.
	incomplete bool

	base                 *layer
	rollout              rollout
	environments         map[string]*environment
	declaresEnvironments bool
	overrides            []*override
	entries              []declaredCluster
	// settingsTotal and keptTotal count the clusters so far towards the limits.
	settingsTotal, keptTotal int

	// addonShapes has each add-on's, by its key. Refused are the keys that have a chart and can't name an add-on.
	addonShapes map[string]*shape
	refused     map[string]bool
	zones       *memo.Cache[string, *time.Location]
	versions    *memo.Cache[string, *semver.Constraints]
}

// Load reads the fleet file at path, and the files that it names, with these built-in add-ons. The error is
// Problems, with every mistake that can be found without a chart or a cluster.
func Load(path string, kinds spec.Kinds) (*Fleet, error) {
	workDir, err := os.Getwd()
	if err != nil {
		return nil, Problems{{Origin{File: path}, err.Error()}}
	}
	l := &loader{
		sources:      &sources{kinds: slices.Clone(kinds), workDir: workDir, references: newReferences(), valuesFiles: memo.New[string, valuesFile](0)},
		fleet:        &Fleet{Path: path},
		files:        map[string]bool{},
		addonShapes:  map[string]*shape{},
		refused:      map[string]bool{},
		environments: map[string]*environment{},
		zones:        memo.New[string, *time.Location](0),
		versions:     memo.New[string, *semver.Constraints](0),
	}
	for _, kind := range kinds {
		l.addonShapes[kind.Key] = addonShape(kind)
	}
	l.fleetDir = l.dirOf(Origin{File: path})
	if l.incomplete = !l.readMain(path); l.base != nil {
		l.declareAddons()
	}
	if !l.incomplete && l.resolveClusters() {
		l.orderEnvironments()
		l.formWaves()
	}
	if err := l.err(); err != nil {
		return nil, err
	}
	return l.fleet, nil
}

func (l *loader) decoder(s *scope) *decoder { return &decoder{sources: l.sources, scope: s} }

func (l *loader) collect(cluster string, problems []Problem) {
	for _, p := range problems {
		l.addFor(cluster, p)
	}
}

func (l *loader) warn(at Origin, format string, args ...any) {
	l.fleet.Warnings = append(l.fleet.Warnings, at.String()+": "+fmt.Sprintf(format, args...))
}

// readFile parses a fleet file, and drops its x- keys. It returns no node for
// a file that is not YAML, or that was read already.
func (l *loader) readFile(path string) (*node, error) {
	identity := l.absolute(filepath.Base(path), Origin{File: path})
	if resolved, err := filepath.EvalSymlinks(identity); err == nil {
		identity = resolved
	}
	if l.files[identity] {
		return nil, nil
	}
	l.files[identity] = true
	text, err := l.readText(path)
	if err != nil {
		return nil, err
	}
	root, problems := l.parse(path, text)
	l.collect("", problems)
	if root == nil {
		return nil, nil
	}
	return root.keeping(func(key string) bool { return !strings.HasPrefix(key, "x-") }), nil
}

// readMain tells whether enough could be read to go on.
func (l *loader) readMain(path string) bool {
	root, err := l.readFile(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		l.add(Origin{File: path}, "there is no such file; name one with --file, or write one with `fleet init`")
	case err != nil:
		l.add(Origin{File: path}, "can't be read: %v", err)
	}
	if root == nil || !l.isFleetFile(root) || !l.countClusters(root) {
		return false
	}
	var file File
	d := l.decoder(nil)
	d.read(root, &file, place{key: "the file"})
	l.collect("", d.problems)

	l.checkName("the fleet", file.Name, root.originOf("name"))
	l.fleet.Name, l.fleet.Dir, l.fleet.State = file.Name, l.dirOf(root.at), file.State
	if dir, local := strings.CutPrefix(file.State.Backend, "file://"); local && dir != "~" {
		dir, query, hasQuery := strings.Cut(dir, "?")
		if l.fleet.State.Backend = "file://" + l.absolute(dir, root.at); hasQuery {
			l.fleet.State.Backend += "?" + query
		}
	}
	l.base = newLayer(file.Layer, root)
	l.rollout = l.readRollout(file.Rollout, root.get("rollout"))
	return l.declare(file.Included, root)
}

// isFleetFile spares the author of some other file a list of all its keys.
func (l *loader) isFleetFile(root *node) bool {
	rancherKeys := []string{"defaultNamespace", "helm", "kustomize", "targetCustomizations", "targets", "dependsOn", "rolloutStrategy", "diff", "namespace"}
	version := root.get("apiVersion")
	switch {
	case len(root.entries) == 0:
		l.add(root.at, "the file is empty; it needs apiVersion: %s, a name and clusters, which `fleet init` writes", APIVersion)
	case version.isSet() && strings.HasPrefix(version.text, "fleet.cattle.io/"),
		version == nil && root.get("clusters") == nil && slices.ContainsFunc(rancherKeys, func(key string) bool { return root.get(key) != nil }):
		l.add(root.at, "this looks like a Rancher Fleet file, which is for another tool; this fleet's files start with apiVersion: %s, so name one with --file", APIVersion)
	case version.isSet() && version.text != APIVersion:
		l.add(version.at, "apiVersion: this fleet reads %s, not %q", APIVersion, version.text)
	default:
		return true
	}
	return false
}

// countClusters refuses a file that would bring too many, before any work is spent on them.
func (l *loader) countClusters(root *node) bool {
	room := maxClusters - len(l.entries)
	if clusters := root.get("clusters"); clusters != nil && len(clusters.items) > room {
		l.add(clusters.items[room].at, "more clusters than the limit of %d; split them into several fleets", maxClusters)
		return false
	}
	return true
}

// declare takes in a file's own entries, and then those of the files that it includes.
func (l *loader) declare(file Included, root *node) bool {
	for _, e := range root.get("environments").fields() {
		l.declareEnvironment(file.Environments[e.key.text], e)
	}
	for i, entry := range file.Overrides {
		n := root.get("overrides").item(i)
		if len(l.overrides) == maxOverrides {
			l.add(n.origin(), "more overrides than the limit of %d; let one selector match several clusters", maxOverrides)
			return false
		}
		l.overrides = append(l.overrides, &override{selector: l.selector(entry.Selector, n), layer: newLayer(entry.Layer, n), at: n.originOf("selector")})
	}
	for i, entry := range file.Clusters {
		l.entries = append(l.entries, declaredCluster{entry, root.get("clusters").item(i)})
	}
	complete := true
	for i, pattern := range file.Include {
		at := root.get("include").item(i).origin()
		for _, path := range l.glob(pattern, at) {
			if len(l.files) >= maxFiles {
				l.add(at, "include: more files than the limit of %d", maxFiles)
				return false
			}
			if !l.hasRoom(at) {
				return false
			}
			complete = l.include(path, at) && complete
		}
	}
	return complete
}

func (l *loader) glob(pattern string, at Origin) []string {
	base, rest := doublestar.SplitPattern(filepath.ToSlash(pattern))
	base = named(base, at)
	// Hidden files are editors' locks and backups, unless the pattern asks for them.
	matches, err := doublestar.Glob(os.DirFS(base), rest,
		doublestar.WithFilesOnly(), doublestar.WithNoHidden(), doublestar.WithNoFollow(), doublestar.WithFailOnIOErrors())
	if err != nil {
		l.add(at, "include: %q: %v", pattern, err)
	} else if len(matches) == 0 {
		l.add(at, "include: no file matches %s", filepath.Join(base, rest))
	}
	slices.Sort(matches)
	for i, match := range matches {
		matches[i] = filepath.Join(base, match)
	}
	return matches
}

// include tells whether the file could be made out. Without it, its environments and vars would be reported missing.
func (l *loader) include(path string, by Origin) bool {
	before := len(l.clusters)
	root, err := l.readFile(path)
	if err != nil {
		l.add(by, "include: can't read %s: %v", path, err)
	}
	if root == nil {
		return len(l.clusters) == before
	}
	if !l.countClusters(root) {
		return false
	}
	main, own := shapeOf(reflect.TypeFor[File]()), shapeOf(reflect.TypeFor[Included]())
	var file Included
	d := l.decoder(nil)
	d.read(root.keeping(func(key string) bool {
		if !slices.Contains(main.keys, key) || slices.Contains(own.keys, key) {
			return true
		}
		if value := root.get(key); key != "apiVersion" || value.text != APIVersion {
			d.fail(value.at, "%s belongs in %s; an included file holds clusters, overrides and environments", key, l.fleet.Path)
		}
		return false
	}), &file, place{key: "an included file"})
	l.collect("", d.problems)
	return l.declare(file, root)
}

// safeName is what Pulumi takes for a project or a stack, less what could pass for a flag or a special path.
var safeName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9_-])?$`)

const maxNameLength = 100

func (l *loader) checkName(what, name string, at Origin) {
	if name != "" && (len(name) > maxNameLength || !safeName.MatchString(name)) {
		l.add(at, "%q can't name %s; use up to %d letters, digits, '-', '_' and '.', start with a letter or a digit, and don't end with '.'", name, what, maxNameLength)
	}
}

func (l *loader) environmentNames() []string { return slices.Collect(maps.Keys(l.environments)) }
