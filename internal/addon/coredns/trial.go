package coredns

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"fleet/internal/manifest"
	"fleet/internal/probe"
	"fleet/internal/trial"
	"fleet/internal/workload"
)

const (
	// readyLimit is how long a trial may take to become ready, unless a pod of the current settings is slow too. Then it may take longestLoad.
	readyLimit, longestLoad = 10 * time.Second, time.Minute
	// secondChance is how long a pod is asked again about what it didn't answer.
	secondChance = relayTimeout + time.Second
	// trialAge is how long a trial must live under load. A pod with too little memory is killed within some seconds.
	trialAge   = 8 * time.Second
	burstPause = 200 * time.Millisecond
)

// Tries holds for a change to the pod template, or to a file that the pods read.
func (coreDNS) Tries(t probe.Target) bool {
	before, wanted := releaseIn(t.Before, t.Namespace), releaseIn(t.Objects, t.Namespace)
	if before.deployment == nil || wanted.deployment == nil || workload.IsScaledToZero(wanted.deployment) {
		return false
	}
	return !equality.Semantic.DeepEqual(before.deployment.Spec.Template, wanted.deployment.Spec.Template) ||
		workload.ConfigDiffers(wanted.deployment, t.Before, t.Objects)
}

// Try runs the wanted release in one pod, and holds its answers against the serving pods'. If it fails, a pod of the current
// settings is run in just the same way, as a control. What fails there too is down to the trial's circumstances, and not to the change.
func (e *escort) Try(ctx context.Context) error {
	err := e.try(ctx)
	if obstacle, ok := errors.AsType[*trial.Obstacle](err); ok {
		e.target.Warn("the change goes ahead without a trial, and only the probes test it: " + obstacle.Reason)
		e.Close(ctx)
		return nil
	}
	if e.passed = err == nil; err == nil || errors.Is(err, probe.ErrUnchecked) {
		return err
	}
	return fmt.Errorf("the change failed its trial: %w", err)
}

func (e *escort) try(ctx context.Context) error {
	if err := e.open(ctx); err != nil {
		return err
	}
	longest := min(longestLoad, e.target.Limit)
	change := &run{escort: e, role: "trial", release: e.wanted, objects: e.target.Objects, readyLimit: min(readyLimit, longest), age: trialAge}
	var handicap string
	change.account, handicap = trial.Account(e.target, &e.serving.Spec, &e.wanted.deployment.Spec.Template.Spec)
	for {
		failure := change.do(ctx)
		if failure == nil && len(e.baseline) == 0 {
			return errNoAnswers
		}
		if _, loops := errors.AsType[leadsBack](failure); !isVerdict(failure) || loops {
			return failure
		}
		lost, onlyAnswers := errors.AsType[losses](failure)
		// A pod that may not read the API server doesn't become ready, or knows no Service. One without its cloud's identity may do anything.
		unread := change.slow || onlyAnswers && lost[0].finding == clusterNamesLost && lost[0].got.isSilence()
		if handicap != "" && (unread || e.wanted.uses("azure", "clouddns", "route53")) {
			return &trial.Obstacle{Reason: fmt.Sprintf("it can't be given %s, and without that %s", handicap, failure)}
		}

		e.Close(ctx)
		control := &run{escort: e, role: "control", release: e.before, objects: e.target.Before, readyLimit: longest, age: change.lived, last: change.stage}
		same := control.do(ctx)
		e.Close(ctx)
		switch alsoLost, _ := errors.AsType[losses](same); {
		case same != nil && !isVerdict(same): // so it is neither written nor rejected
			return probe.Unchecked(fmt.Errorf("in its trial %s, and a pod of the current settings couldn't be run to compare: %s", failure.Error(), same.Error()))
		case onlyAnswers && len(alsoLost) > 0 && len(lost.without(alsoLost)) > 0:
			return lost.without(alsoLost)
		case same != nil && (control.stage == change.stage || !onlyAnswers):
			return &trial.Obstacle{Reason: "a pod of the current settings fails it too: " + same.Error()}
		case same == nil && change.slow && change.readyLimit < min(2*control.startup, longest):
			change.readyLimit = min(3*control.startup, longest) // a large cluster takes long to load
		default:
			return failure
		}
	}
}

