package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/diff"
	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/mend"
	"fleet/internal/plan"
	"fleet/internal/probe"
	"fleet/stacks/helmopts"
)

// application is one run of the engine on one cluster.
type application struct {
	*session
	how  Converge
	gate *kube.Gate
	// abort kills the engine and closes the gate.
	abort context.CancelCauseFunc

	// current is the add-on between its Before and the end of its After.
	current *work
	// operation is what Helm does to it.
	operation inspect.Operation
	// failure is what a Before or an After returned.
	failure   error
	deadline  time.Time
	stopWatch context.CancelFunc
}

// apply installs or upgrades the add-ons in one engine process, and checks each before the next begins.
func (s *session) apply(ctx context.Context, batch []*work, how Converge) error {
	if len(batch) == 0 {
		return nil
	}
	engineCtx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	gate, err := s.cluster.Client.OpenGate(engineCtx)
	if err != nil {
		return err
	}
	a := &application{session: s, how: how, gate: gate, abort: abort, stopWatch: func() {}}

	update := Update{Gate: gate.URL}
	for _, w := range batch {
		step, err := a.prepare(ctx, w)
		if err != nil {
			return fmt.Errorf("%s: %w", w.key(), err)
		}
		update.Steps = append(update.Steps, step)
	}
	update.Truth = truthOf(s.task, s.cluster)
	s.Progress.Step(s.task.Name, "starting the engine")
	err = s.logged(s.task, &update, func() error { return s.Engine.Up(engineCtx, update) })
	a.stopWatch()
	s.reportKept(gate)
	if err != nil {
		cause := cmp.Or(a.failure, context.Cause(engineCtx), err)
		abort(nil)
		return a.failed(ctx, cause)
	}
	for _, w := range batch {
		if err := s.finishExtras(ctx, w); err != nil {
			return fmt.Errorf("%s: %w", w.key(), err)
		}
	}
	return nil
}

// prepare clears the way for an add-on, and returns its step.
func (a *application) prepare(ctx context.Context, w *work) (step Step, err error) {
	if err := mend.Unstick(ctx, a.cluster.Client, w.Release); err != nil {
		return step, err
	}
	if w.now == plan.Adopt {
		if err := a.adopt(ctx, w); err != nil {
			return step, err
		}
	}
	audit := a.Author()
	audit.Action, audit.At, audit.ChartDigest = w.now, now(), w.Wanted.Chart.Digest
	for _, finding := range w.Report.Findings {
		if finding.Waived && !slices.Contains(audit.Waivers, finding.Name) {
			audit.Waivers = append(audit.Waivers, finding.Name)
		}
	}

	if step.Addon = w.key(); w.now != plan.Configure {
		if step, err = releaseStep(w, audit); err != nil {
			return step, err
		}
		step.Before = func() error { a.failure = a.before(ctx, w, audit); return a.failure }
		step.After = func() error { a.failure = a.after(ctx, w); return a.failure }
		a.gate.Expect(slices.Concat(w.Target.Objects, w.Target.Hooks))
	} else if err := a.beforeExtrasAlone(ctx, w, audit); err != nil {
		return step, err
	}
	for _, object := range w.Wanted.Extras {
		content, err := diff.Canonical(object)
		if err != nil {
			return step, err
		}
		step.Extras = append(step.Extras, &unstructured.Unstructured{Object: content})
	}
	return step, nil
}

// releaseStep says what the provider is given. Waiting and going back are fleet's:
// Helm's wait passes with no pod running, and an atomic install that fails uninstalls.
func releaseStep(w *work, audit plan.Audit) (Step, error) {
	archive, digest, values, err := w.Wanted.Chart.ForProvider(w.Wanted.Values)
	if err != nil {
		return Step{}, err
	}
	options := w.Wanted.Options()
	// The provider knows a local chart by its path alone, so the path holds the digest.
	options.Chart = w.key() + "-" + strings.TrimPrefix(digest, "sha256:")[:16] + ".tgz"
	options.Values, options.Postrender, options.Timeout = values, w.Wanted.Helm.Postrender, w.Wanted.Helm.Timeout
	options.SkipAwait, options.Replace, options.CreateNamespace = new(true), new(true), new(false)
	options.DisableOpenapiValidation = new(true) // the gate has the API server validate, on upgrades too
	options.Description = describeAudit(options.Description, audit)
	return Step{Addon: w.key(), Release: &options, Archive: archive}, nil
}

// describeAudit is a revision's description, which `helm history` shows.
func describeAudit(description string, audit plan.Audit) string {
	text := fmt.Sprintf("%s by %s at %s", audit.Action, audit.By, stamp(audit.At))
	for _, part := range [][2]string{{"commit", audit.Commit}, {"run", audit.RunURL}, {"chart", audit.ChartDigest}, {"waived", strings.Join(audit.Waivers, " ")}} {
		if part[1] != "" {
			text += ", " + part[0] + " " + part[1]
		}
	}
	if description == "" {
		return "fleet: " + text
	}
	return description + " (fleet: " + text + ")"
}

func (a *application) adopt(ctx context.Context, w *work) error {
	a.step(w.Release, "adopting")
	a.task.wrote = true
	w.BeginAdoption()
	if err := a.save(ctx); err != nil {
		return err
	}
	if err := mend.Adopt(ctx, a.cluster.Client, w.Addon); err != nil {
		return err
	}
	w.NoteAdopted()
	if w.Status != nil && w.Applied == nil {
		a.claim(w.Release)
		w.Applied.Probed, w.Applied.Verified = w.Status.Status == "deployed", w.Status.Status == "deployed" // it is what has been serving
	}
	return a.save(ctx)
}

