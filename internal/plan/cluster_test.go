package plan

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"fleet/internal/record"
)

var noon = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

// scene is one add-on on one cluster. It starts in sync, at revision 1 with the image "good".
type scene struct {
	Found
	seen Observation
	wish Wish
}

func revisionOf(number int, image string) record.Revision {
	return record.Revision{
		Status:      record.ReleaseStatus{Name: "dns", Namespace: "dns", Version: "1", Revision: number},
		Fingerprint: image, Change: image, Settings: record.Edits{record.NewEdit("dns", "image", image)},
	}
}

func newScene() *scene {
	s := &scene{Found: Found{Addon: "dns", Owned: true, Wanted: &Wanted{VersionChosen: true, Effect: "dns (other)=1"}}}
	s.want("good")
	s.write("good", deployed)
	s.pass(true)
	s.updateState()
	return s
}

func (s *scene) want(image string) { s.Wanted.Revision = revisionOf(0, image) }

func (s *scene) store(status string, own bool) {
	s.Helm = append(s.Helm, HelmRevision{Number: len(s.Helm) + 1, Status: status, Own: own})
	s.Status = &record.ReleaseStatus{Name: "dns", Namespace: "dns", Version: "1", Revision: len(s.Helm), Status: status}
}

// write has fleet make a revision.
func (s *scene) write(image, status string) {
	s.store(status, true)
	next := revisionOf(len(s.Helm), image)
	next.Edits, next.Run = next.Settings, "run of "+image
	s.Entry = s.Entry.Intend(next)
	s.Entry = AsStored(s.Found, noon.Add(time.Duration(len(s.Helm)-10)*time.Minute))
}

// configure has fleet change an object.
func (s *scene) configure(fingerprint string) {
	next := *s.Entry.Last()
	next.Sub, next.Objects, next.Probed, next.Verified, next.Run = next.Sub+1, fingerprint, false, false, "run of "+fingerprint
	next.Edits, next.Deployed = record.Edits{record.NewEdit("dns", "issuer", fingerprint)}, noon
	next.Undo = &record.Undo{Copy: fingerprint, Objects: map[string]string{"issuer": s.Entry.Objects["issuer"]}}
	s.Entry = s.Entry.Intend(next).Wrote(map[string]string{"issuer": fingerprint})
	s.wantObject(fingerprint)
	s.seen.Stack.Objects = map[StackObject]bool{{"dns", "issuer"}: true}
}

func (s *scene) wantObject(fingerprint string) {
	s.Wanted.Objects, s.Wanted.Revision.Objects = map[string]string{"issuer": fingerprint}, fingerprint
}

func (s *scene) pass(verified bool) { s.Entry = s.Entry.Pass(*s.Entry.Last(), verified) }
func (s *scene) reject()            { s.Entry = s.Entry.Reject(*s.Entry.Last(), "it crashes", noon) }

func (s *scene) rollBack() {
	s.Entry = s.Entry.Abandon(s.Entry.Revisions[0])
	s.write("good", deployed)
	back := *s.Entry.Last()
	back.Audit.Action, back.Edits = Rollback, nil
	s.Entry = s.Entry.With(back)
	s.pass(true)
	s.updateState()
}

func (s *scene) updateState() {
	releases := map[string]record.ReleaseStatus{"dns": *s.Status}
	s.seen.Stack.ClusterID, s.seen.Stack.Outputs, s.seen.Stack.Releases = "id", releases, releases
	s.seen.Stack.Alerts = record.Alerts{"dns": s.Entry.Alert()}
}

func (s *scene) drift() {
	s.Drift = []Change{{Op: Update}}
	s.DriftBeyondChange = s.Drift
}

func (s *scene) plan() Cluster {
	s.seen.Record, s.seen.Addons = record.New("f", "c").With("dns", s.Entry), []Found{s.Found}
	return ForCluster(s.seen, s.wish, noon)
}

// words lists the steps, with a * on those that wait for the cluster's turn.
func words(c Cluster) string {
	var all []string
	for _, step := range c.Steps(true) {
		word := string(step.Action)
		if step.To != nil {
			word += " to " + step.To.Label()
		}
		all = append(all, word+map[bool]string{true: "*"}[step.Waits])
	}
	return strings.Join(all, ", ")
}

type closed struct{}

