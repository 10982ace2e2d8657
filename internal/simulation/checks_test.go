package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"fleet/internal/plan"
	"fleet/internal/record"
)

// The promises. The checks go by what the fake clusters hold, and ask the planner nothing.
const (
	oneCluster   = "a bad edit is live on at most one cluster"
	noWrite      = "nothing is written to a cluster that is in sync, held or another's, nor without the Lease"
	truePreview  = "a preview names exactly what the next run does"
	trueExit     = "exit 0, and each result, is true"
	converges    = "once the faults stop and the file is good, the fleet converges"
	inProportion = "the changes in flight are in proportion to those that have passed"
	inOrder      = "a wave starts only when those before it have a cluster that passed"
	halts        = "losing a cluster after writing to it halts the rollout"
	noVerdict    = "a good change is never rejected"
	triedFirst   = "what fails its trial never replaces a release that works"
	needsFirst   = "nothing new is written to an add-on before what it needs is in sync"
	prunesLeft   = "a prune deletes only what has left the file"
	noDelay      = "a cluster that hangs delays no repair"
)

type violation struct{ promise, detail string }

// checker is the world's witness.
type checker struct {
	*play
	broken *violation
	runs   map[*Process]*watchedRun
	visits map[*session]*watchedVisit
	// had lists, for each bad value, the clusters on which it has been live.
	had map[string][]string
	// excused are the bad values that may reach more clusters, and forgotten the clusters whose alerts were lost with the state.
	excused, forgotten map[string]bool
	// verified has each release and set of objects that a cluster has ever had verified.
	verified map[string]bool
}

type watchedRun struct {
	*process
	// saw has, by cluster, the bad values that it had had when the run read it, and spared the clusters that then needed no write.
	saw    map[string][]string
	spared map[string]bool
	// unwarned are the clusters whose alerts were lost when the run asked for them.
	unwarned map[string]bool
	// changed has each "cluster add-on" that got something new from the file.
	changed map[string]bool
	// passed has the clusters on which a revision of the run's has passed its probes.
	passed map[string]bool
	flying int
	lostAt time.Time
	// visits counts those that have begun and not ended, and quietSince is when one last ended.
	visits            int
	quietSince        time.Time
	toRepair, visited bool
}

type watchedVisit struct {
	began time.Time
	// spared are the add-ons that were in sync, held or another's under the Lease.
	spared   map[string]bool
	changing bool
	rejected map[string]*record.Rejection
	// objects are those that each add-on had when the visit began.
	objects map[string]values
}

func newChecker(p *play) *checker {
	return &checker{
		play: p, runs: map[*Process]*watchedRun{}, visits: map[*session]*watchedVisit{},
		had: map[string][]string{}, excused: map[string]bool{}, forgotten: map[string]bool{}, verified: map[string]bool{},
	}
}

func (k *checker) fail(promise, format string, args ...any) {
	if k.broken == nil {
		k.broken = &violation{promise, fmt.Sprintf(format, args...)}
	}
}

func (k *checker) begin(p *process) {
	k.runs[p.Process] = &watchedRun{process: p, saw: map[string][]string{}, spared: map[string]bool{}, unwarned: map[string]bool{}, changed: map[string]bool{}, passed: map[string]bool{}}
}

func (c *Cluster) entry(key string) record.Entry {
	if c.record == nil {
		return record.Entry{}
	}
	return c.record.Addons[key]
}

// current is the record's note on Helm's latest revision, or nil.
func (c *Cluster) current(key string) *record.Revision {
	return c.entry(key).Newest(func(r record.Revision) bool { return r.Status.Revision == c.addons[key].latest().Number })
}

// matches tells whether the cluster runs what the file says.
func (c *Cluster) matches(file File, key string) bool {
	a := c.addons[key]
	release, objects := file.wanted(c, key)
	for name, value := range objects {
		if a.objects[name] != value {
			return false
		}
	}
	return a.latest().Status == "deployed" && maps.Equal(a.live, release) && !a.drifted
}

