package inspect

import (
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/diff"
	"fleet/internal/manifest"
	"fleet/internal/record"
)

// What the API server does to a wanted object, by defaults or by admission, is not drift. Fleet
// has no list of such changes. It learns them from the server, in the cheapest way that works:
//
//  1. From managedFields and the record's notes, with no request (recall).
//  2. From a dry run of the repair: a difference that survives it is the server's (ask).
//  3. From the answer to the repair itself, where a dry run is refused or never gives the same answer twice (Learn).

// admission is the part of the record that knows the server's changes to a set of objects.
type admission struct {
	*record.Admitted
	record record.Record
}

func (a admission) note(object manifest.Ref, edit diff.Edit) string {
	return a.record.Fingerprint(edit.Digest(object))
}

// excuse moves the edits that are the server's out of the drift.
func (d *Drift) excuse(isServers func(diff.Edit) bool) {
	var left []diff.Edit
	for _, edit := range d.Edits {
		if isServers(edit) {
			d.excused = append(d.excused, edit)
		} else {
			left = append(left, edit)
		}
	}
	d.Edits = left
}

// recall excuses what is known without asking. Up to settled, fleet wrote only what is wanted now.
func (d *Drift) recall(known admission, settled time.Time) {
	d.known = known
	d.excuse(func(e diff.Edit) bool {
		return e.Untouched(settled) || slices.Contains(known.Notes, known.note(d.Object.Ref, e))
	})
}

// repairedWithoutNotes tells whether the latest revision was repaired by a version of fleet that kept no
// notes. An added field that outlived that repair is a default, such as an adopted object has in kubeadm's name.
func (r *Release) repairedWithoutNotes() bool {
	applied := r.Current
	return r.Entry.Admitted.Settled.IsZero() && !r.Config.Drift.Warn &&
		applied != nil && !applied.Adopted && (applied.Probed || applied.Verified)
}

// inDoubt tells whether a dry run could say anything. It can't where somebody has plainly
// overwritten values, in an object that the server stores as it is sent.
func (d *Drift) inDoubt() bool {
	return len(d.Edits) > 0 && !d.pending &&
		(len(d.excused) > 0 || slices.ContainsFunc(d.Edits, func(e diff.Edit) bool { return !e.Overwritten() }))
}

// ask tries the repairs that are in doubt, all at once, and excuses what they wouldn't change.
// It leaves in known the notes that hold today, and no others.
func (r *Release) ask(ctx context.Context, known admission, all []Drift) error {
	learned := make([]bool, len(all))
	var asking sync.WaitGroup
	for i := range all {
		if drift := &all[i]; drift.inDoubt() {
			asking.Go(func() {
				learned[i] = drift.heed(r.try(ctx, drift.Object.Ref, drift.Live, drift.Edits))
			})
		}
	}
	asking.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	known.Learned = known.Learned || slices.Contains(learned, true)
	known.Notes = nil
	for _, drift := range all {
		for _, edit := range drift.excused {
			known.Notes = append(known.Notes, known.note(drift.Object.Ref, edit))
		}
	}
	if !slices.ContainsFunc(all, func(d Drift) bool { return len(d.Edits) > 0 || d.pending }) {
		known.Settled = time.Now().UTC()
	}
	return nil
}

// try returns what the server would store if the edits were made to a live object.
func (r *Release) try(ctx context.Context, ref manifest.Ref, live *unstructured.Unstructured, edits []diff.Edit) (*unstructured.Unstructured, error) {
	at, err := r.look.Client.Locate(ctx, ref, r.Namespace)
	if err != nil {
		return nil, err
	}
	return r.look.Client.TryPatchTo(ctx, at, live, diff.Apply(live.Object, edits))
}

// heed takes in a dry run's result, and tells whether it excused anything. A dry run that
// fails is no error, since the account may only be able to read: the differences stay drift.
func (d *Drift) heed(answer *unstructured.Unstructured, err error) (learned bool) {
	recalled := len(d.excused)
	d.resent = slices.Clone(d.excused)
	if err != nil {
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			d.excuse(diff.Edit.Leftover) // nearly always defaults, and no reason to try a write that would be refused
		}
		return false
	}
	survives := func(e diff.Edit) bool { return e.Survives(answer.Object) }
	d.excuse(survives)
	d.resent = append(slices.DeleteFunc(d.resent, survives), d.excused[recalled:]...)
	return len(d.excused) > recalled
}

// Repaired returns the live object as a repair should write it.
func (d Drift) Repaired() map[string]any {
	return diff.Apply(d.Live.Object, slices.Concat(d.resent, d.Edits))
}

// Learn notes the fields that a repair sent as they are wanted, and that the server stored otherwise.
func (d Drift) Learn(sent map[string]any, answer *unstructured.Unstructured) {
	for _, edit := range diff.Drift(d.Wanted, answer, d.rules) {
		if edit.MadeIn(sent) {
			d.known.Notes = append(d.known.Notes, d.known.note(d.Object.Ref, edit))
		}
	}
}

// withoutDefaults drops from an adoption's edits the removals that the server would undo. The object
// was made of a live one, so it holds every default. Where there can be no dry run, they all show.
func (r *Release) withoutDefaults(ctx context.Context, found *manifest.Object, edits []diff.Edit) []diff.Edit {
	content, err := diff.Canonical(found)
	if err != nil || !slices.ContainsFunc(edits, func(e diff.Edit) bool { return e.To == nil }) {
		return edits
	}
	answer, err := r.try(ctx, found.Ref, &unstructured.Unstructured{Object: content}, edits)
	if err != nil {
		return edits
	}
	return slices.DeleteFunc(slices.Clone(edits), func(e diff.Edit) bool { return e.To == nil && e.Survives(answer.Object) })
}
