package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleet/internal/cluster"
	"fleet/internal/config"
	"fleet/internal/kube"
	"fleet/internal/plan"
	"fleet/internal/reconcile"
	"fleet/internal/record"
	"fleet/internal/report"
	"fleet/internal/rollout"
)

// job is a command that goes over the selected clusters and ends in a report.
type job struct {
	// choose may check or replace the selection. It is nil to take the flags' as it is.
	choose func(context.Context, *project) ([]*config.Cluster, error)
	do     func(context.Context, *run) error
	// then is called when the run has succeeded and its report is out.
	then func(*report.Report) error
	// writes makes the first signal wait for the clusters that are being changed.
	writes bool
	// stateless jobs don't open the backend.
	stateless bool
	// former lets --addon name an add-on that has left the file.
	former bool
	// ask says whether, and how firmly, the user must confirm.
	ask asking

	yes      bool
	reports  []string
	shard    string
	delegate []string
	logDir   string
}

// attach makes the job a command's action.
func (a *app) attach(command *cobra.Command, j *job) *cobra.Command {
	flags := command.Flags()
	flags.StringArrayVar(&j.reports, "report", nil, "also write the report to this file, in the format of its extension (repeatable)")
	flags.StringVar(&j.shard, "shard", "", "handle share I of N of the selected clusters, as I/N")
	flags.StringSliceVar(&j.delegate, "delegate", nil, "run inside a cluster with these tags, as its pod's service account")
	if j.ask != never {
		flags.BoolVarP(&j.yes, "yes", "y", false, "go ahead without asking")
		permits(flags, "yes")
	}
	if j.writes || command.Name() == "preview" {
		flags.StringVar(&j.logDir, "log-dir", "", "keep each cluster's engine log in this directory")
	}
	if command.Args == nil {
		command.Args = cobra.NoArgs
	}
	command.RunE = func(command *cobra.Command, _ []string) error { return a.runJob(command, j) }
	return command
}

// run is a job under way.
type run struct {
	*app
	*project
	access *cluster.Access
	// selected are all the clusters that were selected, and share those of them that are this machine's to handle.
	selected, share []*config.Cluster
	// confirm asks the user about a report of what is pending. It is nil to go ahead unasked.
	confirm func(*report.Report) bool

	// unknown has, for each name of --addon that the file doesn't have, the error for the case that no cluster does.
	unknown map[string]error
	// report is there however the run ends.
	report *report.Report
	// mu guards the report's warnings.
	mu sync.Mutex
}

func (a *app) runJob(command *cobra.Command, j *job) error {
	if err := a.checkReportFiles(j.reports); err != nil {
		return err
	}
	result := &report.Report{APIVersion: report.APIVersion, Command: command.Name(), Started: time.Now().UTC()}
	a.graceful.Store(j.writes)
	a.showProgress()
	r := &run{app: a, report: result}
	err := r.setUp(command.Context(), j)
	if err == nil {
		err = j.do(command.Context(), r)
	}
	for name, unknown := range r.unknown {
		if err == nil && !result.Failed() && !slices.ContainsFunc(result.Clusters, func(c report.Cluster) bool { return c.Addons[name] != nil }) {
			err = unknown
		}
	}
	a.hideProgress()

	result.Seconds, result.Warnings = report.Seconds(time.Since(result.Started)), slices.Compact(slices.Sorted(slices.Values(result.Warnings)))
	if err != nil {
		result.Errors, a.declined = a.messages(err), errors.Is(err, rollout.ErrDeclined)
	}
	if publishErr := a.publish(result, j.reports); err != nil || publishErr != nil {
		return errors.Join(err, publishErr)
	}
	if j.then != nil {
		if err := j.then(result); err != nil {
			return err
		}
	}
	if result.Failed() {
		return exit(exitFailure)
	}
	return nil
}

