package coredns

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleet/internal/kube"
	"fleet/internal/probe"
	"fleet/internal/trial"
	"fleet/internal/workload"
)

const (
	// relayTimeout is how long a relayed question may take. It covers one retry, which the forward plugin makes after 2 s.
	relayTimeout = 3 * time.Second
	// relayPort answers by itself. Each destination has two of the ports above it, for UDP and TCP.
	relayPort          = 5300
	corefileAnnotation = "fleet/corefile"
)

// relay is a pod that puts fleet's questions on the pod network. A port-forward alone can't: it carries only TCP,
// and arrives on the pod's loopback address. The relay is the CoreDNS image that already serves, set to forward.
type relay struct {
	client *kube.Client
	pod    *trial.Pod
	// destinations are each an address and port, or a resolv.conf.
	destinations []string
}

func relayCorefile(destinations []string) string {
	var text strings.Builder
	fmt.Fprintf(&text, ".:%d {\nbind 127.0.0.1\nwhoami\n}\n", relayPort)
	for i, destination := range destinations {
		for j, protocol := range []string{"prefer_udp", "force_tcp"} {
			// A new socket for each question makes a Service pick a pod anew, as it does for clients.
			fmt.Fprintf(&text, ".:%d {\nbind 127.0.0.1\nforward . %s {\n%s\nexpire 1ms\n}\n}\n", relayPort+1+2*i+j, destination, protocol)
		}
	}
	return text.String()
}

// relayTemplate makes a relay as like a serving pod as it takes to be admitted and placed. Its resolv.conf is that of like's pods.
func relayTemplate(serving corev1.Pod, coredns corev1.Container, like release, destinations []string) corev1.PodTemplateSpec {
	own, resolving := serving.Spec, like.deployment.Spec.Template.Spec
	if resolving.HostNetwork && resolving.DNSPolicy != corev1.DNSClusterFirstWithHostNet && resolving.DNSPolicy != corev1.DNSNone {
		resolving.DNSPolicy = corev1.DNSDefault
	}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: like.deployment.Spec.Template.Labels, Annotations: map[string]string{corefileAnnotation: relayCorefile(destinations)}},
		Spec: corev1.PodSpec{
			ServiceAccountName: own.ServiceAccountName, AutomountServiceAccountToken: new(false), ImagePullSecrets: own.ImagePullSecrets,
			SecurityContext: own.SecurityContext, RuntimeClassName: own.RuntimeClassName, NodeSelector: own.NodeSelector, Tolerations: own.Tolerations,
			DNSPolicy: resolving.DNSPolicy, DNSConfig: resolving.DNSConfig,
			// That node has the image.
			Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
				Weight: 100, Preference: corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{
					{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{own.NodeName}},
				}},
			}}}},
			Containers: []corev1.Container{{
				Name: "relay", Image: coredns.Image, ImagePullPolicy: corev1.PullIfNotPresent, SecurityContext: coredns.SecurityContext,
				Command: coredns.Command[:min(len(coredns.Command), 1)], Args: []string{"-conf", "/etc/fleet/Corefile"},
				VolumeMounts: []corev1.VolumeMount{{Name: "corefile", MountPath: "/etc/fleet"}},
				Resources: corev1.ResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")},
					Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("128Mi")},
				},
			}},
			Volumes: []corev1.Volume{{Name: "corefile", VolumeSource: corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{
				Items: []corev1.DownwardAPIVolumeFile{{Path: "Corefile", FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + corefileAnnotation + "']"}}},
			}}}},
		},
	}
}

// startRelay returns once the relay listens. Its error is a *trial.Obstacle, or unchecked.
func (e *escort) startRelay(ctx context.Context, like release, destinations ...string) (*relay, error) {
	coredns := workload.First(e.serving.Spec.Containers, func(c corev1.Container) bool { return c.Name == e.servingContainer })
	spec := trial.Spec{Role: "relay", Template: relayTemplate(e.serving, coredns, like, destinations), Asks: true}
	pod, err := e.site.Start(ctx, spec)
	if _, refused := errors.AsType[*trial.Failure](err); refused { // a quota or a policy wants other resources, and has taken the serving pod's
		spec.Template.Spec.Containers[0].Resources = coredns.Resources
		pod, err = e.site.Start(ctx, spec)
	}
	if err == nil {
		err = pod.AwaitRunning(ctx)
	}
	if err == nil {
		err = probe.Retry(ctx, probeTimeout, func(ctx context.Context) error {
			return withTunnel(ctx, e.client, pod.Namespace, pod.Name, func(through *tunnel) error {
				_, err := through.exchange(relayPort, relayTimeout, new(dns.Msg).SetQuestion(".", dns.TypeA))
				return err
			})
		})
	}
	if err != nil && !errors.Is(err, probe.ErrUnchecked) {
		return nil, &trial.Obstacle{Reason: "the pod that would ask the questions can't run: " + err.Error()}
	}
	return &relay{e.client, pod, destinations}, err
}

