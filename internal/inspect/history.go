package inspect

import (
	"cmp"
	"slices"

	"fleet/internal/plan"
	"fleet/internal/record"
)

// History lists the release's revisions and repairs, oldest first, with who made them.
func (r *Release) History() (history []record.Event, err error) {
	statuses := map[int]plan.HelmRevision{}
	for _, revision := range r.Helm {
		statuses[revision.Number] = revision
		noted := r.Entry.Newest(func(noted record.Revision) bool { return noted.Status.Revision == revision.Number && noted.Sub == 0 })
		if revision.Own && noted != nil && !noted.Adopted {
			continue
		}
		stored, err := r.storedAt(revision.Number)
		if err != nil {
			return nil, err
		}
		history = append(history, record.Event{Revision: revision.Number, Status: revision.Status, Version: stored.Chart.Metadata.Version, At: revision.Created.UTC()})
	}
	for _, noted := range r.Entry.Revisions {
		event := record.Event{Revision: noted.Status.Revision, Sub: noted.Sub, Version: noted.Status.Version, At: noted.Audit.At, Run: noted.Run, Audit: &noted.Audit}
		revision, kept := statuses[event.Revision]
		switch {
		case noted.Adopted || r.Status == nil || kept && !revision.Own:
			continue
		case noted.Sub > 0:
			event.Status = "configured"
		case kept:
			event.Status = revision.Status
		default:
			event.Status = "pruned"
		}
		history = append(history, event)
	}
	history = append(history, r.Entry.Repairs...)
	slices.SortStableFunc(history, func(a, b record.Event) int { return cmp.Or(a.Revision-b.Revision, a.Sub-b.Sub) })
	return history, nil
}
