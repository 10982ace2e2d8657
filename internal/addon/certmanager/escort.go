package certmanager

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"fleet/internal/check"
	"fleet/internal/kube"
	"fleet/internal/probe"
	"fleet/internal/workload"
)

// leaseNames are those of the programs that elect a leader. cert-manager has no setting for them.
var leaseNames = map[string]string{"controller": "cert-manager-controller", "cainjector": "cert-manager-cainjector-leader-election"}

// leadSettling is how long the controller must have led. Only then does it start its work, and meet what it can't bear.
const leadSettling = 5 * time.Second

// escort sees to cert-manager's leader elections. An account that may not read or delete the Leases does without.
type escort struct {
	probe.NoEscort
	addon  certManager
	client *kube.Client
	target probe.Target
	// vacant tells that the controller's Lease was freed while the new pod waited for it. That pod asks only every 15 s or so.
	vacant *atomic.Bool
}

// Escort returns cert-manager's.
func (m certManager) Escort(c *kube.Client, t probe.Target) probe.Escort {
	return escort{addon: m, client: c, target: t, vacant: &atomic.Bool{}}
}

// election is one program's Lease, as it stands.
type election struct {
	lease *coordinationv1.Lease
	// leader is the pod that holds it, if that exists. Ours tells that the holder is, or was, one of the release's pods.
	leader corev1.Pod
	ours   bool
}

// electing returns a program's Deployment and its options, or nil if it takes part in no election. The client may be nil.
func (m certManager) electing(ctx context.Context, c *kube.Client, t probe.Target, program string) (*appsv1.Deployment, options, error) {
	v, err := check.NewReview(check.Release{Addon: m, Namespace: t.Namespace, Objects: t.Objects})
	d := component(v, program)
	if err != nil || d == nil || workload.IsScaledToZero(d) {
		return nil, options{}, err
	}
	v.Client = c
	o, err := optionsOf(ctx, v, d)
	if !o.leaderElection {
		d = nil
	}
	return d, o, err
}

// electionOf returns the zero election where there is no Lease to be seen.
func (e escort) electionOf(ctx context.Context, program string) (election, error) {
	d, o, err := e.addon.electing(ctx, e.client, e.target, program)
	if d == nil || err != nil {
		return election{}, err
	}
	lease, err := e.client.Typed().CoordinationV1().Leases(o.leaseNamespace).Get(ctx, leaseNames[program], metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return election{}, nil
	}
	if err != nil {
		return election{}, err
	}
	pods, err := e.client.Typed().CoreV1().Pods(d.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return election{}, err
	}
	return electionAmong(lease, d, pods.Items), nil
}

// electionAmong goes by the holder's identity, which starts with its pod's name. On the host's network that is the node's name instead.
func electionAmong(lease *coordinationv1.Lease, d *appsv1.Deployment, pods []corev1.Pod) election {
	holder := ptr.Deref(lease.Spec.HolderIdentity, "")
	return election{
		lease: lease, ours: strings.HasPrefix(holder, d.Name+"-"),
		leader: workload.First(pods, func(pod corev1.Pod) bool {
			return slices.ContainsFunc([]string{"-", "_"}, func(separator string) bool { return strings.HasPrefix(holder, pod.Name+separator) })
		}),
	}
}

// Start frees the Leases of pods that are gone. They outlast an uninstall, and the new pods would wait a minute or more for them to run out.
func (e escort) Start(ctx context.Context) {
	e.free(ctx, "cainjector")
	e.free(ctx, "controller")
}

// free tells whether it has deleted a program's Lease.
func (e escort) free(ctx context.Context, program string) bool {
	now, _ := e.electionOf(ctx, program)
	// A holder that is alive after all renews it, and then this fails, or takes it again.
	return now.ours && now.leader.Name == "" &&
		e.client.Typed().CoordinationV1().Leases(now.lease.Namespace).Delete(ctx, now.lease.Name, *metav1.NewRVDeletionPrecondition(now.lease.ResourceVersion)) == nil
}

// Watch does the same for the pods that end during the rollout.
func (e escort) Watch(ctx context.Context) error {
	_ = wait.PollUntilContextCancel(ctx, 2*time.Second, false, func(ctx context.Context) (bool, error) {
		e.free(ctx, "cainjector")
		e.vacant.CompareAndSwap(false, e.free(ctx, "controller"))
		return false, nil
	})
	return nil
}

// Confirm waits until a new controller has taken the lead, and stayed up. It does nothing before it leads.
func (e escort) Confirm(ctx context.Context) error {
	if e.target.Recovering {
		return nil
	}
	var ledSince time.Time
	err := probe.Retry(ctx, probeTimeout, func(ctx context.Context) error {
		now, err := e.electionOf(ctx, "controller")
		switch {
		case err != nil:
			return probe.Unchecked(err)
		case now.lease == nil && !e.vacant.Load(), now.lease != nil && !now.ours && ptr.Deref(now.lease.Spec.HolderIdentity, "") != "":
			return nil
		case now.leader.Name == "" || now.leader.DeletionTimestamp != nil:
			return fmt.Errorf("waiting for the controller to take the Lease %s", leaseNames["controller"])
		case ledSince.IsZero():
			if ledSince = time.Now(); now.lease.Spec.AcquireTime != nil && now.lease.Spec.AcquireTime.Time.Before(ledSince) {
				ledSince = now.lease.Spec.AcquireTime.Time
			}
		}
		if time.Since(ledSince) < leadSettling {
			return fmt.Errorf("waiting for the controller to have led for %s", leadSettling)
		}
		return nil
	})
	// A controller that crashes as it takes the lead gives the Lease up, and its crash says more than that does.
	if crash := probe.AwaitSettled(ctx, e.client, e.target); crash != nil && (err == nil || probe.IsFinal(crash)) {
		return crash
	}
	return err
}
