package probe_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"fleet/internal/addon"
	"fleet/internal/addon/addontest"
	"fleet/internal/addon/certmanager"
	"fleet/internal/addon/coredns"
	"fleet/internal/addon/spec"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/probe"
	"fleet/internal/sandbox"
	"fleet/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { os.Exit(sandboxtest.Main(m)) }

func TestVerifyWaitsForTheWholeRollout(t *testing.T) {
	t.Parallel()
	c, chart := addontest.NewCluster(t), addontest.StandIn(t, coredns.Addon)
	tagged := func(tag string) probe.Target { return c.Install(t, chart.Release(t, "image: {tag: "+tag+"}")).Target() }
	c.AssertFails(t, chart.Release(t, "").Target(), "waiting for Deployment kube-system/coredns to exist")
	require.NoError(t, addontest.Verify(c.Client, tagged("good"), time.Minute))

	c.AssertFails(t, tagged("never-ready"), "0 of 2 updated and ready, 1 old; pod coredns-")
	for tag, says := range map[string]string{"no-such-image": "ImagePullBackOff: Back-off pulling", "crash-loop": "exit code 1, Error: simulated crash"} {
		target := tagged(tag)
		err := addontest.Verify(c.Client, target, time.Minute)
		assert.ErrorContains(t, err, says)
		assert.True(t, probe.IsFinal(err), "it must fail early")

		target.Recovering = true
		assert.False(t, probe.IsFinal(addontest.Verify(c.Client, target, 300*time.Millisecond)))
	}
	assert.NoError(t, addontest.Verify(c.Client, tagged("good"), time.Minute), "the failing pods are not the new ones")
}

func TestVerifyWaitsForJobsOnRequest(t *testing.T) {
	t.Parallel()
	c := addontest.NewCluster(t)
	job := func(tag string) probe.Target {
		objects := addontest.Parse(t, `{apiVersion: batch/v1, kind: Job, metadata: {name: `+tag+`},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: "job:`+tag+`"}]}}}}`)
		c.Apply(t, "default", objects)
		return probe.Target{Addon: addon.Default{Spec: &spec.Kind{}}, Namespace: "default", Objects: objects, WaitForJobs: true}
	}
	assert.NoError(t, addontest.Verify(c.Client, job("done"), time.Minute))
	endless := job("never-ready")
	c.AssertFails(t, endless, "waiting for Job never-ready")
	endless.WaitForJobs = false
	assert.NoError(t, addontest.Verify(c.Client, endless, time.Minute))
}

func TestAnUnreachableServerIsNoFailedProbe(t *testing.T) {
	gone := httptest.NewTLSServer(nil)
	gone.Close()
	c, err := kube.New(&rest.Config{Host: gone.URL})
	require.NoError(t, err)
	assert.ErrorIs(t, addontest.Verify(c, addontest.StandIn(t, coredns.Addon).Release(t, "").Target(), 100*time.Millisecond), probe.ErrUnchecked)
}

func TestWatch(t *testing.T) {
	t.Parallel()
	c, chart := addontest.NewCluster(t), addontest.StandIn(t, certmanager.Addon)
	// watch starts a Watch as a rollout does, and applies objects once it has had its first look.
	watch := func(r addontest.Release, objects manifest.Set, timeout time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		requests := make(chan struct{}, 1000)
		config := rest.CopyConfig(c.Config)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return counting{next, requests} })
		client, err := kube.New(config)
		require.NoError(t, err)
		result := make(chan error, 1)
		go func() { result <- probe.Watch(ctx, client, r.Target(), r.Hooks) }()
		for range len(r.Objects.OfKind("Deployment")) + len(r.Hooks.OfKind("Job")) + 1 {
			select {
			case <-requests:
			case <-ctx.Done():
			}
		}
		c.Apply(t, r.Namespace, objects)
		return <-result
	}

	crashing := chart.Release(t, "image: {tag: crash-loop}")
	assert.ErrorContains(t, watch(crashing, crashing.Objects, time.Minute), "CrashLoopBackOff")

	cure := chart.Release(t, "")
	assert.NoError(t, watch(cure, nil, 300*time.Millisecond), "the old pods are not the change's fault")
	other := chart.Release(t, "image: {tag: no-such-image}")
	assert.NoError(t, watch(cure, other.Objects.OfKind("Deployment"), time.Second), "nor are those of another template")

	hook := chart.Release(t, "startupapicheck: {image: {tag: no-such-image}}")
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

func TestAPullThatWorksOnRetryIsNoVerdict(t *testing.T) {
	t.Parallel()
	c, r := addontest.NewCluster(t), addontest.StandIn(t, coredns.Addon).Release(t, "image: {tag: "+sandbox.TagFlakyPull+"}")
	ctx, stop := context.WithCancel(t.Context())
	watched := make(chan error, 1)
	go func() { watched <- probe.Watch(ctx, c.Client, r.Target(), nil) }()
	c.AssertFails(t, c.Install(t, r).Target(), "ImagePullBackOff")
	assert.NoError(t, addontest.Verify(c.Client, r.Target(), time.Minute))
	stop()
	assert.NoError(t, <-watched)
}
