package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"fleet/internal/guard"
	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/plan"
)

// Losses are what the user accepts that Destroy takes with it.
type Losses struct{ DNS, Certificates bool }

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
			return s.destroy(ctx, doomed)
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
	flags := map[string]string{guard.RemovesDNS: "--remove-dns", guard.DeletesCertificates: "--delete-certificates"}
	waived := map[string]bool{guard.RemovesDNS: accepted.DNS, guard.DeletesCertificates: accepted.Certificates}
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
		objects, err := release.Manifest(nil)
		if err != nil {
			return nil, err
		}
		if row.Findings, err = guard.Removal(ctx, cluster.Client, key, release.Namespace, objects); err != nil {
			return nil, err
		}
		for i, finding := range row.Findings {
			row.Findings[i].Fix = "pass " + flags[finding.Name] + " if that is what you want"
			if row.Findings[i].Waived = waived[finding.Name]; row.Findings[i].Blocks() {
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

func (s *session) destroy(ctx context.Context, doomed []*inspect.Release) error {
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
	return s.uninstall(ctx, doomed)
}

// uninstall has the engine remove the releases, and forgets their revisions as Helm does.
func (s *session) uninstall(ctx context.Context, releases []*inspect.Release) error {
	gate, err := s.cluster.Client.OpenGate(ctx)
	if err != nil {
		return err
	}
	defer gate.Close()
	update := Update{Truth: truthOf(s.task, s.cluster), Gate: gate.URL}
	for _, release := range slices.Backward(releases) {
		update.Steps = append(update.Steps, Step{Addon: release.Addon.Kind.Key})
	}
	err = s.logged(s.task, &update, func() error { return s.Engine.Destroy(ctx, update) })
	for _, release := range releases {
		if refreshErr := release.Refresh(ctx); refreshErr != nil {
			return errors.Join(err, refreshErr)
		}
		if release.Status == nil {
			release.Entry.Revisions, release.Entry.Repairs, release.Entry.ServiceIPs = nil, nil, nil
		} else if err == nil {
			err = fmt.Errorf("the release %s is still there", release.Release)
		}
	}
	return errors.Join(err, s.save(ctx))
}