func (k *checker) inSync(c *Cluster, file File, key string) bool {
	entry, stack := c.entry(key), k.stacks[c.Name]
	_, objects := file.wanted(c, key)
	last := c.current(key)
	for name, value := range objects {
		if !stack.Objects[plan.StackObject{Addon: key, Key: name}] || entry.Objects[name] != value {
			return false
		}
	}
	return c.matches(file, key) && last != nil && last.UID == c.addons[key].latest().UID && last.Probed && last.Verified && len(entry.Restore) == 0 &&
		!stack.Interrupted && stack.Agrees(key, c.addons[key].status(key)) && k.alerts[c.Name][key].Equal(
		entry.Without(func(r record.Revision) bool { return last.Before(r) }).Alert())
}

func (k *checker) allInSync() bool {
	return !slices.ContainsFunc(k.Clusters, func(c *Cluster) bool {
		return !k.place(c.Name).paused && slices.ContainsFunc(k.fleet.addons, func(key string) bool { return !k.inSync(c, k.file, key) })
	})
}

// offLimits tells whether a run must leave an add-on alone.
func (k *checker) offLimits(p *Process, c *Cluster, key string) bool {
	held := slices.ContainsFunc(c.holds, func(h record.Hold) bool { return h.Addon == "" || h.Addon == key })
	foreign := len(c.addons[key].helm) > 0 && !slices.ContainsFunc(c.addons[key].helm, func(r revision) bool {
		return r.Own || c.entry(key).Newest(func(noted record.Revision) bool { return noted.UID == r.UID }) != nil
	})
	switch {
	case k.place(c.Name).paused || !slices.Contains(p.Addons, key) || foreign && p.Goal != plan.ToAdopt:
		return true
	case p.Goal == plan.ToRollBack:
		return false
	}
	return held || p.Goal != plan.ToDestroy && p.Goal != plan.ToPrune && k.inSync(c, p.File, key)
}

func (k *checker) looked(p *Process, c *Cluster) {
	r := k.runs[p]
	r.spared[c.Name] = p.Goal != plan.ToDestroy && !slices.ContainsFunc(k.fleet.addons, func(key string) bool { return !k.offLimits(p, c, key) })
	for value, clusters := range k.had {
		if slices.Contains(clusters, c.Name) {
			r.saw[c.Name] = append(r.saw[c.Name], value)
		}
	}
	for _, key := range p.Addons {
		r.toRepair = r.toRepair || p.Goal == plan.ToConverge && c.addons[key].drifted && !k.offLimits(p, c, key) && c.addons[key].latest().Own &&
			c.addons[key].latest().Status == "deployed" && !c.entry(key).Destroyed
	}
}

func (k *checker) readAlerts(p *Process) { maps.Copy(k.runs[p].unwarned, k.forgotten) }

func (k *checker) savedAlerts(c *Cluster) { delete(k.forgotten, c.Name) }

// lostState takes with it the alerts, and the key by which one secret is known to be the same as another.
func (k *checker) lostState() {
	for _, c := range k.Clusters {
		k.forgotten[c.Name] = true
	}
	for _, r := range k.runs {
		maps.Copy(r.unwarned, k.forgotten)
	}
	for _, value := range []string{Crash, Caught, Late, Refused, Cutoff} {
		k.excused["dns token "+value], k.excused["dns token "+value+"2"] = true, true
	}
}

func (k *checker) locking(p *Process, c *Cluster) {
	r := k.runs[p]
	if r.spared[c.Name] || r.name == "preview" {
		k.fail(noWrite, "%s took the Lease of %s", p.ID, c.Name)
	}
	if late := time.Since(r.started); !r.visited && r.toRepair && late > 15*time.Second {
		k.fail(noDelay, "%s began to write after %s", p.ID, late)
	}
	r.visited, r.visits = true, r.visits+1
}