func (r *relay) port(destination string, tcp bool) int {
	port := relayPort + 1 + 2*slices.Index(r.destinations, destination)
	if tcp {
		port++
	}
	return port
}

// survey asks a destination about each expectation, and returns the best answers. Its error is unchecked.
func (r *relay) survey(ctx context.Context, destination string, expectations []expectation) ([]answer, error) {
	answers := make([]answer, len(expectations))
	// The tunnel's time limit is for one batch.
	for first := 0; first < len(expectations); first += batchSize {
		batch := expectations[first:min(first+batchSize, len(expectations))]
		got := make([]answer, len(batch))
		err := withTunnel(ctx, r.client, r.pod.Namespace, r.pod.Name, func(through *tunnel) error {
			var group errgroup.Group
			for i, e := range batch {
				group.Go(func() (err error) {
					got[i], err = bestAnswer(through, r.port(destination, e.tcp), e)
					return err
				})
			}
			return group.Wait()
		})
		if err != nil {
			return nil, probe.Unchecked(fmt.Errorf("asking through pod %s: %w", r.pod.Name, err))
		}
		copy(answers[first:], got)
	}
	return answers, nil
}

// batchSize is how many subjects are asked about at once.
const batchSize = 24

// bestAnswer asks all of a subject's questions at once, and waits for no more answers than the expectation needs.
func bestAnswer(through *tunnel, port int, e expectation) (best answer, err error) {
	type result struct {
		answer
		err error
	}
	results := make(chan result, len(e.questions))
	for _, q := range e.questions {
		go func() {
			reply, err := through.exchange(port, relayTimeout, queryOf(q))
			results <- result{answer{reply, strings.HasPrefix(q.Name, madeUp)}, err}
		}()
	}
	for range e.questions {
		next := <-results
		if _, silent := errors.AsType[silence](next.err); next.err != nil && !silent {
			return answer{}, next.err
		}
		if next.isBetterThan(best) {
			best = next.answer
		}
		if e.isMetBy(best) && (e.least < found || !best.madeUp) {
			break
		}
	}
	return best, nil
}

// baseline returns, for the subjects that a destination answers, the expectation that they stay answered.
func (r *relay) baseline(ctx context.Context, destination string, subjects []subject, at entrance) (kept []expectation, err error) {
	all := expectationsOf(subjects, at)
	answers, err := r.survey(ctx, destination, all)
	for i, answer := range answers {
		if e, answered := all[i].like(answer); answered {
			kept = append(kept, e)
		}
	}
	return kept, err
}

// expectationsOf expects records for each subject, over each of an entrance's protocols.
func expectationsOf(subjects []subject, at entrance) (all []expectation) {
	for _, s := range subjects {
		if at.udp {
			all = append(all, expectation{s, false, found})
		}
		if at.tcp {
			all = append(all, expectation{s, true, found})
		}
	}
	return all
}

// lost returns the expectations that a destination doesn't meet.
func (r *relay) lost(ctx context.Context, destination string, expectations []expectation) (lost losses, err error) {
	answers, err := r.survey(ctx, destination, expectations)
	for i, answer := range answers {
		if !expectations[i].isMetBy(answer) {
			lost = append(lost, loss{expectations[i], answer})
		}
	}
	return lost, err
}

// insist asks again about what a destination leaves unanswered, for some time. Its error is losses, or unchecked.
func (r *relay) insist(ctx context.Context, destination string, expectations []expectation, limit time.Duration) error {
	return probe.Retry(ctx, limit, func(ctx context.Context) error {
		lost, err := r.lost(ctx, destination, expectations)
		if err != nil || len(lost) == 0 {
			return err
		}
		expectations = lost.expectations()
		return lost
	})
}

// burst asks one question some hundreds of times, from many connections at once. The answers don't matter.
func (r *relay) burst(ctx context.Context, destination string, e expectation) {
	const connections, each = 16, 20
	_ = withTunnel(ctx, r.client, r.pod.Namespace, r.pod.Name, func(through *tunnel) error {
		return probe.All(make([]struct{}, connections), func(struct{}) error {
			_, err := through.exchange(r.port(destination, e.tcp), relayTimeout, slices.Repeat([]*dns.Msg{queryOf(e.questions[0])}, each)...)
			return err
		})
	})
}
