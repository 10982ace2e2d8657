//go:build node

package node

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"fleet/internal/fleettest"
	"fleet/internal/probe"
	"fleet/internal/trial"
)

func TestPodsThatAreHardToPlace(t *testing.T) {
	const alone = `replicaCount: 1, affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
  [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {k8s-app: coredns}}}]}}`
	n := installed(t, quickly)
	tried := func(t *testing.T, o outcome) {
		assert.Positive(t, o.trial)
		assert.NotContains(t, o.output, "without a trial")
	}

	t.Run("a quota with room for one more pod", func(t *testing.T) {
		n.a.Create("{apiVersion: v1, kind: ResourceQuota, metadata: {name: pods, namespace: kube-system}, spec: {hard: {pods: 3}}}")
		quota := fleettest.Ref("ResourceQuota", "kube-system", "pods")
		defer n.a.Delete(quota)
		require.Eventually(t, func() bool { return n.a.Field(quota, "status", "used", "pods") == "2" }, time.Minute, 100*time.Millisecond)
		o := n.change(t, "podLabels: {step: quota}, rollingUpdate: {maxUnavailable: 0}, "+servers("health | lameduck 2s"))
		n.isGood(t, o)
		assert.Contains(t, o.output, "exceeded quota")
	})
	t.Run("a node that is full", func(t *testing.T) {
		allocatable, err := strconv.Atoi(n.a.Field(fleettest.Ref("Node", "", n.name), "status", "allocatable", "cpu").(string))
		require.NoError(t, err)
		n.a.Create(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: filler, namespace: default}, spec: {terminationGracePeriodSeconds: 0,
  containers: [{name: it, image: "busybox:local", args: [sleep, inf], resources: {requests: {cpu: %dm}}}]}}`, 1000*allocatable-250))
		filler := fleettest.Ref("Pod", "default", "filler")
		defer n.a.Delete(filler)
		require.Eventually(t, func() bool { return n.a.Field(filler, "status", "phase") == "Running" }, time.Minute, 100*time.Millisecond)
		o := n.change(t, "podLabels: {step: full}, "+servers("health | lameduck 2s"))
		n.isGood(t, o)
		tried(t, o)
	})
	t.Run("pods that drop queries as they end, for want of a lameduck", func(t *testing.T) {
		for _, settings := range []string{"replicaCount: 4, " + servers("health"), "podLabels: {step: back}"} {
			o := n.change(t, "probe: {trial: false}, "+settings)
			require.Equal(t, 0, o.code, o.output)
		}
	})
	t.Run("a node that an autoscaler brings", func(t *testing.T) {
		defer n.autoscale(t, "pool", "new")()
		o := n.change(t, "nodeSelector: {pool: new}")
		n.isGood(t, o)
		tried(t, o)
	})
	t.Run("required anti-affinity and a host port, on the only node", func(t *testing.T) {
		exclusive := alone + ", " + strings.Replace(servers("health"), "plugins:", "hostPort: 5353, plugins:", 1)
		assert.Contains(t, n.refuse(t, exclusive).output, "no-room-for-new-pod")

		n.configure(exclusive + ", rollingUpdate: {maxUnavailable: 1}, probe: {trial: false}")
		n.Text(0, "up")
		o := n.change(t, exclusive+", rollingUpdate: {maxUnavailable: 1}, podLabels: {step: alone}")
		require.Equal(t, 0, o.code, o.output)
		tried(t, o)
	})
}

// autoscale plays Cluster Autoscaler. It tells of a node for a pod that has none, and labels
// the one node for it only once a trial would have given up.
func (n *node) autoscale(t *testing.T, key, value string) (stop func()) {
	var promised time.Time
	core := n.a.Client.Typed().CoreV1()
	return meanwhile(t, func(ctx context.Context) {
		pods, err := core.Pods("kube-system").List(ctx, metav1.ListOptions{LabelSelector: trial.Label})
		switch {
		case err != nil || len(pods.Items) == 0 || probe.Unschedulable(pods.Items[0]) == "":
		case promised.IsZero() || time.Since(promised) < 3*time.Second: // the first pod is replaced by one that requests nothing
			promised = cmp.Or(promised, time.Now())
			_, _ = core.Events("kube-system").Create(ctx, &corev1.Event{
				ObjectMeta: metav1.ObjectMeta{Name: pods.Items[0].Name}, Reason: "TriggeredScaleUp", Type: corev1.EventTypeNormal,
				InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: "kube-system", Name: pods.Items[0].Name, UID: pods.Items[0].UID},
			}, metav1.CreateOptions{})
		case time.Since(promised) > 15*time.Second:
			_, _ = core.Nodes().Patch(ctx, n.name, types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}}}`, key, value), metav1.PatchOptions{})
		}
	})
}

// meanwhile repeats a step until stop is called.
func meanwhile(t *testing.T, step func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { wait.UntilWithContext(ctx, step, 200*time.Millisecond) })
	return func() { cancel(); running.Wait() }
}