func (k *checker) observed(s *session) {
	v := &watchedVisit{began: time.Now(), spared: map[string]bool{}, rejected: map[string]*record.Rejection{}, objects: map[string]values{}}
	for _, key := range k.fleet.addons {
		v.spared[key], v.rejected[key] = k.offLimits(s.Process, s.Cluster, key), s.entry(key).Rejected
		v.objects[key] = maps.Clone(s.addons[key].objects)
	}
	k.visits[s] = v
}

func (k *checker) wrote(s *session, key, what string) {
	r, v := k.runs[s.Process], k.visits[s]
	if s.lease != s || v.spared[key] {
		k.fail(noWrite, "%s wrote to %s of %s: %s", s.ID, key, s.Name, what)
	}
	switch {
	case key == "":
		k.checkRecord(s, v)
		k.excuseRetry(r, s)
	case what == "change":
		r.changed[s.Name+" "+key] = true
		if alert := k.alerts[s.Name][key]; !v.changing && alert.Stage == record.Writing && !alert.At.Before(v.began) {
			k.checkStart(r, s, v)
		}
		if key == BuiltIn[0] && s.addons[key].live.has(Caught) && s.entry(key).LastVerified() != nil {
			k.fail(triedFirst, "%s wrote %s to %s", s.ID, s.addons[key].live, s.Name)
		}
		k.checkSpread(r, s.Cluster, key)
		k.checkNeeds(s, key)
	case what == "prune":
		_, wanted := s.File.wanted(s.Cluster, key)
		for name := range v.objects[key] {
			if wanted[name] != "" && s.addons[key].objects[name] == "" {
				k.fail(prunesLeft, "%s deleted %s of %s on %s", s.ID, name, key, s.Name)
			}
		}
	}
}

// excuseRetry is for a run with --retry that has noted its intent. If it dies, the next run finishes what the user asked for.
func (k *checker) excuseRetry(r *watchedRun, s *session) {
	for _, key := range s.Addons {
		if last := s.entry(key).Last(); r.retry && last != nil && last.Run == s.ID {
			release, objects := s.File.wanted(s.Cluster, key)
			maps.Copy(release, objects)
			for name, value := range release {
				k.excused[key+" "+name+" "+value] = true
			}
		}
	}
}

// checkNeeds lets through what was verified before: putting that back waits for nothing.
func (k *checker) checkNeeds(s *session, key string) {
	if release, _ := s.File.wanted(s.Cluster, key); s.Goal != plan.ToConverge || k.verified[s.Name+key+release.String()] {
		return
	}
	for _, needed := range needs[key] {
		a := s.addons[needed]
		if release, _ := s.File.wanted(s.Cluster, needed); !maps.Equal(a.live, release) || a.live.has(Crash) {
			k.fail(needsFirst, "%s changed %s on %s, where %s has %s", s.ID, key, s.Name, needed, a.live)
		}
	}
}

// checkRecord notes what is verified, and sees that only a bad revision is rejected.
func (k *checker) checkRecord(s *session, v *watchedVisit) {
	for _, key := range k.fleet.addons {
		a, entry := s.addons[key], s.entry(key)
		if last := entry.Last(); last != nil && last.Verified {
			k.verified[s.Name+key+last.Fingerprint] = true
		}
		fresh := entry.Rejected != nil && (v.rejected[key] == nil || !entry.Rejected.At.Equal(v.rejected[key].At))
		wanted, _ := s.File.wanted(s.Cluster, key)
		if fresh && s.Goal != plan.ToRollBack && !wanted.has(Caught) && !slices.ContainsFunc(slices.AppendSeq(slices.Collect(maps.Values(a.live)), maps.Values(a.objects)), isBad) {
			k.fail(noVerdict, "%s rejected %s on %s: %s", s.ID, key, s.Name, entry.Rejected.Reason)
		}
		v.rejected[key] = entry.Rejected
	}
}

