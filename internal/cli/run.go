package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"fleet/internal/config"
	"fleet/internal/kube"
	"fleet/internal/plan"
	"fleet/internal/rollout"
)

// job is a command that goes over the selected clusters and ends in a report.
type job struct {
	// choose may check or replace the selection. It is nil to take the flags' as it is.
	choose func(context.Context, *project) ([]*config.Cluster, error)
	do     func(context.Context, *rollout.Run) error
	// then is called when the run has succeeded and its report is out.
	then func(*plan.Report) error
	// writes makes the first signal wait for the clusters that are being changed.
	writes bool
	// stateless jobs don't open the backend.
	stateless bool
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
	command.RunE = func(command *cobra.Command, _ []string) error { return a.run(command, j) }
	return command
}

func (a *app) run(command *cobra.Command, j *job) error {
	if err := a.checkReportFiles(j.reports); err != nil {
		return err
	}
	result := &plan.Report{APIVersion: plan.APIVersion, Command: command.Name(), Started: time.Now().UTC()}
	a.graceful.Store(j.writes)
	a.showProgress()
	err := a.carryOut(command.Context(), j, result)
	a.hideProgress()

	result.Seconds = math.Round(time.Since(result.Started).Seconds()*1000) / 1000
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

func (a *app) carryOut(ctx context.Context, j *job, result *plan.Report) (err error) {
	if result.Shard, err = parseShard(j.shard); err != nil {
		return err
	}
	p, err := a.load()
	if err != nil {
		return err
	}
	result.Fleet, result.Delegate = p.Name, j.delegate
	result.Warnings = slices.Sorted(slices.Values(p.Warnings))
	run := &rollout.Run{
		Fleet: p.Fleet, Inspector: p.inspector, Connector: kube.NewConnector(a.secrets), Progress: a, Report: result,
		Concurrency: a.flags.concurrency, Timeout: a.flags.timeout, LogDir: j.logDir, Stopping: a.stopping,
		Author: sync.OnceValue(func() plan.Audit { return author(ctx, p.Dir) }),
	}
	if j.choose != nil {
		run.Clusters, err = j.choose(ctx, p)
	} else {
		run.Clusters, err = a.selected(p)
	}
	if err == nil && j.delegate != nil {
		run.Clusters, err = delegated(run.Clusters, j.delegate, result.Shard)
	}
	if err != nil {
		return err
	}
	run.Addons = a.flags.addons
	if run.Confirm, err = a.confirmation(j, result); err != nil {
		return err
	}
	if !j.stateless {
		if run.Engine, err = a.openEngine(ctx, p); err != nil {
			return err
		}
	}
	return j.do(ctx, run)
}

func parseShard(text string) (*plan.Shard, error) {
	if text == "" {
		return nil, nil
	}
	first, second, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(first)
	count, countErr := strconv.Atoi(second)
	if indexErr != nil || countErr != nil || index < 1 || index > count {
		return nil, fmt.Errorf("--shard %s: write I/N with I from 1 to N, such as 2/4", text)
	}
	return &plan.Shard{Index: index, Count: count}, nil
}

// delegated returns the one cluster that a run with these tags is inside of.
func delegated(clusters []*config.Cluster, tags []string, shard *plan.Shard) ([]*config.Cluster, error) {
	clusters = slices.DeleteFunc(slices.Clone(clusters), func(c *config.Cluster) bool {
		wanted := c.Connection.DelegateSelectors
		return len(wanted) == 0 || slices.ContainsFunc(wanted, func(tag string) bool { return !slices.Contains(tags, tag) })
	})
	switch {
	case shard != nil:
		return nil, errors.New("a --delegate run stands alone, and takes no --shard")
	case len(clusters) == 0:
		return nil, fmt.Errorf("%w: no cluster's delegateSelectors are all among %s", rollout.ErrNothingSelected, strings.Join(tags, ", "))
	case len(clusters) > 1:
		return nil, fmt.Errorf("the tags fit %s, but a pod is in just one cluster; give each a tag of its own, or add --cluster",
			plan.Some(clusterNames(&config.Fleet{Clusters: clusters})))
	}
	return clusters, nil
}

// deliberately is the selection of a command that must never mean every cluster by default.
func (a *app) deliberately(_ context.Context, p *project) ([]*config.Cluster, error) {
	if !a.flags.narrowed() {
		return nil, errNoSelection
	}
	return a.selected(p)
}

var errNoSelection = errors.New("say which clusters, with --cluster, --env, --selector or --all")
