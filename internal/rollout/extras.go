package rollout

import (
	"context"

	"fleet/internal/inspect"
	"fleet/internal/mend"
	"fleet/internal/plan"
)

// beforeExtrasAlone makes sure of a release that stays as it is, before its issuers are applied.
func (a *application) beforeExtrasAlone(ctx context.Context, w *work, audit plan.Audit) error {
	a.task.wrote = true
	if len(w.Drift) > 0 || !w.Applied.Verified || !w.Applied.Probed {
		if err := a.finish(ctx, w.Release, a.finishing(w, a.patience(w.Release))); err != nil {
			return err
		}
	}
	a.step(w.Release, "applying issuers")
	a.task.row.Addons[w.key()].Audit = &audit
	w.Entry.Repaired(plan.Revision{Revision: w.Status.Revision, Status: "configured", Version: w.Status.Version, At: audit.At, Audit: &audit})
	w.IntendExtras()
	return a.save(ctx)
}

// finishExtras removes the fields that others added, which an apply leaves, and records what is there.
func (s *session) finishExtras(ctx context.Context, w *work) error {
	if len(w.Wanted.Extras) == 0 {
		return nil
	}
	err := mend.Repair(ctx, s.cluster.Client, w.Release.Impl, w.Namespace, func() ([]inspect.Drift, error) {
		drift, err := w.ExtrasDrift(ctx)
		return onlyOwn(w.Release, drift), err
	})
	if err != nil {
		return err
	}
	for _, object := range w.Wanted.Extras {
		w.Entry.Extras[inspect.ExtraKey(object.Ref)] = s.cluster.Record.Fingerprint(object.Digest)
	}
	return s.save(ctx)
}