// checkStart holds a cluster's first write of something new to the rules of a rollout.
func (k *checker) checkStart(r *watchedRun, s *session, v *watchedVisit) {
	v.changing, r.flying = true, r.flying+1
	if limit := min(max(1, 4*len(r.passed)), r.writers()); r.flying > limit {
		k.fail(inProportion, "%s has %d in flight with %d passed", s.ID, r.flying, len(r.passed))
	}
	inEnv := 0
	for other, visit := range k.visits {
		if visit.changing && other.Env == s.Env && other.diedAt.IsZero() && other.endedAt.IsZero() {
			inEnv++
		}
	}
	if inEnv > k.fleet.maxInFlight && len(r.unwarned) == 0 {
		k.fail(inProportion, "%s has %d in flight", s.Env, inEnv)
	}
	if !r.lostAt.IsZero() && v.began.After(r.lostAt) {
		k.fail(halts, "%s went on to %s", s.ID, s.Name)
	}

	// A cluster that had these edits before, in a run that didn't get to the end, takes up where that left off.
	resumes := slices.ContainsFunc(k.fleet.addons, func(key string) bool { return len(k.alerts[s.Name][key].Tried) > 0 })
	own, ahead := k.place(s.Name).wave, map[string]bool{}
	for _, c := range r.selected {
		group := c.wave.Name
		if c.wave.Env != own.Env {
			group = c.wave.Env
		}
		if c.wave.Env == own.Env && c.wave.Index < own.Index || k.fleet.after && own.Env == "prod" && c.wave.Env == "staging" {
			ahead[group] = ahead[group] || !slices.ContainsFunc(s.Addons, func(key string) bool {
				release, _ := s.File.wanted(k.cluster(c.name), key)
				return !k.verified[c.name+key+release.String()]
			})
		}
	}
	for group, passed := range ahead {
		if !passed && !resumes && s.Goal == plan.ToConverge && len(r.unwarned) == 0 {
			k.fail(inOrder, "%s changed %s, and nothing in %s has passed", s.ID, s.Name, group)
		}
	}
}

// checkSpread sees how far each bad value on a cluster has got.
func (k *checker) checkSpread(r *watchedRun, c *Cluster, key string) {
	for _, live := range []values{c.addons[key].live, c.addons[key].objects} {
		for name, value := range live {
			bad := key + " " + name + " " + value
			if !isBad(value) || slices.Contains(k.had[bad], c.Name) {
				continue
			}
			warned := func(other string) bool { return !r.unwarned[other] || slices.Contains(r.saw[other], bad) }
			if r.retry || k.fleet.maxFailures > 0 || len(k.had[bad]) > 0 && !slices.ContainsFunc(k.had[bad], warned) {
				k.excused[bad] = true
			}
			if k.had[bad] = append(k.had[bad], c.Name); len(k.had[bad]) > 1 && !k.excused[bad] {
				k.fail(oneCluster, "%q has been live on %s", bad, strings.Join(k.had[bad], " and "))
			}
		}
	}
}

func (k *checker) unlocked(s *session) {
	r, v := k.runs[s.Process], k.visits[s]
	unprobed := slices.ContainsFunc(s.Addons, func(key string) bool { return s.entry(key).Alert().Stage == record.Unverified })
	for _, key := range s.Addons {
		if last := s.entry(key).Last(); !unprobed && last != nil && last.Run == s.ID && last.Probed && !last.IsRollback() {
			r.passed[s.Name] = true
		}
	}
	// The rollout hears of a loss a moment later, and may start a cluster meanwhile because another visit has ended.
	grace := time.Second
	if r.visits--; r.visits == 0 && time.Since(r.quietSince) > grace {
		grace = 0
	}
	r.quietSince = time.Now()
	if delete(k.visits, s); v == nil || !v.changing {
		return
	}
	if r.flying--; unprobed && s.offline && r.lostAt.IsZero() {
		r.lostAt = time.Now().Add(grace)
	}
}

