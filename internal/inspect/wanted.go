// Package inspect compares what the file wants with what a cluster holds. It gives package
// plan an observation, with masked diffs. It only reads, and decides nothing.
package inspect

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"fleet/internal/addon"
	"fleet/internal/chart"
	"fleet/internal/check"
	"fleet/internal/config"
	"fleet/internal/diff"
	"fleet/internal/kube/helm"
	"fleet/internal/manifest"
	"fleet/internal/probe"
	"fleet/internal/secret"
	"fleet/stacks/helmopts"
)

// Inspector holds what all the clusters of a run share.
type Inspector struct {
	Addons  addon.List
	Charts  *chart.Store
	Secrets *secret.Resolver
	// Offline resolves no secret at all, not even a chart repository's password.
	Offline bool

	// programs has the digest of each post-renderer's file, by path.
	programs sync.Map
}

// Wanted is the release that the file asks for on one cluster.
type Wanted struct {
	*config.Addon
	Impl     addon.Addon
	Chart    *chart.Chart
	Settings *config.Values
	// Values and Beside hold placeholders for their secrets until Resolve.
	Values map[string]any
	Beside manifest.Set

	// postRenderer stands for that program on any machine, and is empty without one.
	postRenderer string
	// masked is this release with its placeholders. It and secrets are set by Resolve, if there are secrets.
	masked  *Wanted
	secrets *secret.Resolver
	// renderedFor is what the latest render was told of the cluster.
	renderedFor Capabilities
}

// Source says where an add-on's chart comes from.
func (i *Inspector) Source(a *config.Addon) chart.Source {
	o := a.Helm
	source := chart.Source{
		Chart: o.Chart, Local: a.LocalChart, Repo: o.RepositoryOpts.Repo, Version: o.Version, Unpinned: !a.VersionNamed,
		Devel: helmopts.On(o.Devel), Verify: helmopts.On(o.Verify), DependencyUpdate: helmopts.On(o.DependencyUpdate),
		Keyring: o.Keyring, CAFile: o.RepositoryOpts.CAFile, CertFile: o.RepositoryOpts.CertFile, KeyFile: o.RepositoryOpts.KeyFile,
	}
	if a.RepoUsername.IsZero() && a.RepoPassword.IsZero() {
		return source
	}
	source.Login = func(ctx context.Context) (string, string, error) {
		for _, text := range []secret.Text{a.RepoUsername, a.RepoPassword} {
			if ref, ok := text.Ref(); ok && i.Offline {
				return "", "", fmt.Errorf("%s: %s: %w", ref.Origin, ref, ErrNeedsSecret)
			}
		}
		user, userErr := i.Secrets.Resolve(ctx, a.RepoUsername)
		password, err := i.Secrets.Resolve(ctx, a.RepoPassword)
		i.Secrets.Add(password)
		return user, password, errors.Join(userErr, err)
	}
	return source
}

// ErrNeedsSecret says that a chart can't be had without resolving a secret.
var ErrNeedsSecret = errors.New("the chart isn't cached, and this command resolves no secret; `fleet charts lock` fetches it")

// Want fetches an add-on's chart and merges its values.
func (i *Inspector) Want(ctx context.Context, a *config.Addon) (*Wanted, error) {
	loaded, err := i.Charts.Get(ctx, i.Source(a))
	if err != nil {
		return nil, err
	}
	w := &Wanted{Addon: a, Impl: i.Addons.Of(a.Kind), Chart: loaded, postRenderer: i.identify(a.Helm.Postrender)}
	of := loaded.ForValues()
	of.Namespace = a.Helm.Namespace
	settings, err := a.Values(of)
	if err != nil {
		return nil, err
	}
	return w, w.Use(settings)
}

// Use gives the release these settings, with placeholders for their secrets.
func (w *Wanted) Use(settings *config.Values) error {
	w.Settings = settings
	return w.fill(settings.Masked())
}

func (w *Wanted) fill(values map[string]any, beside []map[string]any) (err error) {
	w.Values = values
	w.Beside, err = manifest.From(beside...)
	for i, object := range w.Beside {
		w.Beside[i] = object.WithKey(w.Settings.Objects[i].Key)
	}
	return err
}

// Early returns the objects beside the release that its own pods may need, less those whose kind comes only with this render of it.
func (w *Wanted) Early(rendered *chart.Rendered) (early manifest.Set) {
	for i, object := range w.Beside {
		if w.Settings.Objects[i].Early && (!object.IsCustom() || !w.All(rendered).Serves(object.GVK())) {
			early = append(early, object)
		}
	}
	return early
}

