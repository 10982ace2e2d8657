package coredns

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleet/internal/kube"
	"fleet/internal/probe"
	"fleet/internal/trial"
	"fleet/internal/workload"
)

// escort asks CoreDNS from the pod network, as clients do: in a trial, all through the rollout, and at its end.
type escort struct {
	client         *kube.Client
	target         probe.Target
	before, wanted release

	// site is set by open, with the rest of this group.
	site *trial.Site
	// serving is one of the ready pods, and service the address and port at which clients ask them.
	serving                   corev1.Pod
	servingContainer, service string

	// relay leads to the Service.
	relay *relay
	// baseline is what the Service answered before the write. Measured tells that it was asked, since it may have answered nothing.
	baseline []expectation
	measured bool
	// passed tells that the change has passed its trial.
	passed bool
	// watch is nil unless the rollout is being watched.
	watch *watch
	// warned keeps one obstacle from being told at each step.
	warned bool
}

// Escort returns CoreDNS's.
func (coreDNS) Escort(c *kube.Client, t probe.Target) probe.Escort {
	return &escort{client: c, target: t, before: releaseIn(t.Before, t.Namespace), wanted: releaseIn(t.Objects, t.Namespace)}
}

// open finds the pods and the Service that there are before a change. Its error is a *trial.Obstacle, or unchecked.
func (e *escort) open(ctx context.Context) error { return e.locate(ctx, &e.before) }

func (e *escort) locate(ctx context.Context, now *release) error {
	if now.deployment == nil || e.wanted.deployment == nil {
		return errNothingServes
	}
	err := errors.Join(now.readCorefile(ctx, e.client), e.wanted.readCorefile(ctx, e.client))
	if err != nil && !apierrors.IsNotFound(err) { // a pod that lacks its ConfigMap says so itself
		return probe.Unchecked(err)
	}
	pods, err := probe.ListPods(ctx, e.client, now.deployment.Namespace, now.deployment.Spec.Selector)
	if err != nil {
		return probe.Unchecked(err)
	}
	if e.serving, e.servingContainer = workload.First(pods, probe.IsReady), now.container.Name; e.serving.Name == "" {
		return errNothingServes
	}
	if now.entrance().port == 0 || e.wanted.entrance().port == 0 {
		return errNoEntrance
	}
	service, err := kube.OrNil(e.client.Typed().CoreV1().Services(now.service.Namespace).Get(ctx, now.service.Name, metav1.GetOptions{}))
	if err != nil {
		return probe.Unchecked(err)
	}
	addresses := workload.Addresses(service)
	if len(addresses) == 0 { // clients of a headless Service ask the pods
		addresses = []string{e.serving.Status.PodIP}
	}
	e.service = net.JoinHostPort(addresses[0], strconv.Itoa(now.entrance().port))
	e.site, err = trial.Open(ctx, e.client, e.target)
	return err
}

var (
	errNothingServes = &trial.Obstacle{Reason: "no pod is ready now, so there are no answers to lose"}
	errNoEntrance    = &trial.Obstacle{Reason: "no Service of the release takes plain DNS"}
	errNoAnswers     = &trial.Obstacle{Reason: "a pod that asks the Service gets no answer now, so there is none to compare"}
)

// subjects returns those that aren't waived.
func (e *escort) subjects() []subject {
	return slices.DeleteFunc(subjectsOf(e.wanted, e.before, e.target.Names), func(s subject) bool { return slices.Contains(e.target.Allow, s.finding) })
}

// connect starts a relay to the Service and to more destinations, and takes the baseline unless there is one.
func (e *escort) connect(ctx context.Context, like release, more ...string) error {
	started, err := e.startRelay(ctx, like, append([]string{e.service}, more...)...)
	if err != nil {
		return err
	}
	if e.relay = started; e.measured {
		return nil
	}
	both := e.wanted.entrance()
	both.udp, both.tcp = both.udp && e.before.entrance().udp, both.tcp && e.before.entrance().tcp
	e.baseline, err = e.relay.baseline(ctx, e.service, e.subjects(), both)
	e.measured = err == nil
	return err
}

// blame returns the part of the baseline for whose loss the change would be to blame. If it has passed
// its trial, or needs none, then a server that is asked as before and falls silent has an outage of its own.
func (e *escort) blame() []expectation {
	harmless := e.passed || !Addon.Tries(e.target) && len(e.target.Objects.OfKind("NetworkPolicy")) == 0
	return slices.DeleteFunc(slices.Clone(e.baseline), func(x expectation) bool {
		return harmless && x.finding != clusterNamesLost && e.before.forwarding(x.zone) == e.wanted.forwarding(x.zone)
	})
}

// Confirm asks the Service. The cluster's own names must be answered, and all that was before the write.
func (e *escort) Confirm(ctx context.Context) error {
	if e.wanted.deployment == nil || e.wanted.service == nil || workload.IsScaledToZero(e.wanted.deployment) {
		return nil
	}
	if !e.passed && !e.target.Recovering {
		if err := probe.AwaitSettled(ctx, e.client, e.target); err != nil {
			return err
		}
	}
	e.stopWatching()
	expected := e.blame()
	if e.relay == nil || e.relay.pod.Check(ctx) != nil || !e.keepsEntrance() {
		e.relay = nil
		err := e.locate(ctx, &e.wanted)
		if err == nil {
			e.relay, err = e.startRelay(ctx, e.wanted, e.service)
		}
		if err != nil {
			return e.doWithout(err)
		}
	}
	if err := e.relay.insist(ctx, e.service, expected, probeTimeout); err != nil {
		return e.worse(err)
	}
	subjects := e.subjects()
	if len(e.wanted.onPort(e.wanted.entrance().target).clusterDomains()) == 0 || len(subjects) == 0 || subjects[0].finding != clusterNamesLost {
		return nil
	}
	err := e.relay.insist(ctx, e.service, expectationsOf(subjects[:1], e.wanted.entrance()), probeTimeout)
	// Each pod has answered on its own address by now. Unless the Corefile picks whom it answers, silence is the network's doing.
	if lost, ok := errors.AsType[losses](err); ok && lost[0].got.isSilence() && (e.target.Recovering || !e.wanted.uses("bind", "acl", "view")) {
		return e.doWithout(&trial.Obstacle{Reason: "a pod beside them gets no answer from the Service; a network policy may keep it from asking"})
	}
	if err != nil {
		return fmt.Errorf("through Service %s, %w", workload.NameOf(e.wanted.service), err)
	}
	return nil
}

// keepsEntrance tells whether the old pods and the new are asked at the same place.
func (e *escort) keepsEntrance() bool {
	was, is := e.before.entrance(), e.wanted.entrance()
	return was.port != 0 && was.port == is.port && workload.NameOf(e.before.service) == workload.NameOf(e.wanted.service)
}

func (e *escort) worse(err error) error {
	if !isVerdict(err) {
		return err
	}
	return fmt.Errorf("answers got worse: %w", err)
}

// doWithout tells the user of an obstacle. It passes any other error on.
func (e *escort) doWithout(err error) error {
	obstacle, ok := errors.AsType[*trial.Obstacle](err)
	if !ok {
		return err
	}
	if !e.warned && obstacle != errNothingServes && obstacle != errNoEntrance {
		e.warned = true
		e.target.Warn("the pods are asked only on their own loopback addresses, and not through the Service: " + obstacle.Reason)
	}
	return nil
}

// Close removes every pod that was started. One that it can't remove ends by itself.
func (e *escort) Close(ctx context.Context) {
	e.relay = nil
	_ = trial.Sweep(ctx, e.client, e.target.Namespace)
}