// protect readies a release and its gate for one of Helm's operations. The record must be saved before that starts.
func (s *session) protect(ctx context.Context, gate *kube.Gate, r *inspect.Release, op inspect.Operation) error {
	rules, err := r.Protect(ctx, op)
	if err != nil {
		return err
	}
	gate.Protect(rules)
	return mend.SetAsideUnserved(ctx, s.cluster.Client, r, op)
}

// reportKept warns of each object that the gate didn't let Helm delete, and returns the same words.
func (s *session) reportKept(gate *kube.Gate) []string {
	kept := gate.Kept()
	for _, sentence := range kept {
		s.warn(s.task.Name + ": " + s.cluster.Secrets.Redact(sentence))
	}
	return kept
}

// claim notes somebody else's latest revision as this fleet's own.
func (s *session) claim(r *inspect.Release) {
	r.Applied = &kube.Applied{Status: *r.Status, Adopted: true, Deployed: r.Latest().Created}
	r.Applied.Status.Status = ""
	r.Entry.Intend(r.Applied)
}

// before records the intent, and starts watching the pods while Helm works.
func (a *application) before(ctx context.Context, w *work, audit plan.Audit) error {
	wanted, client := w.Wanted, a.cluster.Client
	a.step(w.Release, "%s, chart %s", map[bool]string{true: "installing", false: "upgrading"}[w.Status == nil], wanted.Chart.Version)
	a.operation = w.Applying()
	if err := a.protect(ctx, a.gate, w.Release, a.operation); err != nil {
		return fmt.Errorf("%s: %w", w.key(), err)
	}
	a.current, a.task.wrote, a.task.row.Addons[w.key()].Audit = w, true, &audit
	w.Entry.Intend(&kube.Applied{
		Status: plan.ReleaseStatus{
			Name: w.Name, Namespace: w.Namespace, Revision: w.Latest().Number + 1,
			Chart: wanted.Chart.Name, Version: wanted.Chart.Version, AppVersion: wanted.Chart.AppVersion,
		},
		Fingerprint: w.Fingerprint, SecretPaths: wanted.Settings.SecretPaths(), Audit: audit, Run: a.Report.Started.Format(time.RFC3339Nano),
	})
	w.IntendExtras()
	if err := a.save(ctx); err != nil {
		return err
	}
	if wanted.Helm.CreatesNamespace() {
		if err := client.EnsureNamespace(ctx, w.Namespace); err != nil {
			return err
		}
	}
	if w.Status != nil && !helmopts.On(wanted.Helm.SkipCrds) {
		if err := mend.InstallCRDs(ctx, client, w.Target.CRDs); err != nil {
			return err
		}
	}
	if err := mend.RestoreServices(ctx, client, w.Release, w.Target.Objects); err != nil {
		return err
	}
	a.gate.Validate(!helmopts.On(wanted.Helm.DisableOpenapiValidation))

	patience := a.patience(w.Release)
	a.deadline = time.Now().Add(patience)
	watchCtx, stop := context.WithDeadline(ctx, a.deadline)
	a.stopWatch = stop
	go a.watch(watchCtx, w, w.Probe(w.Target.Objects), patience)
	return nil
}

// watch stops the engine when a new pod fails, or when ctx's deadline comes before Helm has finished.
func (a *application) watch(ctx context.Context, w *work, target probe.Target, patience time.Duration) {
	if w.Awaited() {
		if err := probe.Watch(ctx, a.cluster.Client, target, w.Target.Hooks); err != nil {
			a.abort(unhealthy(err))
			return
		}
	}
	switch <-ctx.Done(); {
	case errors.Is(ctx.Err(), context.Canceled):
	case a.gate.Troubled():
		a.abort(fmt.Errorf("the API server kept Helm from finishing within %s", patience))
	default:
		a.abort(unhealthy(fmt.Errorf("the chart's objects and hooks took Helm more than %s", patience)))
	}
}

func (a *application) after(ctx context.Context, w *work) error {
	a.stopWatch()
	if err := w.Refresh(ctx); err != nil {
		return err
	}
	if err := w.NoteMade(ctx, a.operation); err != nil {
		return err
	}
	if err := a.finish(ctx, w.Release, a.finishing(w, max(time.Until(a.deadline), time.Second))); err != nil {
		return err
	}
	a.current = nil
	return nil
}

func (a *application) finishing(w *work, patience time.Duration) finishing {
	// Issuers are refused until the webhook is ready, so they are worth a wait in any case.
	return finishing{rendered: w.Target, patience: patience, await: len(w.Wanted.Extras) > 0, noSoak: a.how.NoSoak}
}

// failed deals with the add-on that the engine stopped at.
func (a *application) failed(ctx context.Context, cause error) error {
	w := a.current
	if w == nil || ctx.Err() != nil {
		return cause
	}
	err := a.failedOn(ctx, w, cause)
	return fmt.Errorf("%s: %w", w.key(), err)
}

func (a *application) failedOn(ctx context.Context, w *work, cause error) error {
	if err := w.Refresh(ctx); err != nil {
		return errors.Join(cause, err)
	}
	if w.Applied != w.Entry.Last() {
		return cause // Helm stopped before it made a revision
	}
	// Only the pods and Helm judge a change. An engine that dies, or a backend or an API server that fails, says nothing of it.
	verdict := errors.Is(cause, errUnhealthy) || w.Status.Status == "failed" && !a.gate.Troubled()
	if !verdict && w.Status.Status == "deployed" {
		if a.failure != nil {
			return cause // it stays unverified, and the next run probes it
		}
		err := a.finish(ctx, w.Release, a.finishing(w, a.patience(w.Release)))
		if !errors.Is(err, errUnhealthy) {
			return errors.Join(cause, err)
		}
		cause, verdict = err, true
	}
	return a.recover(ctx, w, cause, verdict)
}
