package config

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"fleet/internal/addon/spec"
	"fleet/internal/values"
)

// addon merges what the layers say of an add-on, except for its chart values and objects. It is nil if they leave it no chart.
func (l *loader) addon(kind *spec.Kind, layers []*layer, s *scope) *Addon {
	a := &Addon{Kind: kind, Origin: s.cluster.Origin, scope: s, sources: l.sources}
	d := l.decoder(s)
	var merged *values.Node
	for _, layer := range layers {
		if own := layer.addons[kind.Key]; own != nil {
			a.layers, a.Origin = append(a.layers, own), own.at
			merged = values.Merge(merged, own.on(d).policy)
		}
	}
	l.settingsTotal, l.keptTotal = l.settingsTotal+d.spent, l.keptTotal+sizeOf(merged)
	var policy AddonPolicy
	l.store(merged, reflect.ValueOf(&policy).Elem())
	a.Enabled = policy.Enabled == nil || *policy.Enabled
	a.Helm, a.Allow, a.Probe = policy.HelmOptions, policy.Allow, policy.Probe
	for _, name := range merged.Get("allow").Elements() {
		a.AllowOrigins = append(a.AllowOrigins, name.Origin)
	}
	a.needs = merged.Get("needs").Elements()
	a.Drift.Warn = policy.Drift.Mode == "warn"
	for _, rule := range policy.Drift.Ignore {
		a.Drift.Ignore = append(a.Drift.Ignore, IgnoreRule(rule))
	}
	if !a.Enabled {
		// A cluster need not define the vars of settings that it doesn't use.
		d.problems = slices.DeleteFunc(d.problems, func(p Problem) bool { return !a.needsWhenDisabled(p.Origin) })
	}
	l.collect(s.cluster.Name, d.problems)

	if !kind.IsBuiltIn() && a.Helm.Chart == "" {
		return nil
	}
	options := helmOptions{l, a, merged.Get("helmOptions"), len(d.problems) == 0}
	if options.complete(); options.whole && a.Enabled {
		l.completeProbe(a, merged.Get("probe"))
	}
	return a
}

// completeProbe checks the file's own probes, and notes where they are written.
func (l *loader) completeProbe(a *Addon, written *values.Node) {
	for i, check := range written.Get("ready").Elements() {
		if a.ReadyOrigins = append(a.ReadyOrigins, check.Origin); a.Probe.Ready[i].Kind == "" || a.Probe.Ready[i].Expression == "" {
			l.add(check.Origin, "probe.ready: give a kind and an expression")
		}
	}
	if command := a.Probe.Exec; len(command) > 0 {
		at := written.Get("exec").Items[0].Origin
		if a.ExecDir = l.dirOf(at); strings.Contains(command[0], "/") { // a bare name is looked for on the PATH
			if command[0] = l.absolute(command[0], at); !exists(command[0]) {
				l.add(at, "probe.exec: there is no file %s", named(written.Get("exec").Items[0].Text(), at))
			}
		} else if command[0] == "" {
			l.add(at, "probe.exec: the command is empty")
		}
	}
}

// needsWhenDisabled tells whether the value at a place says that the add-on is off, or which release is left behind.
func (a *Addon) needsWhenDisabled(at Origin) bool {
	return slices.ContainsFunc(a.layers, func(layer *addonLayer) bool {
		options := layer.written.get("helmOptions")
		return at == layer.written.get("enabled").origin() || at == options.get("name").origin() || at == options.get("namespace").origin()
	})
}

// helmOptions checks an add-on's merged Helm options, and fills in the defaults.
type helmOptions struct {
	*loader
	addon   *Addon
	written *values.Node
	// whole tells that no option was left out for a mistake of its own.
	whole bool
}

// at is the place of an option, given by its dotted path.
func (h helmOptions) at(option string) Origin {
	if value := h.written.Get(strings.Split(option, ".")...); value != nil {
		return value.Origin
	}
	return h.addon.Origin
}

func (h helmOptions) refuse(option, message string) {
	if h.whole {
		h.add(h.at(option), "helmOptions.%s: %s", option, message)
	}
}

