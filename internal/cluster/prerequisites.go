package cluster

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/diff"
	"fleet/internal/inspect"
	"fleet/internal/manifest"
)

// clearTheWay makes what Helm would leave out, or make wrongly.
func (s *session) clearTheWay(ctx context.Context, r *inspect.Release, u *update) error {
	if err := s.makeNamespace(ctx, r); err != nil {
		return err
	}
	wrote, err := s.writeFolder(ctx, r)
	if wrote || len(r.Needs) > 0 {
		u.proxy.Rediscover()
	}
	if err != nil {
		return err
	}
	if err := s.writeEarly(ctx, r, r.Spec.Early(r.Target), false); err != nil {
		return err
	}
	return restoreServices(ctx, s.client, r, r.Target.Objects)
}

// makeNamespace makes the release's. Helm needs it for its record, and then takes it from a chart only if it has Helm's marks.
func (s *session) makeNamespace(ctx context.Context, r *inspect.Release) error {
	own := r.Target.Objects.Counterpart(manifest.Ref{APIVersion: "v1", Kind: "Namespace", Name: r.Namespace}, "")
	if own == nil {
		if !r.Config.Helm.CreatesNamespace() {
			return nil
		}
		if r.Spec.Beside.Find("Namespace", r.Namespace) != nil {
			return nil // it is an early object
		}
		return s.client.EnsureNamespace(ctx, r.Namespace)
	}
	content, err := diff.Canonical(own)
	if err != nil {
		return err
	}
	at, err := s.client.Locate(ctx, own.Ref, "")
	if err != nil {
		return err
	}
	namespace := (&unstructured.Unstructured{Object: content}).DeepCopy()
	r.Mark(namespace)
	if _, err := create(ctx, s.client, at, namespace.Object); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating %s: %w", own, err)
	}
	return nil
}

// writeFolder brings the objects of the chart's crds/ up to date, and waits until their kinds are served.
func (s *session) writeFolder(ctx context.Context, r *inspect.Release) (wrote bool, err error) {
	changes, _, err := r.FolderChanges(ctx)
	if err != nil || len(changes) == 0 {
		return false, err
	}
	s.Say(s.config.Name, r.Key()+": writing its CRDs")
	var group errgroup.Group
	group.SetLimit(4)
	for _, change := range changes {
		group.Go(func() error {
			if err := s.writeCRD(ctx, r, change); err != nil {
				return fmt.Errorf("writing %s: %w", change.Object, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return true, err
	}
	return true, s.awaitKinds(ctx, r, changes)
}

func (s *session) writeCRD(ctx context.Context, r *inspect.Release, change inspect.Drift) error {
	at, err := s.client.Locate(ctx, change.Object.Ref, r.Namespace)
	switch {
	case err != nil:
	case change.Live == nil:
		_, err = create(ctx, s.client, at, change.Wanted)
	case !r.OwnsInFolder(change.Object, change.Live):
		err = &inspect.InTheWayError{Objects: []string{change.Object.String()}}
	default:
		_, err = s.client.PatchTo(ctx, at, change.Live, change.Repaired())
	}
	return err
}

// awaitKinds follows writes, of which some may have been to CRDs.
func (s *session) awaitKinds(ctx context.Context, r *inspect.Release, written []inspect.Drift) error {
	var crds manifest.Set
	for _, drift := range written {
		crds = append(crds, drift.Object)
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout(r))
	defer cancel()
	return s.client.AwaitAPIs(ctx, crds.APIs())
}