// checkResult holds a run that had the fleet to itself to what it reported.
func (k *checker) checkResult(p *process) {
	if p.err != nil || !p.diedAt.IsZero() || p.name == "preview" || p.command.fault == LostState {
		return
	}
	for _, reported := range p.result.Clusters {
		c := k.cluster(reported.Name)
		for _, key := range p.Addons {
			a, audit := c.addons[key], reported.Audits[key]
			release, _ := p.File.wanted(c, key)
			rejected := c.entry(key).Rejected
			switch {
			case reported.Result == plan.ResultRolledBack && audit.Action != "" && c.entry(key).Last().IsRollback() &&
				!slices.ContainsFunc(c.entry(key).Revisions, func(r record.Revision) bool { return r.Sub == 0 && !r.Probed && r.Fingerprint == a.live.String() }) &&
				k.fleet.installed && !a.live.has(Late) && (a.live.has(Crash) || a.live.has(Refused) || k.wroteBadObject(p, c, key)):
				k.fail(trueExit, "%s says that %s is rolled back, and it has %s %s", p.ID, c.Name, a.live, a.objects)
			case p.result.Failed() || p.Goal != plan.ToConverge || reported.Plan == nil:
			case rejected != nil && rejected.Objects == "" && rejected.Fingerprint == release.String() && !p.retry && c.entry(key).LastVerified() != nil:
				k.fail(trueExit, "%s exited 0, and %s has a rejected change", p.ID, c.Name)
			case reported.Result == plan.ResultSkipped || reported.Plan.Addon(key).Skipped+reported.Plan.Addon(key).HeldBack != "":
			case !c.matches(p.File, key) || !k.stacks[c.Name].Agrees(key, a.status(key)) || !c.current(key).Probed:
				k.fail(trueExit, "%s exited 0, and %s of %s has %s %s", p.ID, key, c.Name, a.live, a.objects)
			case a.live.has(Crash) || k.wroteBadObject(p, c, key):
				k.fail(trueExit, "%s exited 0, and %s of %s is broken", p.ID, key, c.Name)
			}
		}
	}
}

// wroteBadObject tells whether a run has left one of the file's bad objects on a cluster.
func (k *checker) wroteBadObject(p *process, c *Cluster, key string) bool {
	_, objects := p.File.wanted(c, key)
	return k.runs[p.Process].changed[c.Name+" "+key] && slices.ContainsFunc(slices.Collect(maps.Keys(objects)), func(name string) bool {
		return isBad(objects[name]) && c.addons[key].objects[name] == objects[name]
	})
}

// comparePreview requires a run to change nothing that its preview didn't name, and all of that unless a change fails.
func (k *checker) comparePreview(preview, next *process) {
	named := map[string]bool{}
	for _, c := range preview.result.Clusters {
		if c.Plan == nil {
			continue
		}
		partly := c.Result == plan.ResultBlocked && c.Reason == c.Plan.Reason // only some of its add-ons may be blocked
		for _, step := range c.Plan.Steps(partly || c.Result == plan.ResultPending && c.Reason == "") {
			if step.Revision != nil && step.Action != plan.Rollback {
				named[c.Name+" "+step.Addon] = true
			}
		}
	}
	made := map[string]bool{}
	troubled := false
	for _, c := range next.result.Clusters {
		troubled = troubled || c.Result == plan.ResultFailed || c.Result == plan.ResultRolledBack
		for _, key := range k.fleet.addons {
			if k.cluster(c.Name).entry(key).Newest(func(r record.Revision) bool { return r.Run == next.ID && !r.IsRollback() }) != nil {
				made[c.Name+" "+key] = true
			}
		}
	}
	unnamed := slices.ContainsFunc(slices.Collect(maps.Keys(made)), func(change string) bool { return !named[change] })
	if !troubled && (unnamed || len(made) != len(named) || preview.result.Failed() != next.result.Failed()) {
		k.fail(truePreview, "it named %v and failed=%t; the run made %v and failed=%t",
			slices.Sorted(maps.Keys(named)), preview.result.Failed(), slices.Sorted(maps.Keys(made)), next.result.Failed())
	}
}