func (closed) Open(time.Time) bool { return false }
func (closed) String() string      { return "Sundays" }

func TestConvergence(t *testing.T) {
	rejected := func(s *scene) { s.want("bad"); s.write("bad", deployed); s.reject(); s.rollBack() }
	for name, row := range map[string]struct {
		given  func(*scene)
		state  State
		steps  string
		result Result
		reason string
	}{
		"in sync":        {func(*scene) {}, InSync, "", ResultUnchanged, ""},
		"a new value":    {func(s *scene) { s.want("new") }, Outdated, "upgrade*, verify*", ResultPending, ""},
		"a new object":   {func(s *scene) { s.wantObject("one") }, Outdated, "configure*, verify*", ResultPending, ""},
		"both":           {func(s *scene) { s.want("new"); s.wantObject("one") }, Outdated, "upgrade*, configure*, verify*", ResultPending, ""},
		"nothing there":  {func(s *scene) { s.Found = Found{Addon: "dns", Wanted: s.Wanted}; s.seen = Observation{} }, Absent, "install*, verify*", ResultPending, ""},
		"drift":          {(*scene).drift, Drifted, "repair, verify", ResultPending, ""},
		"drift, to warn": {func(s *scene) { s.drift(); s.Wanted.WarnOnly = true }, Drifted, "", ResultSkipped, "drift.mode"},
		"drift while a change waits": {
			func(s *scene) { s.drift(); s.want("new") }, Outdated, "repair, verify, upgrade*, verify*", ResultPending, "",
		},
		"drift, and the change has its turn": {
			func(s *scene) { s.drift(); s.want("new"); s.wish.Turn = true }, Outdated, "repair, upgrade*, verify*", ResultPending, "",
		},
		"a change that can be tried": {func(s *scene) { s.want("new"); s.Triable = true }, Outdated, "try*, upgrade*, verify*", ResultPending, ""},
		"an adoption is tried before it takes anything over": {
			func(s *scene) {
				s.Owned, s.Entry, s.Helm[0].Own, s.wish.Goal, s.Triable = false, record.Entry{}, false, ToAdopt, true
			},
			Unmanaged, "try*, adopt*, upgrade*, verify*", ResultPending, "",
		},
		"its trial failed": {
			func(s *scene) { s.want("bad"); s.Entry = s.Entry.Reject(revisionOf(2, "bad"), "no answer", noon) }, Outdated, "", ResultBlocked, "no answer",
		},
		"its trial failed for what is now waived": {
			func(s *scene) {
				s.want("bad")
				s.Entry, s.Wanted.Allow = s.Entry.Reject(revisionOf(2, "bad"), "no answer", noon, "lost"), []string{"lost"}
			}, Outdated, "upgrade*, verify*", ResultPending, "",
		},
		"and for more than that": {
			func(s *scene) {
				s.want("bad")
				s.Entry, s.Wanted.Allow = s.Entry.Reject(revisionOf(2, "bad"), "no answer", noon, "lost", "loop"), []string{"lost"}
			}, Outdated, "", ResultBlocked, "no answer",
		},
		"going back to what has passed takes no trial": {
			func(s *scene) { s.store(deployed, false); s.Triable = true }, Outdated, "upgrade, verify", ResultPending, "",
		},
		"an upgrade by hand is undone at once": {func(s *scene) { s.store(deployed, false) }, Outdated, "upgrade, verify", ResultPending, ""},
		"somebody's upgrade is under way":      {func(s *scene) { s.store("pending-upgrade", false) }, Busy, "", ResultBlocked, "kubectl"},
		"somebody's release": {
			func(s *scene) { s.Owned, s.Entry, s.Helm[0].Own = false, record.Entry{}, false }, Unmanaged, "", ResultBlocked, "fleet adopt",
		},
		"somebody's release, to adopt": {
			func(s *scene) { s.Owned, s.Entry, s.Helm[0].Own, s.wish.Goal = false, record.Entry{}, false, ToAdopt },
			Unmanaged, "adopt*, upgrade*, verify*", ResultPending, "",
		},
		"nor does it probe again what has failed": {
			func(s *scene) {
				s.Found = Found{Addon: "dns", Owned: true, Wanted: s.Wanted}
				s.write("bad", deployed)
				s.reject()
				s.updateState()
				s.wish.Goal = ToAdopt
			}, Outdated, "", ResultUnchanged, "",
		},
		"an adoption rolls nothing else out": {func(s *scene) { s.want("new"); s.wish.Goal = ToAdopt }, Outdated, "", ResultUnchanged, ""},
		"killed in an upgrade, with its turn": {
			func(s *scene) { s.want("new"); s.write("new", "pending-upgrade"); s.wish.Turn = true }, Stuck, "clear, upgrade*, verify*", ResultPending, "",
		},
		"killed in an upgrade, without": {
			func(s *scene) { s.want("new"); s.write("new", "pending-upgrade") }, Stuck, "clear, rollback to 1, verify, upgrade*, verify*", ResultPending, "",
		},
		"killed before the probes": {func(s *scene) { s.want("new"); s.write("new", deployed) }, Unverified, "verify", ResultPending, ""},
		"killed before the rollback": {
			func(s *scene) { s.want("bad"); s.write("bad", deployed); s.reject() }, Unverified, "rollback to 1, verify", ResultBlocked, "--retry",
		},
		"an object failed": {func(s *scene) { s.configure("bad"); s.reject() }, Unverified, "rollback to 1, verify", ResultBlocked, "--retry"},
		"soaking": {
			func(s *scene) {
				s.want("new")
				s.write("new", deployed)
				s.pass(false)
				s.updateState()
				s.wish.Soak = time.Hour
			},
			Unverified, "", ResultSkipped, "soaking until 2027-01-04T12:52:00Z",
		},
		"soaked": {
			func(s *scene) { s.want("new"); s.write("new", deployed); s.pass(false); s.wish.Soak = time.Minute }, Unverified, "verify", ResultPending, "",
		},
		"rejected":                            {rejected, Outdated, "", ResultBlocked, "it crashes"},
		"rejected, and drifted":               {func(s *scene) { rejected(s); s.drift() }, Outdated, "repair, verify", ResultBlocked, "--retry"},
		"rejected, and held":                  {func(s *scene) { rejected(s); s.seen.Holds = []record.Hold{{}} }, Outdated, "", ResultBlocked, "rejected"},
		"rejected, and paused":                {func(s *scene) { rejected(s); s.wish.Paused = true }, Outdated, "", ResultBlocked, "rejected"},
		"rejected, to retry":                  {func(s *scene) { rejected(s); s.wish.Retry = true }, Outdated, "upgrade*, verify*", ResultPending, ""},
		"rejected, and taken out of the file": {func(s *scene) { rejected(s); s.want("good") }, InSync, "", ResultUnchanged, ""},
		"held":                                {func(s *scene) { s.drift(); s.seen.Holds = []record.Hold{{Reason: "mine"}} }, Drifted, "", ResultSkipped, "held: mine"},
		"paused":                              {func(s *scene) { s.want("new"); s.wish.Paused = true }, Outdated, "", ResultSkipped, "paused"},
		"outside the window": {
			func(s *scene) { s.drift(); s.wish.Scheduled, s.wish.Windows = true, closed{} }, Drifted, "", ResultSkipped, "Sundays",
		},
		"a finding blocks the change, and not the repair": {
			func(s *scene) { s.drift(); s.want("new"); s.Findings = []Finding{{Name: "loop", Severity: Block}} }, Outdated, "repair, verify", ResultBlocked, "loop",
		},
		"another release name": {func(s *scene) { s.Wanted.Revision.Status.Name = "other" }, InSync, "", ResultBlocked, "would delete it"},
		"a newer fleet's default version": {
			func(s *scene) { s.want("new"); s.Wanted.Revision.Status.Version, s.Wanted.VersionChosen = "2", false }, Outdated, "", ResultBlocked, "helmOptions.version",
		},
		"lost state": {func(s *scene) { s.seen.Stack = Stack{} }, Unrecorded, "record", ResultPending, ""},
		"a dead run's alert": {
			func(s *scene) { s.seen.Stack.Alerts = record.Alerts{"dns": {Stage: record.Writing}} }, Unrecorded, "record", ResultPending, "",
		},
		"another run came between the plan and the Lease": {
			func(s *scene) { s.want("new"); s.wish.Agreed = new(s.plan()); s.write("newer", deployed) }, Outdated, "", ResultBlocked, "under way",
		},
		"a saved plan for other values": {
			func(s *scene) {
				s.want("new")
				s.Wanted.Token, s.wish.Saved = Token{"a", "b"}, &Saved{Pending: true, Addons: map[string]SavedAddon{"dns": {Token: Token{"c", "b"}}}}
			}, Outdated, "", ResultBlocked, "chart or values",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			row.given(s)
			planned := s.plan()
			assert.Equal(t, []any{row.state, row.steps, row.result}, []any{planned.Addons[0].State, words(planned), planned.Result})
			assert.Contains(t, planned.Reason, row.reason)
		})
	}
}