func TestNetworksThatAreClosed(t *testing.T) {
	const cutsUpstream = "-A PREROUTING -s 10.244.0.0/16 -d 10.200.0.53 -j DROP\n"
	n := installed(t, quickly)

	t.Run("NetworkPolicies that name all the pods' labels", func(t *testing.T) {
		n.a.Create(`
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny, namespace: kube-system}, spec: {podSelector: {}, policyTypes: [Ingress, Egress]}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: dns, namespace: kube-system}, spec: {ingress: [{}], egress: [{}],
  podSelector: {matchLabels: {k8s-app: coredns, app.kubernetes.io/name: coredns, app.kubernetes.io/instance: coredns}}}}`)
		defer n.enforce(t, func(corev1.Pod) bool { return true })()
		o := n.change(t, "podLabels: {step: policies}")
		n.isGood(t, o)
		assert.NotContains(t, o.output, "without a trial")
		assert.Contains(t, n.refuse(t, "upstreams: [10.200.0.99]").output, "failed its trial")
	})
	t.Run("a policy that fleet can't see", func(t *testing.T) {
		defer n.enforce(t, func(pod corev1.Pod) bool { return pod.Labels[trial.Label] == "" })()
		o := n.change(t, "podLabels: {step: unseen}", "--timeout", "40s")
		n.isGood(t, o)
		assert.Contains(t, o.output, "without a trial")
	})
	t.Run("an upstream that goes down in mid-change", func(t *testing.T) {
		revision := n.a.Revision("coredns")
		defer n.iptables(t, "")
		defer meanwhile(t, func(context.Context) {
			if n.a.Revision("coredns") > revision {
				n.iptables(t, cutsUpstream)
			}
		})()
		o := n.change(t, "podLabels: {step: outage}, stubDomains: {corp.test: [10.200.0.54]}")
		require.Equal(t, 0, o.code, o.output)
		assert.NotEmpty(t, o.lost)
	})
	t.Run("a cluster with no upstream", func(t *testing.T) {
		n.iptables(t, cutsUpstream)
		o := n.change(t, "podLabels: {step: isolated}")
		require.Equal(t, 0, o.code, o.output)
		assert.NotContains(t, o.output, "without a trial")
		assert.Less(t, o.trial, 15*time.Second)
	})
}

// enforce stands in for a network plugin, since the bridge knows no NetworkPolicy. Like a namespace that
// denies by default, it passes only the connections of a pod that is let, and that a policy with any rule selects.
func (n *node) enforce(t *testing.T, let func(corev1.Pod) bool) (stop func()) {
	var last string
	step := func(ctx context.Context) {
		pods, podsErr := n.a.Client.Typed().CoreV1().Pods("kube-system").List(ctx, metav1.ListOptions{})
		policies, err := n.a.Client.Typed().NetworkingV1().NetworkPolicies("kube-system").List(ctx, metav1.ListOptions{})
		if podsErr != nil || err != nil {
			return
		}
		rules := "-A PREROUTING -s 10.244.0.1 -j ACCEPT\n-A POSTROUTING ! -s 10.244.0.0/16 -j ACCEPT\n-A POSTROUTING -s 10.244.0.1 -j ACCEPT\n"
		for _, pod := range pods.Items {
			for _, policy := range policies.Items {
				if pod.Status.PodIP == "" || !let(pod) || !selects(policy, pod) {
					continue
				}
				if len(policy.Spec.Egress) > 0 {
					rules += "-A PREROUTING -s " + pod.Status.PodIP + " -j ACCEPT\n"
				}
				if len(policy.Spec.Ingress) > 0 {
					rules += "-A POSTROUTING -d " + pod.Status.PodIP + " -j ACCEPT\n"
				}
			}
		}
		rules += "-A PREROUTING -s 10.244.0.0/16 -m conntrack --ctstate NEW -j DROP\n-A POSTROUTING -d 10.244.0.0/16 -m conntrack --ctstate NEW -j DROP\n"
		if rules != last {
			n.iptables(t, rules)
			last = rules
		}
	}
	step(t.Context())
	stopEnforcing := meanwhile(t, step)
	return func() { stopEnforcing(); n.iptables(t, "") }
}

func selects(policy networkingv1.NetworkPolicy, pod corev1.Pod) bool {
	return labels.SelectorFromSet(policy.Spec.PodSelector.MatchLabels).Matches(labels.Set(pod.Labels))
}

// iptables replaces the test's rules in the node's network namespace.
func (n *node) iptables(t *testing.T, rules string) {
	command := exec.Command("ip", "netns", "exec", n.name, "iptables-restore", "--noflush", "--wait")
	command.Stdin = strings.NewReader("*mangle\n-F PREROUTING\n-F POSTROUTING\n" + rules + "COMMIT\n")
	output, err := command.CombinedOutput()
	assert.NoError(t, err, "%s", output)
}
