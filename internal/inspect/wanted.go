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
	"fleet/internal/secret"
	"fleet/internal/values"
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
	if w.Settings, err = a.Values(values.Chart{Version: loaded.Version, Defaults: loaded.Defaults, Namespace: a.Helm.Namespace}); err != nil {
		return nil, err
	}
	var beside []map[string]any
	w.Values, beside = w.Settings.Masked()
	w.Beside, err = manifest.From(beside...)
	return w, err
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
	w.Values = values
	w.Beside, err = manifest.From(beside...)
	return &w, err
}

// Release names the Helm release.
func (w *Wanted) Release() helm.Release { return releaseOf(w.Addon) }

func releaseOf(a *config.Addon) helm.Release {
	return helm.Release{Name: a.Helm.Name, Namespace: a.Helm.Namespace}
}

// Capabilities are what a chart may ask about a cluster. The zero value is Helm's default.
type Capabilities struct {
	KubeVersion string
	APIVersions []string
}

// Render gives the manifests. It contacts no cluster, and its error holds no secret.
func (w *Wanted) Render(ctx context.Context, on Capabilities) (*chart.Rendered, error) {
	w.renderedFor = on
	rendered, err := w.renderWith(ctx, w.Values)
	if err != nil {
		return nil, fmt.Errorf("%s: rendering %s: %w", w.Origin, w.Kind.Key, w.withoutSecrets(ctx, err))
	}
	return rendered, nil
}

// renderWith repeats the latest render with other values. Its error may quote them.
func (w *Wanted) renderWith(ctx context.Context, values map[string]any) (*chart.Rendered, error) {
	on := w.renderedFor
	return w.Chart.Render(ctx, chart.Release{
		Name: w.Helm.Name, Namespace: w.Helm.Namespace, Values: values, KubeVersion: on.KubeVersion, APIVersions: on.APIVersions,
		PostRender: w.Helm.Postrender, Lint: helmopts.On(w.Helm.Lint),
	})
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

// digest stands for the release, given its render with the default capabilities.
// Fingerprints in clusters are made of it: a change here upgrades every release once.
func (w *Wanted) digest(rendered *chart.Rendered) [sha256.Size]byte {
	inputs := struct {
		Chart    string           `json:"chart"`
		Values   map[string]any   `json:"values"`
		Options  helmopts.Options `json:"options"`
		Rendered string           `json:"rendered,omitempty"`
	}{Chart: w.Chart.Digest, Values: w.Values, Options: w.Options()}
	if rendered != nil && w.Helm.Postrender != "" {
		inputs.Rendered = hex.EncodeToString(rendered.Digest[:]) // a post-renderer is known by what it does
	}
	text, _ := json.Marshal(inputs) // the values came from YAML by way of JSON's types
	return sha256.Sum256(text)
}

// Change stands for an unresolved release, so any shard can work it out and it gives no secret away.
func (w *Wanted) Change() string {
	digest := w.digest(nil)
	sum := sha256.Sum256(append(digest[:], w.Beside.String()+w.postRenderer...))
	return hex.EncodeToString(sum[:16])
}

// CheckPolicies finds the mistakes in `allow` and `drift`, whose words config doesn't know.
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
