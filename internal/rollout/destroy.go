package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"fleet/internal/check"
	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/plan"
)

// Loss is a finding that stops Destroy, and the flag by which the user accepts it.
type Loss struct {
	Flag     string
	Accepted bool
}

// Losses are keyed by the finding's name.
type Losses map[string]*Loss

// allow names the findings that the user has accepted.
func (l Losses) allow() (names []string) {
	for name, loss := range l {
		if loss.Accepted {
			names = append(names, name)
		}
	}
	return names
}

// Destroy uninstalls this fleet's releases, disabled add-ons' too, and removes a stack that has none left.
func (r *Run) Destroy(ctx context.Context, accepted Losses) error {
	tasks := r.tasks(r.share())
	r.phase("reading", tasks, r.readers(), func(t *task) error {
		cluster, err := r.lookToWrite(ctx, t)
		if err != nil {
			return err
		}
		t.needs = kube.NewNeeds()
		doomed, err := planDestroy(ctx, t, cluster, accepted)
		if err == nil && (len(doomed) > 0 || r.halfDestroyed(cluster)) {
			t.upkeep, t.row.Result = true, plan.ResultPending
		}
		return err
	})
	if err := r.confirmed(tasks); err != nil {
		return err
	}
	r.phase("destroying", those(tasks, (*task).hasWork), r.writers(), func(t *task) error {
		t.upkeep = false
		err := r.write(ctx, t, func(ctx context.Context, s *session) error {
			t.needs = kube.NewNeeds()
			doomed, err := planDestroy(ctx, t, s.cluster, accepted)
			if err != nil {
				return err
			}
			s.removeIfEmpty = true
			return s.destroy(ctx, doomed, accepted)
		})
		if err == nil {
			t.row.Result = plan.ResultChanged
		}
		return err
	})
	return nil
}

// halfDestroyed tells a stack that a destroy left behind when it was cut short, once its releases were gone.
func (r *Run) halfDestroyed(cluster *inspect.Cluster) bool {
	stack := cluster.Stack
	stale := func(release *inspect.Release) bool { return !stack.Agrees(release.Addon.Kind.Key, nil) }
	return stack.ClusterID != "" &&
		(len(r.Addons) == 0 || len(stack.Releases) == 0 || stack.Interrupted || slices.ContainsFunc(cluster.Releases, stale))
}

func planDestroy(ctx context.Context, t *task, cluster *inspect.Cluster, accepted Losses) (doomed []*inspect.Release, err error) {
	var obstacles []string
	for _, release := range cluster.Releases {
		key := release.Addon.Kind.Key
		row := &plan.Addon{Status: release.Status}
		if !release.Owned() && release.Status != nil {
			row.State, row.Skipped = plan.Unmanaged, "the release is not this fleet's"
			t.row.Addons[key] = row
		}
		if !release.Owned() && (release.Status != nil || len(release.Entry.Revisions) == 0) {
			continue
		}
		if hold := release.Hold(); hold != nil {
			return nil, skipped(plan.Unchecked, key+": "+describeHold(*hold))
		}
		if release.Applied == nil && release.Latest().Status.IsPending() {
			return nil, blocked(key + ": somebody else's operation is under way")
		}
		objects, err := release.OwnObjects(ctx)
		if err != nil {
			return nil, err
		}
		if row.Findings, err = check.Removal(ctx, cluster.Client, check.Release{Addon: release.Impl, Namespace: release.Namespace, Deployed: objects}); err != nil {
			return nil, err
		}
		for i, finding := range row.Findings {
			if loss := accepted[finding.Name]; loss != nil {
				row.Findings[i].Fix = "pass --" + loss.Flag + " if that is what you want"
			}
			if row.Findings[i].Waived = slices.Contains(accepted.allow(), finding.Name); row.Findings[i].Blocks() {
				obstacles = append(obstacles, fmt.Sprintf("%s: %s; %s", key, finding.Cause, row.Findings[i].Fix))
			}
		}
		for _, object := range objects {
			if !object.Kept() {
				row.Changes = append(row.Changes, plan.Change{Op: plan.Delete, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name})
			}
		}
		row.Action, t.row.Addons[key] = plan.Uninstall, row
		if err := needsRelease(ctx, t.needs, cluster, release, objects); err != nil {
			return nil, err
		}
		doomed = append(doomed, release)
	}
	if len(obstacles) > 0 {
		return nil, blocked(strings.Join(obstacles, "; "))
	}
	return doomed, nil
}

func (s *session) destroy(ctx context.Context, doomed []*inspect.Release, accepted Losses) error {
	if len(doomed) == 0 {
		return nil
	}
	for _, release := range doomed {
		s.step(release, "uninstalling")
		s.audit(release, plan.Uninstall)
		if release.Status != nil && release.Applied == nil {
			s.claim(release)
		}
		release.Entry.Destroyed = true
	}
	if err := s.save(ctx); err != nil {
		return err
	}
	for _, release := range slices.Backward(doomed) {
		if _, err := s.uninstall(ctx, release, accepted.allow()); err != nil {
			return err
		}
	}
	return nil
}

// uninstall has the engine remove a release, and forgets its revisions as Helm does. It says what was kept.
func (s *session) uninstall(ctx context.Context, release *inspect.Release, allow []string) (kept []string, err error) {
	op, err := release.Uninstalling(allow)
	if err != nil {
		return nil, err
	}
	gate, err := s.cluster.Client.OpenGate(ctx)
	if err != nil {
		return nil, err
	}
	defer gate.Close()
	if err := s.protect(ctx, gate, release, op); err != nil {
		return nil, err
	}
	if err := s.save(ctx); err != nil {
		return nil, err
	}
	update := Update{Truth: truthOf(s.task, s.cluster), Gate: gate.URL, Steps: []Step{{Addon: release.Addon.Kind.Key}}}
	err = s.logged(s.task, &update, func() error { return s.Engine.Destroy(ctx, update) })
	kept = s.reportKept(gate)
	if refreshErr := release.Refresh(ctx); refreshErr != nil {
		return kept, errors.Join(err, refreshErr)
	}
	if release.Status == nil {
		release.Entry.Revisions, release.Entry.Repairs, release.Entry.ServiceIPs = nil, nil, nil
	} else if err == nil {
		err = fmt.Errorf("the release %s is still there", release.Release)
	}
	return kept, errors.Join(err, s.save(ctx))
}