func (h helmOptions) complete() {
	a, o, repo := h.addon, &h.addon.Helm, &h.addon.Helm.RepositoryOpts
	for _, p := range o.Problems() {
		h.refuse(p.Path, p.Message)
	}
	o.Name, o.Namespace = cmp.Or(o.Name, a.Kind.Release), cmp.Or(o.Namespace, a.Kind.Namespace)
	h.makeAbsolute("keyring", &o.Keyring)
	h.makeAbsolute("repositoryOpts.caFile", &repo.CAFile)
	h.makeAbsolute("repositoryOpts.certFile", &repo.CertFile)
	h.makeAbsolute("repositoryOpts.keyFile", &repo.KeyFile)
	if strings.Contains(o.Postrender, "/") { // a bare name is looked for on the PATH
		h.makeAbsolute("postrender", &o.Postrender)
	}
	h.checkVersion()
	h.locateChart()
	h.takeCredentials()
}

func (h helmOptions) makeAbsolute(option string, path *string) {
	if *path != "" {
		*path = h.absolute(*path, h.at(option))
	}
}

func (h helmOptions) checkVersion() {
	version := h.addon.Helm.Version
	if version == "" {
		return
	}
	if _, err := h.versions.Get(version, func() (*semver.Constraints, error) { return semver.NewConstraint(version) }); err != nil {
		example := cmp.Or(h.addon.Kind.Version, "1.2.3")
		h.refuse("version", "want a version such as "+example+", or a range such as ~"+example)
	}
}

// locateChart works out where the chart comes from. A repository that an
// earlier layer named is dropped when a later one gives the chart's whole address.
func (h helmOptions) locateChart() {
	a, o, repo := h.addon, &h.addon.Helm, &h.addon.Helm.RepositoryOpts.Repo
	o.Chart, a.VersionNamed = cmp.Or(o.Chart, a.Kind.Chart), o.Version != "" || !a.Kind.IsBuiltIn()
	namesVersion := false
	switch isPath := strings.HasSuffix(o.Chart, ".tgz") || filepath.IsAbs(o.Chart) || strings.ContainsAny(o.Chart[:1], ".~"); {
	case strings.HasPrefix(o.Chart, "oci://"):
		*repo, namesVersion = "", strings.ContainsAny(path.Base(o.Chart), ":@")
	case strings.Contains(o.Chart, "://"):
		*repo, namesVersion = "", true
	case o.Chart == a.Kind.Chart:
		*repo = cmp.Or(*repo, a.Kind.Repo)
	case isPath || (*repo == "" || strings.Contains(o.Chart, "/")) && exists(h.absolute(o.Chart, h.at("chart"))):
		h.makeAbsolute("chart", &o.Chart)
		*repo, namesVersion, a.LocalChart = "", true, true
	case *repo == "":
		h.refuse("chart", "there is no such directory, and no repositoryOpts.repo to look in; "+
			"for a repository, give its address there and the chart's bare name here, since fleet doesn't use `helm repo add` names")
	}
	if namesVersion {
		a.VersionNamed = true
	} else {
		o.Version = cmp.Or(o.Version, a.Kind.Version)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// takeCredentials moves the repository's login out of the options, which get printed and stored.
func (h helmOptions) takeCredentials() {
	a, repo := h.addon, &h.addon.Helm.RepositoryOpts
	for option, written := range map[string]string{"username": repo.Username, "password": repo.Password} {
		if _, alone := h.references.find(written); !alone && strings.Contains(written, placeholderStart) {
			h.refuse("repositoryOpts."+option, "a secret reference can't be joined with other text here")
		}
	}
	a.RepoUsername, a.RepoPassword = h.references.text(repo.Username), h.references.text(repo.Password)
	repo.Username, repo.Password = "", ""
	if a.LocalChart {
		return
	}
	option, address := "repositoryOpts.repo", repo.Repo
	if address == "" {
		option, address = "chart", a.Helm.Chart
	}
	if option == "chart" && !strings.Contains(address, "://") {
		return // locateChart has refused it
	}
	sendsLogin := !a.RepoUsername.IsZero() || !a.RepoPassword.IsZero()
	if err := checkChartAddress(address, sendsLogin); err != nil {
		h.refuse(option, err.Error())
	}
}
