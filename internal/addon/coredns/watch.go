package coredns

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"fleet/internal/addon/coredns/corefile"
	"fleet/internal/probe"
	"fleet/internal/trial"
	"fleet/internal/workload"
)

const (
	roundPause = 400 * time.Millisecond
	// A subject is lost once it has been missed in so many of the latest rounds. A Service picks a pod
	// for each question, so one bad pod among several spoils only some.
	missLimit, roundsKept = 3, 20
	// crowdedLimit is how long a new pod may be without a node before the relay gives up its own place.
	crowdedLimit = 15 * time.Second
)

// watch is what the rounds of questions have seen of a rollout.
type watch struct {
	// mu is held for a round, and over is set once there are to be no more.
	mu   sync.Mutex
	over bool

	round  int
	missed map[string][]int
	// old are the pods from before the write. Examined tells that one of the others has been asked by itself.
	old      map[types.UID]bool
	examined bool
}

// Start renames the Service's ports if the change does, as an adoption mostly will. It takes the baseline, unless the trial has.
func (e *escort) Start(ctx context.Context) {
	if e.watch != nil || e.wanted.service == nil || !e.keepsEntrance() {
		return
	}
	if !slices.EqualFunc(e.before.service.Spec.Ports, e.wanted.service.Spec.Ports, func(a, b corev1.ServicePort) bool { return a.Name == b.Name }) {
		if err := trial.RenamePorts(ctx, e.client, e.wanted.service); err != nil {
			e.target.Warn("clients may be refused for a second, while the Service's ports get their new names: " + e.target.Quote(ctx, err.Error(), "see the API server's audit log"))
		}
	}
	if e.relay == nil {
		err := e.open(ctx)
		if err == nil {
			err = e.connect(ctx, e.wanted)
		}
		if err != nil {
			_ = e.doWithout(err) // the probes that follow the write say if the cluster can't be asked
			return
		}
	}
	pods, err := probe.ListPods(ctx, e.client, e.before.deployment.Namespace, e.before.deployment.Spec.Selector)
	if err != nil || len(e.blame()) == 0 || e.before.entrance().target != e.wanted.entrance().target {
		return
	}
	e.watch = &watch{missed: map[string][]int{}, old: map[types.UID]bool{}, examined: e.passed || !Addon.Tries(e.target)}
	for _, pod := range pods {
		e.watch.old[pod.UID] = true
	}
}

// Watch asks the Service over and over, so it hears from the old pods, which may load the new Corefile, as well as from the new.
func (e *escort) Watch(ctx context.Context) error {
	for e.watch != nil {
		over, err := e.nextRound(ctx)
		if isVerdict(err) && ctx.Err() == nil {
			return e.worse(err)
		}
		if over {
			break
		}
		select {
		case <-time.After(roundPause):
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

// stopWatching returns once no round is under way.
func (e *escort) stopWatching() {
	if e.watch != nil {
		e.watch.mu.Lock()
		defer e.watch.mu.Unlock()
		e.watch.over = true
	}
}

func (e *escort) nextRound(ctx context.Context) (over bool, err error) {
	w := e.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.over {
		return true, nil
	}
	// Where the file lets a rollout end every pod first, the Service's silence says nothing of the change.
	if _, mayEnd := workload.Steps(e.wanted.deployment); mayEnd < int(ptr.Deref(e.wanted.deployment.Spec.Replicas, int32(len(w.old)))) {
		err = e.askService(ctx)
	}
	if err == nil {
		err = e.followPods(ctx)
	}
	if _, hindered := errors.AsType[*trial.Obstacle](err); hindered && ctx.Err() == nil {
		e.target.Warn("the rest of the rollout isn't watched through the Service: " + err.Error())
		e.Close(ctx)
		w.over = true
	}
	return w.over, err
}

func (e *escort) askService(ctx context.Context) error {
	lost, err := e.relay.lost(ctx, e.service, e.blame())
	if err != nil && ctx.Err() == nil {
		if gone := e.relay.pod.Check(ctx); gone != nil && !errors.Is(gone, probe.ErrUnchecked) { // a long rollout outlives a relay
			e.relay.pod.Remove(ctx)
			return e.connect(ctx, e.wanted)
		}
	}
	w := e.watch
	w.round++
	for _, l := range lost {
		if l.got.isSilence() && !e.before.lingers() { // then any rollout drops some questions, and a rollback would drop more
			continue
		}
		recent := slices.DeleteFunc(w.missed[l.key()], func(round int) bool { return round <= w.round-roundsKept })
		if w.missed[l.key()] = append(recent, w.round); len(recent)+1 >= missLimit {
			return lost
		}
	}
	return err
}

// followPods makes sure that the relay isn't in the rollout's way, and asks the first new pod if there was no trial.
func (e *escort) followPods(ctx context.Context) error {
	d := e.wanted.deployment
	live, err := e.client.Typed().AppsV1().Deployments(d.Namespace).Get(ctx, d.Name, metav1.GetOptions{})
	if err != nil {
		return probe.Unchecked(err)
	}
	pods, err := probe.ListPods(ctx, e.client, d.Namespace, d.Spec.Selector)
	if err != nil {
		return probe.Unchecked(err)
	}
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return e.watch.old[pod.UID] })
	if workload.Refusal(live) != "" ||
		slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
			return probe.Unschedulable(pod) != "" && time.Since(pod.CreationTimestamp.Time) > crowdedLimit
		}) {
		return &trial.Obstacle{Reason: "a new pod may need the room that the asking pod takes"}
	}
	pod := workload.First(pods, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning && pod.Status.PodIP != "" })
	if e.watch.examined || pod.Name == "" || !probe.IsReady(pod) && !e.hasLoaded(ctx, pod) {
		return nil
	}

	// The relay tries another pod when one refuses a connection, so through the Service a pod that listens nowhere goes unnoticed.
	address := net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(e.wanted.entrance().target))
	second, err := e.startRelay(ctx, e.wanted, slices.Concat([]string{e.service, address}, e.newUpstreams())...)
	if err == nil {
		defer second.pod.Remove(ctx)
		if err = second.insist(ctx, address, e.blame(), secondChance); err == nil {
			err = e.checkLoops(ctx, second)
		}
	}
	e.watch.examined = !errors.Is(err, probe.ErrUnchecked)
	if _, hindered := errors.AsType[*trial.Obstacle](err); hindered {
		return nil
	}
	return err
}

// hasLoaded tells whether a pod would be ready but for its probe's delay, which is the time to test it before clients do.
func (e *escort) hasLoaded(ctx context.Context, pod corev1.Pod) bool {
	own := workload.First(e.baseline, func(e expectation) bool { return e.finding == clusterNamesLost })
	return own.questions != nil && withTunnel(ctx, e.client, pod.Namespace, pod.Name, func(through *tunnel) error {
		best, err := bestAnswer(through, e.wanted.entrance().target, own)
		if err == nil && best.isSilence() {
			return losses{{own, best}}
		}
		return err
	}) == nil
}

// lingers tells whether a pod that is told to end goes on answering while the nodes take it out of the Service.
func (d release) lingers() bool {
	return d.container.Lifecycle != nil && d.container.Lifecycle.PreStop != nil || slices.ContainsFunc(d.servers, func(s corefile.Server) bool {
		return slices.ContainsFunc(s.Plugins, func(p corefile.Plugin) bool { return p.Name == "health" && strings.Contains(p.Block, "lameduck") })
	})
}
