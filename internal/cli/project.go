package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fleet/internal/addon/spec"
	"fleet/internal/chart"
	"fleet/internal/config"
	"fleet/internal/engine"
	"fleet/internal/inspect"
)

// project is the fleet file, with its charts.
type project struct {
	*config.Fleet
	inspector *inspect.Inspector
}

// load reads the file, and holds --addon to it.
func (a *app) load() (*project, error) {
	p, err := a.read()
	if err == nil {
		_, err = a.settleAddons(false)
	}
	return p, err
}

func (a *app) read() (*project, error) {
	if _, err := os.Stat(a.flags.file); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s; `fleet init` writes one, and --file names another", a.flags.file)
	}
	fleet, err := config.Load(a.flags.file, a.addons.Kinds())
	if err != nil {
		return nil, err
	}
	if err := inspect.CheckPolicies(fleet, a.addons); err != nil {
		return nil, err
	}
	if a.kinds = slices.Clone(fleet.Addons); len(fleet.Clusters) > 0 {
		place := func(kind *spec.Kind) uint { // one that the first cluster lacks comes last
			return uint(slices.IndexFunc(fleet.Clusters[0].Addons, func(a *config.Addon) bool { return a.Kind == kind }))
		}
		slices.SortStableFunc(a.kinds, func(a, b *spec.Kind) int { return cmp.Compare(place(a), place(b)) })
	}
	charts, err := chart.NewStore(fleet.Dir)
	return &project{fleet, &inspect.Inspector{Addons: a.addons, Charts: charts, Secrets: a.secrets}}, err
}

func (a *app) selected(p *project) ([]*config.Cluster, error) {
	clusters, err := p.Select(a.flags.selection)
	if err == nil && len(clusters) == 0 {
		err = fmt.Errorf("%w: no cluster in %s matches", errNothingSelected, p.Path)
	}
	return clusters, err
}

// loadSelected is for the commands that work on the file alone.
func (a *app) loadSelected() (*project, []*config.Cluster, error) {
	p, err := a.load()
	if err != nil {
		return nil, nil, err
	}
	clusters, err := a.selected(p)
	return p, clusters, err
}

func (a *app) openEngine(ctx context.Context, p *project) (*engine.Engine, error) {
	backend := cmp.Or(a.flags.stateBackend, p.State.Backend, os.Getenv("PULUMI_BACKEND_URL"))
	// Outside the file, a path is relative to where the user stands.
	if dir, local := strings.CutPrefix(backend, "file://"); local && backend != p.State.Backend && !strings.HasPrefix(dir, "~") {
		absolute, err := filepath.Abs(dir)
		if err != nil {
			return nil, err
		}
		backend = "file://" + absolute
	}
	// Pulumi quotes the whole address when it can't open a backend.
	if at, err := url.Parse(backend); err == nil {
		password, _ := at.User.Password()
		a.secrets.Add(password, at.Query().Get("password"))
	}
	return engine.Open(ctx, engine.Options{Project: p.Name, Dir: p.Dir, Backend: backend, SecretsProvider: p.State.SecretsProvider, Addons: a.addons.Kinds()})
}

// wantedOn returns what the file wants on the cluster that args name first: of the add-on
// that they name second, or else of all. Secrets stay placeholders.
func (a *app) wantedOn(ctx context.Context, args []string) (all []*inspect.Wanted, err error) {
	p, err := a.load()
	if err != nil {
		return nil, err
	}
	clusters, err := p.Select(config.Selection{Clusters: args[:1]})
	if err != nil {
		return nil, err
	}
	if len(args) > 1 {
		key, err := a.addonNamed(args[1])
		if err != nil {
			return nil, err
		}
		a.flags.addons = []string{key}
	}
	for _, addon := range slices.DeleteFunc(slices.Clone(clusters[0].Addons), func(addon *config.Addon) bool { return !a.flags.covers(addon) }) {
		wanted, err := p.inspector.Want(ctx, addon)
		if err != nil {
			return nil, err
		}
		for _, warning := range wanted.Settings.Warnings {
			a.say("warning: %s", warning)
		}
		all = append(all, wanted)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%w: %s is disabled on %s", errNothingSelected, cmp.Or(strings.Join(a.flags.addons, ", "), "every add-on"), args[0])
	}
	return all, nil
}
