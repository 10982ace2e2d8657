// Package lease keeps two runs of fleet from writing to one cluster at once.
package lease

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"fleet/internal/kube"
)

const (
	leaseName = "fleet"
	// leaseDuration is how long others wait for a renewal before they take the Lease.
	leaseDuration = 15 * time.Second
	// leaseTrust is how long after a renewal its holder still writes.
	leaseTrust  = 12 * time.Second
	leaseRenew  = 2 * time.Second
	leasePoll   = 250 * time.Millisecond
	leaseUnlock = 5 * time.Second
)

// ErrLost stops a run that can no longer be sure that it is the only writer.
var ErrLost = errors.New("this run lost the cluster's Lease and stopped writing; run it again")

// Lease is the right to write to a cluster. Unlike client-go's leader election
// it reports why it can't be had, and is checked at each request, so that a
// process that was suspended writes nothing when it wakes.
type Lease struct {
	// Client works only while the Lease is held.
	Client *kube.Client

	owner  *kube.Client
	holder string
	ctx    context.Context
	end    context.CancelCauseFunc
	ended  chan struct{}

	mu      sync.Mutex
	object  *coordinationv1.Lease
	renewed time.Time
}

// Take takes the cluster's Lease, waiting until waitCtx ends for a living holder
// to finish or a dead one's to expire. The context that it returns is ctx, ended
// early if the Lease is lost.
func Take(ctx, waitCtx context.Context, c *kube.Client, who string, waiting func(holder string)) (context.Context, *Lease, error) {
	if err := c.EnsureNamespace(ctx, kube.Namespace); err != nil {
		return nil, nil, err
	}
	lease := &Lease{owner: c, holder: who + " " + rand.Text()[:8], ended: make(chan struct{})}
	if err := lease.acquire(ctx, waitCtx, waiting); err != nil {
		return nil, nil, err
	}
	var err error
	if lease.Client, err = c.While(lease.Held); err != nil {
		return nil, nil, err
	}
	lease.ctx, lease.end = context.WithCancelCause(ctx)
	go lease.keep()
	return lease.ctx, lease, nil
}

func (l *Lease) acquire(ctx, waitCtx context.Context, waiting func(holder string)) error {
	var holder, version string
	var unchangedSince time.Time
	err := wait.PollUntilContextCancel(waitCtx, leasePoll, true, func(context.Context) (bool, error) {
		current, err := read(ctx, l.owner)
		if err != nil {
			return false, err
		}
		if current == nil {
			current = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: leaseName, Namespace: kube.Namespace}}
		}
		if other := holderOf(current); other != "" && other != l.holder {
			// Expiry is timed on this machine's clock alone, so skew can't cut a living run short.
			if current.ResourceVersion != version {
				version, unchangedSince = current.ResourceVersion, time.Now()
			}
			if other != holder {
				holder = other
				waiting(holder)
			}
			if time.Since(unchangedSince) < durationOf(current) {
				return false, nil
			}
		}
		current.Spec.AcquireTime = ptr.To(metav1.NowMicro())
		err = l.write(ctx, current)
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
			return false, nil
		}
		return err == nil, err
	})
	if wait.Interrupted(err) && holder != "" {
		return fmt.Errorf("another run (%s) still holds this cluster's Lease; try again when it has finished", holder)
	}
	if err != nil {
		return fmt.Errorf("taking the Lease %s/%s: %w", kube.Namespace, leaseName, err)
	}
	return nil
}

// write claims or renews the Lease, provided that it is still at object's version.
func (l *Lease) write(ctx context.Context, object *coordinationv1.Lease) (err error) {
	asked := time.Now()
	object = object.DeepCopy()
	object.Spec.HolderIdentity = &l.holder
	object.Spec.LeaseDurationSeconds = ptr.To(int32(leaseDuration.Seconds()))
	object.Spec.RenewTime = ptr.To(metav1.NewMicroTime(asked))
	leases := l.owner.Typed().CoordinationV1().Leases(kube.Namespace)
	if object.ResourceVersion == "" {
		object, err = leases.Create(ctx, object, metav1.CreateOptions{})
	} else {
		object, err = leases.Update(ctx, object, metav1.UpdateOptions{})
	}
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.object, l.renewed = object, asked
	return nil
}

// keep renews the Lease until it is unlocked or lost.
func (l *Lease) keep() {
	defer close(l.ended)
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-time.After(leaseRenew):
		}
		ctx, cancel := context.WithDeadline(l.ctx, l.renewed.Add(leaseTrust))
		current, err := read(ctx, l.owner)
		taken := err == nil && holderOf(current) != l.holder
		if err == nil && !taken {
			_ = l.write(ctx, current) // a failure counts only once the trust has run out
		}
		cancel()
		if taken || l.Held() != nil {
			l.end(ErrLost)
		}
	}
}

// Held returns an error once the Lease is lost or given up.
func (l *Lease) Held() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The monotonic clock stands still while a machine sleeps, and the wall clock can be set back.
	if max(time.Since(l.renewed), time.Since(l.renewed.Round(0))) > leaseTrust {
		l.end(ErrLost)
	}
	return context.Cause(l.ctx)
}

// Unlock gives the Lease up. Where that fails, it expires by itself.
func (l *Lease) Unlock() {
	l.end(errors.New("the Lease was given up"))
	<-l.ended
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.ctx), leaseUnlock)
	defer cancel()
	release := func(object *coordinationv1.Lease) error {
		object.Spec.HolderIdentity = nil
		_, err := l.owner.Typed().CoordinationV1().Leases(kube.Namespace).Update(ctx, object, metav1.UpdateOptions{})
		return err
	}
	if apierrors.IsConflict(release(l.object)) { // a renewal that was cut short may have landed
		if current, _ := read(ctx, l.owner); holderOf(current) == l.holder {
			_ = release(current)
		}
	}
}

// Holder names the run that seems to be writing to the cluster, if any.
// It trusts that run's clock, so it serves reports and never decides a write.
func Holder(ctx context.Context, c *kube.Client) (string, error) {
	current, err := read(ctx, c)
	if err != nil || current == nil || current.Spec.RenewTime == nil || time.Since(current.Spec.RenewTime.Time) > durationOf(current) {
		return "", err
	}
	return holderOf(current), nil
}

func read(ctx context.Context, c *kube.Client) (*coordinationv1.Lease, error) {
	return kube.OrNil(c.Typed().CoordinationV1().Leases(kube.Namespace).Get(ctx, leaseName, metav1.GetOptions{}))
}

func holderOf(lease *coordinationv1.Lease) string {
	if lease == nil {
		return ""
	}
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

func durationOf(lease *coordinationv1.Lease) time.Duration {
	return time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
}