func TestRollbackOnRequest(t *testing.T) {
	upgraded := func(s *scene, images ...string) {
		for _, image := range images {
			s.write(image, deployed)
			s.pass(true)
		}
	}
	for name, row := range map[string]struct {
		given         func(*scene)
		steps, reason string
	}{
		"a first install":    {func(*scene) {}, "", "no earlier"},
		"the last upgrade":   {func(s *scene) { upgraded(s, "two", "three") }, "hold, rollback to 2, verify", ""},
		"an upgrade by hand": {func(s *scene) { s.store(deployed, false) }, "hold, rollback to 1, verify", ""},
		"an issuer's change": {func(s *scene) { upgraded(s, "two"); s.configure("one"); s.pass(true) }, "hold, rollback to 2, verify", ""},
		"its second change":  {func(s *scene) { s.configure("one"); s.pass(true); s.configure("two"); s.pass(true) }, "hold, rollback to 1.1, verify", ""},
		"asked twice":        {func(s *scene) { upgraded(s, "two"); s.rollBack(); s.seen.Holds = []record.Hold{{}} }, "", ""},
		"killed before the state": {
			func(s *scene) { upgraded(s, "two"); s.rollBack(); s.seen = Observation{Holds: []record.Hold{{}}} }, "record", "",
		},
		"--to":                  {func(s *scene) { upgraded(s, "two", "three"); s.wish.To = "1" }, "hold, rollback to 1, verify", ""},
		"--to one that failed":  {func(s *scene) { s.write("bad", deployed); s.rollBack(); s.wish.To = "2" }, "", "fleet history"},
		"--run":                 {func(s *scene) { upgraded(s, "two"); s.wish.Run = "run of two" }, "hold, rollback to 1, verify", ""},
		"--run, overtaken":      {func(s *scene) { upgraded(s, "two", "three"); s.wish.Run = "run of two" }, "", "--to"},
		"--run, from elsewhere": {func(s *scene) { upgraded(s, "two"); s.wish.Run = "another" }, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			row.given(s)
			s.Wanted, s.wish.Goal = nil, ToRollBack
			planned := s.plan()
			assert.Equal(t, row.steps, words(planned))
			assert.Contains(t, planned.Reason, row.reason)
			assert.Equal(t, row.reason != "", planned.Result == ResultBlocked)
		})
	}
}

