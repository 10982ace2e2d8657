package guard

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"fleet/internal/kube"
	"fleet/internal/manifest"
)

func verify(c *kube.Client, target Target, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return Verify(ctx, c, target)
}

// assertFails waits for Verify to fail in a certain way, without sitting out its patience.
func (c cluster) assertFails(t *testing.T, target Target, says string) {
	t.Helper()
	timeout := 200 * time.Millisecond
	eventually(t, func(t *assert.CollectT) {
		timeout += 100 * time.Millisecond
		err := verify(c.Client, target, timeout)
		assert.ErrorContains(t, err, says)
		assert.NotErrorIs(t, err, ErrUnchecked)
	})
}

// leastAccount returns a client with just the permissions that Needs names.
func (c cluster) leastAccount(t *testing.T, target Target) *kube.Client {
	needs := &kube.Needs{}
	Needs(target, needs)
	lacking, ok := errors.AsType[*kube.MissingError](c.account(t, "nobody").CheckAccess(t.Context(), needs))
	require.True(t, ok)
	var rules []rbacv1.PolicyRule
	for _, missing := range lacking.Missing { // such as "create, get certificates.cert-manager.io in fleet-system"
		missing, _, _ = strings.Cut(missing, " in ")
		words := strings.Fields(strings.ReplaceAll(missing, ",", ""))
		resource := schema.ParseGroupResource(words[len(words)-1])
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{resource.Group}, Resources: []string{resource.Resource}, Verbs: words[:len(words)-1]})
	}
	return c.account(t, "least", rules...)
}

func TestVerifyAsksRealDNS(t *testing.T) {
	t.Parallel()
	onBothCharts(t, "coredns", func(t *testing.T, chart charted) {
		c := newCluster(t)
		target := c.install(t, chart.release(t, "")).target()
		target.Names = []string{"example.com"}
		require.NoError(t, verify(c.leastAccount(t, target), target, time.Minute))

		target.Names = []string{"example.com", "nowhere.invalid"}
		c.assertFails(t, target, "nowhere.invalid gave NXDOMAIN")

		broken := chart.release(t, raw(servers(usual("template ANY ANY cluster.local | rcode NXDOMAIN"))))
		assert.Empty(t, Static(broken))
		c.assertFails(t, c.install(t, broken).target(), "kubernetes.default.svc.cluster.local gave NXDOMAIN")
	})
}

func TestVerifyOnOtherCorefiles(t *testing.T) {
	t.Parallel()
	c, chart := newCluster(t), standIn(t, "coredns")
	install := func(values string) Target {
		return c.install(t, chart.release(t, raw("replicaCount: 1, "+values))).target()
	}

	elsewhere := install(strings.NewReplacer("cluster.local", "k8s.example", "port: 53", "port: 1053, servicePort: 53").Replace(servers(usual())))
	assert.NoError(t, verify(c.Client, elsewhere, time.Minute))

	t.Run("without permission to port-forward", func(t *testing.T) {
		rules := rbacv1.PolicyRule{APIGroups: []string{"", "apps", "discovery.k8s.io"}, Verbs: []string{"get", "list"},
			Resources: []string{"pods", "services", "deployments", "replicasets", "endpointslices"}}
		err := verify(c.account(t, "onlooker", rules), elsewhere, time.Minute)
		assert.ErrorIs(t, err, ErrUnchecked)
		assert.True(t, apierrors.IsForbidden(err), "%v", err)
	})
	t.Run("a Corefile from outside the release", func(t *testing.T) {
		outside := elsewhere
		outside.Objects = append(elsewhere.Objects.OfKind("Service"), elsewhere.Objects.OfKind("Deployment")...)
		outside.Names = []string{"kubernetes.default.svc.k8s.example"}
		assert.NoError(t, verify(c.Client, outside, time.Minute))
	})

	zone := install(authoritative)
	zone.Names = []string{"www.example.org"}
	assert.NoError(t, verify(c.Client, zone, time.Minute))

	c.assertFails(t, install(servers(usual("hosts | 192.0.2.1 kubernetes.default.svc.cluster.local"))), "gave 192.0.2.1, not the API Service's address 10.96.0.1")
	c.assertFails(t, install("service: {selector: {nothing: here}}"), "name none of its pods")
	assert.ErrorContains(t, verify(c.Client, install(servers(usual("cache soon later | what"))), time.Minute), "CrashLoopBackOff")
}

func TestVerifyWaitsForTheWholeRollout(t *testing.T) {
	t.Parallel()
	c, chart := newCluster(t), standIn(t, "coredns")
	tagged := func(tag string) Target { return c.install(t, chart.release(t, "image: {tag: "+tag+"}")).target() }
	c.assertFails(t, chart.release(t, "").target(), "waiting for Deployment kube-system/coredns to exist")
	require.NoError(t, verify(c.Client, tagged("good"), time.Minute))

	c.assertFails(t, tagged("never-ready"), "0 of 2 updated and ready, 1 old; pod coredns-")
	for tag, says := range map[string]string{"no-such-image": "ImagePullBackOff: Back-off pulling", "crash-loop": "exit code 1, Error: simulated crash"} {
		target := tagged(tag)
		err := verify(c.Client, target, time.Minute)
		assert.ErrorContains(t, err, says)
		assert.True(t, isFinal(err), "it must fail early")

		target.Patient = true
		assert.False(t, isFinal(verify(c.Client, target, 300*time.Millisecond)))
	}
	assert.NoError(t, verify(c.Client, tagged("good"), time.Minute), "the failing pods are not the new ones")
}