// setUp loads the file, selects the clusters and opens the state.
func (r *run) setUp(ctx context.Context, j *job) (err error) {
	if r.report.Shard, err = parseShard(j.shard); err != nil {
		return err
	}
	if r.project, err = r.read(); err != nil {
		return err
	}
	if r.unknown, err = r.settleAddons(j.former); err != nil {
		return err
	}
	r.report.Fleet, r.report.Delegate, r.report.Warnings = r.Name, j.delegate, slices.Clone(r.Warnings)
	if j.choose != nil {
		r.selected, err = j.choose(ctx, r.project)
	} else {
		r.selected, err = r.app.selected(r.project)
	}
	if err == nil && j.delegate != nil {
		r.selected, err = delegated(r.selected, j.delegate, r.report.Shard)
	}
	if err != nil {
		return err
	}
	if r.share = r.selected; r.report.Shard != nil {
		r.share = config.Shard(r.selected, r.report.Shard.Index, r.report.Shard.Count)
	}
	if r.confirm, err = r.confirmation(j, r.report.Command); err != nil {
		return err
	}
	r.access = &cluster.Access{
		Fleet: r.Fleet, Inspector: r.inspector, Connector: kube.NewConnector(r.secrets), Timeout: r.flags.timeout, LogDir: j.logDir,
		Author: sync.OnceValue(func() record.Audit { return author(ctx, r.Dir) }), Say: r.Step, Warn: r.warn, Selects: r.flags.names,
	}
	if !j.stateless {
		r.access.Engine, err = r.openEngine(ctx, r.project)
	}
	return err
}

// id names the run in the clusters' records.
func (r *run) id() string {
	return r.report.Started.Format("20060102-150405-") + strings.ToLower(rand.Text()[:4])
}

func (r *run) warn(warning string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.report.Warnings = append(r.report.Warnings, warning)
}

// addons are those that the run may use a cluster's credentials for, disabled ones too.
func (r *run) addons(c *config.Cluster) []*config.Addon {
	return slices.DeleteFunc(slices.Clone(c.Addons), func(a *config.Addon) bool { return !r.flags.names(a.Kind.Key) || a.OutOfScope != "" })
}

func (r *run) enabled(c *config.Cluster) []*config.Addon {
	return slices.DeleteFunc(r.addons(c), func(a *config.Addon) bool { return !a.Enabled })
}

// isDelegated tells a cluster that only a run inside it can reach.
func (r *run) isDelegated(c *config.Cluster) bool {
	return len(c.Connection.DelegateSelectors) > 0 && r.report.Delegate == nil
}

// newRow starts a cluster's part of the report.
func (r *run) newRow(c *config.Cluster) report.Cluster {
	row := report.Cluster{Name: c.Name, Env: c.Env, Result: plan.ResultUnchanged, Addons: map[string]*report.Addon{}}
	if c.Wave != nil {
		row.Wave = c.Wave.Name
	}
	for _, a := range c.Addons {
		if r.flags.covers(a) && a.OutOfScope != "" {
			row.Addons[a.Kind.Key] = &report.Addon{Skipped: a.OutOfScope}
		}
	}
	return row
}

func skipDelegated(c *config.Cluster, row *report.Cluster) {
	row.Result, row.Delegated = plan.ResultSkipped, true
	row.Reason = "only a run inside it with --delegate " + strings.Join(c.Connection.DelegateSelectors, ",") + " handles it"
}

// each is for the commands that have no plan. It does one piece of work on each cluster, so many at a time.
// The work fills in the cluster's row, and its error becomes the row's result.
func (r *run) each(title string, clusters []*config.Cluster, limit int, work func(*config.Cluster, *cluster.Cluster, *report.Cluster) error) {
	r.Phase(title, len(clusters))
	r.report.Clusters = make([]report.Cluster, len(clusters))
	var group errgroup.Group
	group.SetLimit(limit)
	for i, c := range clusters {
		group.Go(func() error {
			row, opened, started := r.newRow(c), r.access.Open(c, r.addons(c)), time.Now()
			defer opened.Close()
			err := reconcile.ErrStopped
			if r.stopping.Err() == nil {
				err = work(c, opened, &row)
			}
			if err != nil {
				row.Result, row.Reason = reconcile.ResultOf(err, c.WarnUnreachable || c.Paused), opened.Explain(err)
			}
			row.Seconds = report.Seconds(time.Since(started))
			r.report.Clusters[i] = row
			r.Done(c.Name, row.Result, row.Reason)
			return nil
		})
	}
	_ = group.Wait()
}

func (r *run) readers() int { return cmp.Or(r.flags.concurrency, rollout.DefaultReaders) }

// findDropped reports the stacks whose cluster has left the file.
func (r *run) findDropped(ctx context.Context) error {
	stacks, err := r.access.Engine.Stacks(ctx)
	inFile := sets.New(clusterNames(r.Fleet)...)
	for _, stack := range stacks {
		if !inFile.Has(stack) {
			r.report.LeftBehind = append(r.report.LeftBehind, report.LeftBehind{Cluster: stack})
		}
	}
	return err
}