func TestDestroyTakesConsentForEachLoss(t *testing.T) {
	s := newScene()
	s.Findings, s.wish = []Finding{{Name: "removes-dns", Severity: Block}}, Wish{Goal: ToDestroy, Losses: map[string]Loss{"removes-dns": {Flag: "--remove-dns"}}}
	assert.Contains(t, s.plan().Reason, "pass --remove-dns")
	assert.Empty(t, words(s.plan()))
	s.wish.Losses["removes-dns"] = Loss{Accepted: true}
	assert.Equal(t, "uninstall", words(s.plan()))
	assert.True(t, s.plan().RemoveStack)
}

func TestARejectionGetsTheEditsThatItsRecordLacks(t *testing.T) {
	s := newScene()
	s.want("bad")
	s.Entry.Rejected = &record.Rejection{Fingerprint: "bad"}
	filled := WithEdits(s.Found)
	assert.Equal(t, record.Edits{"dns image=bad"}, filled.Entry.Alert().Edits)
	assert.True(t, filled.Unsaved)

	// The state's key is lost, so the same secret has another hash.
	s.Entry.Rejected = &record.Rejection{Fingerprint: "bad", Change: "bad", Edits: record.Edits{"dns token=*old"}}
	s.Wanted.Shared = map[record.Edit]record.Edit{"dns token=*own": "dns token=*new"}
	assert.Equal(t, record.Edits{"dns token=*new"}, WithEdits(s.Found).Entry.Alert().Edits)
}