// isVerdict tells an error that says something of a pod.
func isVerdict(err error) bool {
	_, hindered := errors.AsType[*trial.Obstacle](err)
	return err != nil && !hindered && !errors.Is(err, probe.ErrUnchecked)
}

// stage is how far a pod has got.
type stage int

const (
	starting stage = iota + 1
	awaitingReady
	answering
	underLoad
)

// run is one pod's way through the stages.
type run struct {
	*escort
	role    string
	release release
	objects manifest.Set
	account string
	// readyLimit is how long it may take to become ready, and age how old it must get. Last, if set, is the stage after which it has passed.
	readyLimit, age time.Duration
	last            stage

	stage stage
	// slow tells that it didn't become ready in time. Startup is how long that took it, and lived how long it was asked.
	slow           bool
	startup, lived time.Duration
}

// do leaves the escort its relay, and the baseline that was taken through it.
func (r *run) do(ctx context.Context) error {
	r.stage, r.slow = starting, false
	pod, err := r.site.Start(ctx, trial.Spec{Role: r.role, Template: r.release.deployment.Spec.Template, Objects: r.objects, Account: r.account})
	if err != nil {
		return err
	}
	defer pod.Remove(ctx)
	if err := pod.AwaitRunning(ctx); err != nil {
		return err
	}
	running := time.Now()
	address := net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(r.release.entrance().target))

	r.stage = awaitingReady
	asks := r.last == 0 || r.last >= answering
	relayCtx, stopRelay := context.WithCancel(ctx)
	defer stopRelay()
	relayed := make(chan error, 1)
	go func() {
		if !asks {
			relayed <- nil
			return
		}
		relayed <- r.connect(relayCtx, r.release, append(r.newUpstreams(), address)...)
	}()
	if err := pod.AwaitReady(ctx, r.readyLimit); err != nil {
		r.slow = time.Since(running) >= r.readyLimit
		stopRelay()
		<-relayed
		return err
	}
	r.startup = time.Since(running)
	if err := <-relayed; err != nil || !asks {
		return err
	}

	r.stage = answering
	// A crash explains a lost answer better than the loss does.
	orCrash := func(err error) error {
		r.lived = time.Since(running) + time.Second
		if crash := pod.Check(ctx); crash != nil {
			return crash
		}
		return err
	}
	if err = r.compare(ctx, address); err == nil && r.last == 0 {
		err = r.checkLoops(ctx, r.relay)
	}
	if err != nil || r.last == answering {
		return orCrash(err)
	}

	r.stage = underLoad
	// Only CoreDNS's own names are asked in bulk, so that no other server feels it.
	own := workload.First(r.baseline, func(e expectation) bool { return e.finding == clusterNamesLost })
	for first := true; first || max(pod.Age(), time.Since(running)) < r.age; first = false {
		if !first {
			time.Sleep(burstPause)
		}
		if own.questions != nil {
			r.relay.burst(ctx, address, own)
		}
		if err := orCrash(nil); err != nil {
			return err
		}
	}
	return orCrash(r.compare(ctx, address))
}

// compare holds the pod's answers against the baseline. What the Service has lost meanwhile doesn't count: it has an outage of its own.
func (r *run) compare(ctx context.Context, address string) error {
	err := r.relay.insist(ctx, address, r.baseline, secondChance)
	lost, ok := errors.AsType[losses](err)
	if !ok {
		return err
	}
	alsoLost, err := r.relay.lost(ctx, r.service, lost.expectations())
	if err == nil { // such an outage may have ended just now
		lost, err = r.relay.lost(ctx, address, lost.without(alsoLost).expectations())
	}
	if err != nil || len(lost) == 0 {
		return err
	}
	return lost
}