func TestVerifyWaitsForJobsOnRequest(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	job := func(tag string) Target {
		objects := parse(t, `{apiVersion: batch/v1, kind: Job, metadata: {name: `+tag+`},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: "job:`+tag+`"}]}}}}`)
		c.apply(t, "default", objects)
		return Target{Namespace: "default", Objects: objects, WaitForJobs: true}
	}
	assert.NoError(t, verify(c.Client, job("done"), time.Minute))
	endless := job("never-ready")
	c.assertFails(t, endless, "waiting for Job never-ready")
	endless.WaitForJobs = false
	assert.NoError(t, verify(c.Client, endless, time.Minute))
}

func TestAnUnreachableServerIsNoFailedProbe(t *testing.T) {
	gone := httptest.NewTLSServer(nil)
	gone.Close()
	c, err := kube.New(&rest.Config{Host: gone.URL})
	require.NoError(t, err)
	assert.ErrorIs(t, verify(c, standIn(t, "coredns").release(t, "").target(), 100*time.Millisecond), ErrUnchecked)
}

func TestAStoppedRunIsNoFailedProbe(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	assert.ErrorIs(t, retry(ctx, untilDeadline, func(context.Context) error {
		time.AfterFunc(10*time.Millisecond, cancel)
		return errors.New("not ready yet")
	}), ErrUnchecked)
}

func TestVerifyCertManager(t *testing.T) {
	t.Parallel()
	onBothCharts(t, "cert-manager", func(t *testing.T, chart charted) {
		c, r := newCluster(t), chart.release(t, "")
		c.assertFails(t, Target{Objects: r.Objects.OfKind(crdKind)}, "to be established")
		target := c.install(t, r).target()
		assertCleanedUp := func() {
			t.Helper()
			for _, resource := range []schema.GroupVersionResource{certificates, issuers, corev1.SchemeGroupVersion.WithResource("secrets")} {
				_, err := c.Metadata.Resource(resource).Namespace(kube.Namespace).Get(t.Context(), probeName, metav1.GetOptions{})
				assert.True(t, apierrors.IsNotFound(err), "%s: %v", resource.Resource, err)
			}
		}
		require.NoError(t, verify(c.Client, target, time.Minute))
		assert.ErrorIs(t, verify(c.reader(), target, time.Minute), ErrUnchecked)

		leftover := parse(t, "{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: fleet-probe}, spec: {ca: {secretName: none}}}")
		c.apply(t, kube.Namespace, leftover)
		require.NoError(t, verify(c.Client, target, time.Minute))
		assertCleanedUp()

		c.apply(t, kube.Namespace, leftover)
		target.Issue = true
		require.NoError(t, verify(c.leastAccount(t, target), target, time.Minute))
		assertCleanedUp()

		c.apply(t, r.Namespace, chart.release(t, "replicaCount: 0").Objects.OfKind("Deployment"))
		c.assertFails(t, target, "waiting for a self-signed Certificate to be issued")
		assertCleanedUp()

		c.apply(t, r.Namespace, chart.release(t, "webhook: {image: {tag: webhook-down}}").Objects.OfKind("Deployment"))
		c.assertFails(t, target, "waiting for the webhook to admit a Certificate")
	})
}

func TestWatch(t *testing.T) {
	t.Parallel()
	c, chart := newCluster(t), standIn(t, "cert-manager")
	// watch starts a Watch as a rollout does, and applies objects once it has had its first look.
	watch := func(r Release, objects manifest.Set, timeout time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		requests := make(chan struct{}, 1000)
		config := rest.CopyConfig(c.Config)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return counting{next, requests} })
		client, err := kube.New(config)
		require.NoError(t, err)
		result := make(chan error, 1)
		go func() { result <- Watch(ctx, client, r.target(), r.Hooks) }()
		for range len(r.Objects.OfKind("Deployment")) + len(r.Hooks.OfKind("Job")) + 1 {
			select {
			case <-requests:
			case <-ctx.Done():
			}
		}
		c.apply(t, r.Namespace, objects)
		return <-result
	}

	crashing := chart.release(t, "image: {tag: crash-loop}")
	assert.ErrorContains(t, watch(crashing, crashing.Objects, time.Minute), "CrashLoopBackOff")

	cure := chart.release(t, "")
	assert.NoError(t, watch(cure, nil, 300*time.Millisecond), "the old pods are not the change's fault")
	other := chart.release(t, "image: {tag: no-such-image}")
	assert.NoError(t, watch(cure, other.Objects.OfKind("Deployment"), time.Second), "nor are those of another template")

	hook := chart.release(t, "startupapicheck: {image: {tag: no-such-image}}")
	assert.ErrorContains(t, watch(hook, hook.Hooks, time.Minute), "pod cert-manager-startupapicheck-")
}

type counting struct {
	next     http.RoundTripper
	requests chan<- struct{}
}

func (c counting) RoundTrip(request *http.Request) (*http.Response, error) {
	select {
	case c.requests <- struct{}{}:
	default:
	}
	return c.next.RoundTrip(request)
}

func TestWhatCountsAsACrashLoop(t *testing.T) {
	crashed := func(job string, restarts int32, ran time.Duration) error {
		start := time.Now()
		return podFailure(corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{batchv1.JobNameLabel: job}},
			Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
				RestartCount: restarts,
				State:        corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
				LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
					StartedAt: metav1.NewTime(start), FinishedAt: metav1.NewTime(start.Add(ran)),
				}},
			}}},
		})
	}
	assert.NoError(t, crashed("", 1, 0))
	assert.Error(t, crashed("", 2, time.Minute))
	assert.NoError(t, crashed("startupapicheck", 3, time.Minute))
	assert.Error(t, crashed("startupapicheck", 3, 0))
}