// identify knows a program of the project's by its content, and one on the PATH by its name.
func (i *Inspector) identify(program string) string {
	if !filepath.IsAbs(program) {
		return program
	}
	digest, _ := i.programs.LoadOrStore(program, sync.OnceValue(func() string {
		content, _ := os.ReadFile(program) // the render says what is wrong with it
		return hashOf(content)
	}))
	return digest.(func() string)()
}

// Resolve returns a copy with the secrets in it.
func (w Wanted) Resolve(ctx context.Context, secrets *secret.Resolver) (*Wanted, error) {
	values, beside, err := w.Settings.Resolve(ctx, secrets)
	if err != nil {
		return nil, err
	}
	if masked := w; masked.hasSecrets() {
		masked.entrust(ctx, secrets)
		w.masked, w.secrets = &masked, secrets
	}
	return &w, w.fill(values, beside)
}

// Release names the Helm release.
func (w *Wanted) Release() helm.Release { return releaseOf(w.Addon) }

func releaseOf(a *config.Addon) helm.Release {
	return helm.Release{Name: a.Helm.Name, Namespace: a.Helm.Namespace}
}

// Options are the Helm options that shape a revision. The others say where the
// chart comes from or how long to wait, and changing them upgrades nothing.
func (w *Wanted) Options() helmopts.Options {
	o := w.Helm
	on := func(option bool) *bool {
		if !option {
			return nil
		}
		return &option
	}
	return helmopts.Options{
		Name: o.Name, Namespace: o.Namespace, Description: o.Description, MaxHistory: new(o.HistoryLimit()),
		DisableWebhooks: on(o.SkipsHooks()), SkipCrds: on(helmopts.On(o.SkipCrds)), RenderSubchartNotes: on(helmopts.On(o.RenderSubchartNotes)),
		CleanupOnFail: on(helmopts.On(o.CleanupOnFail)), ForceUpdate: on(helmopts.On(o.ForceUpdate)), RecreatePods: on(helmopts.On(o.RecreatePods)),
	}
}

// digest stands for the release, given what stands for its post-renderer, if it has one.
// Fingerprints in clusters are made of it: a change here upgrades every release once.
func (w *Wanted) digest(postRendered string) [sha256.Size]byte {
	inputs := struct {
		Chart    string           `json:"chart"`
		Values   map[string]any   `json:"values"`
		Options  helmopts.Options `json:"options"`
		Rendered string           `json:"rendered,omitempty"`
	}{Chart: w.Chart.Digest, Values: w.Values, Options: w.Options(), Rendered: postRendered}
	text, _ := json.Marshal(inputs) // the values came from YAML by way of JSON's types
	return sha256.Sum256(text)
}

// Change stands for an unresolved release, so any shard can work it out and it gives no secret away.
func (w *Wanted) Change() string {
	digest := w.digest("")
	sum := sha256.Sum256(append(digest[:], w.Beside.String()+w.postRenderer...))
	return hex.EncodeToString(sum[:16])
}

// CheckPolicies finds the mistakes in `allow`, `drift` and `probe`, whose words config doesn't know.
func CheckPolicies(fleet *config.Fleet, addons addon.List) error {
	var problems config.Problems
	seen := map[string]bool{}
	note := func(origin config.Origin, message string) {
		if !seen[message] {
			seen[message] = true
			problems = append(problems, config.Problem{Origin: origin, Message: message})
		}
	}
	names := slices.Sorted(maps.Keys(check.Severities(addons...)))
	for _, cluster := range fleet.Clusters {
		for _, a := range cluster.Addons {
			for i, name := range a.Allow {
				if slices.Contains(names, name) {
					continue
				}
				message := fmt.Sprintf("there is no check named %q", name)
				if nearest := config.Nearest(name, names); nearest != "" {
					message += fmt.Sprintf("; did you mean %q?", nearest)
				}
				note(a.AllowOrigins[i], message)
			}
			for i, origin := range a.ReadyOrigins {
				if err := probe.CheckExpression(a.Probe.Ready[i].Expression); err != nil {
					note(origin, fmt.Sprintf("probe.ready: %q is not a CEL condition: %v", a.Probe.Ready[i].Expression, err))
				}
			}
			for _, rule := range a.Drift.Ignore {
				if _, err := diff.ParsePattern(rule.Path); err != nil {
					note(a.Origin, "drift.ignore: "+err.Error())
				}
			}
		}
	}
	if len(problems) > 0 {
		return problems
	}
	return nil
}
