package faults

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"fleet/internal/adopt/layouts"
	"fleet/internal/fleettest"
	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/sandbox"
)

// operation is a command to kill.
type operation struct {
	name, command string
	// prepare sets the scene, and returns the objects that must never be made anew.
	prepare func(*scene) []manifest.Ref
	// code is the command's exit code, killed before or not.
	code int
	// check is requireConverged unless it is set.
	check func(*scene)
	// heavy ones involve cert-manager, and are left to `make faults`.
	heavy bool
	// podsFail tells that the new pods fail, at which fleet stops the engine.
	podsFail bool
}

var issuerCRD = fleettest.Ref("CustomResourceDefinition", "", "issuers.cert-manager.io")

const crashes = "image: {tag: " + sandbox.TagCrashLoop + "}"

var operations = []operation{
	{name: "install", command: "up", prepare: history()},
	{name: "upgrade", command: "up", prepare: history("", "replicaCount: 3, podAnnotations: {a: b}")},
	{name: "automatic rollback", command: "up", prepare: history("", "probe: {trial: false}, "+crashes), code: 1, check: wentBack, podsFail: true},
	{name: "failed trial", command: "up", prepare: history("", crashes), code: 1, check: wentBack},
	{name: "rollback", command: "rollback -c a", prepare: history("", "replicaCount: 3", "replicaCount: 3"), check: wentBack},
	{name: "adoption", command: "adopt --all --yes", prepare: kubeadm},
	{name: "destroy", command: "destroy --all --addon coredns --yes --remove-dns", check: destroyed, prepare: func(s *scene) []manifest.Ref {
		history("", "replicaCount: 3", "replicaCount: 3")(s)
		return nil
	}},
	{name: "install of both", command: "up", heavy: true, prepare: func(s *scene) []manifest.Ref {
		s.Configure("")
		return nil
	}},
	{name: "adoption of CRDs", command: "adopt --all --yes", heavy: true, prepare: func(s *scene) []manifest.Ref {
		s.Configure("addons: {coredns: {enabled: false}}")
		layouts.CertManagerCRDs(s.T, s.Path("charts/cert-manager")).Apply(s.T, s.a.Config)
		s.a.Create(`{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: kept, namespace: default},
 spec: {secretName: kept, dnsNames: [a.example.com], issuerRef: {name: any}}}`)
		return []manifest.Ref{issuerCRD, fleettest.Ref("Certificate", "default", "kept")}
	}},
}

// history applies CoreDNS's settings in turn, and leaves the last in the file unapplied.
func history(settings ...string) func(*scene) []manifest.Ref {
	return func(s *scene) (kept []manifest.Ref) {
		for i, one := range settings {
			if s.Configure(dnsOnly(one)); i < len(settings)-1 {
				s.JSON(0, "up")
				kept = []manifest.Ref{dnsService}
			}
		}
		return kept
	}
}

func kubeadm(s *scene) []manifest.Ref {
	layouts.Kubeadm(s.T).Apply(s.T, s.a.Config)
	// Without ready pods there is no trial, and so there would be fewer writes than in the rehearsal.
	require.Eventually(s.T, func() bool {
		return s.a.Field(dnsPods, "status", "readyReplicas") == s.a.Field(dnsPods, "spec", "replicas")
	}, time.Minute, 50*time.Millisecond)
	offer := s.JSON(1, "adopt", "--all", "--dry-run", "--show-values").Addon("a", "coredns").Suggested
	s.Configure(offer + "\noverrides: [{selector: name=a, addons: {certManager: {enabled: false}}}]")
	return []manifest.Ref{fleettest.Ref("Service", "kube-system", "kube-dns"), dnsPods}
}

func wentBack(s *scene) {
	s.Configure(dnsOnly(""))
	s.requireConverged()
	s.a.RequireDNS()
}

func destroyed(s *scene) {
	assert.Nil(s.T, s.a.Release("coredns"))
	assert.Nil(s.T, s.a.Get(dnsPods))
	assert.Nil(s.T, s.a.Get(dnsService))
	assert.NoFileExists(s.T, s.Path(checkpointFile))
	assert.Empty(s.T, filesIn(s.T, s.Path(".fleet/state/.pulumi/locks")))
	s.JSON(0, "reconcile").Requires("a skipped")
}

// The provider runs inside the engine's process, so there is no third to kill.
var victims = []string{"fleet", "engine", "both"}

// point is a moment to kill at: just before the API server gets a write, or just after.
type point struct {
	write  int
	after  bool
	victim string
}

func (p point) String() string {
	return fmt.Sprintf("%s %s write %d", p.victim, map[bool]string{false: "before", true: "after"}[p.after], p.write)
}

func TestKillItAnywhere(t *testing.T) {
	t.Parallel()
	all := os.Getenv("FLEET_TEST_FAULTS") == "all"
	sets, each := []fleettest.Charts{chartsAtHand()}, 1
	if all {
		sets, each = []fleettest.Charts{fleettest.StandIns, fleettest.Official}, 2*len(victims)-1
	}
	// Most of a case is the wait for the dead run's Lease, so more run at once than -parallel allows.
	slots := make(chan struct{}, 6)
	var cases sync.WaitGroup
	defer cases.Wait()
	run := func(name string, test func(*testing.T)) {
		slots <- struct{}{}
		defer func() { <-slots }()
		t.Run(name, test)
	}
	for _, charts := range sets {
		for i, op := range operations {
			if op.heavy && !all {
				continue
			}
			name := string(charts) + "/" + op.name
			cases.Go(func() {
				var engineRuns []bool
				run(name+"/rehearsal", func(t *testing.T) { engineRuns = rehearse(newScene(t, charts), op) })
				for _, at := range choose(name, engineRuns, i, each) {
					cases.Go(func() { run(name+"/"+at.String(), func(t *testing.T) { killAt(newScene(t, charts), op, at) }) })
				}
			})
		}
	}
}

// rehearse runs an operation undisturbed, and tells for each of its writes whether an engine was running.
func rehearse(s *scene, op operation) (engineRuns []bool) {
	op.prepare(s)
	var mu sync.Mutex
	s.watch(op, func(fleet *process, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		engineRuns = append(engineRuns, fleet.engine() != 0)
	}).requireExit(op.code)
	require.NotEmpty(s.T, engineRuns, "there is no write to kill at")
	return engineRuns
}

// watch runs an operation to its end, and calls see before each of its writes.
func (s *scene) watch(op operation, see func(*process, *http.Request)) (fleet *process) {
	started := make(chan struct{})
	var podsChanged atomic.Bool
	s.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if <-started; !isChange(r) {
			return false
		}
		// Failing pods race with Helm's last writes. Holding those back until fleet has
		// stopped the engine lets the pods win each time, so that every run makes the same writes.
		if op.podsFail && podsChanged.Load() && fleet.engine() != 0 {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		}
		if r.Context().Err() != nil {
			return true
		}
		see(fleet, r)
		podsChanged.CompareAndSwap(false, writesDeployment(r))
		return false
	})
	defer s.proxy.Intercept(nil)
	fleet = s.start(strings.Fields(op.command)...)
	close(started)
	<-fleet.ended
	return fleet
}

// choose draws points by the seed, with the victims in turn from first.
func choose(name string, engineRuns []bool, first, count int) (points []point) {
	seed := fnv.New64()
	seed.Write([]byte(name + cmp.Or(os.Getenv("FLEET_TEST_SEED"), "1")))
	for _, n := range rand.New(rand.NewPCG(seed.Sum64(), 0)).Perm(2 * len(engineRuns)) {
		at := point{write: n/2 + 1, after: n%2 == 1, victim: "fleet"}
		if engineRuns[n/2] {
			at.victim = victims[(first+len(points))%len(victims)]
		}
		if len(points) < count {
			points = append(points, at)
		}
	}
	return points
}

func killAt(s *scene, op operation, at point) {
	t := s.T
	uids := map[manifest.Ref]types.UID{}
	for _, ref := range op.prepare(s) {
		uids[ref] = s.a.Get(ref).GetUID()
	}

	var writes, engine atomic.Int64
	killed := s.watch(op, func(fleet *process, r *http.Request) {
		if writes.Add(1) != int64(at.write) {
			return
		}
		t.Log("killed at", r.Method, r.URL.Path)
		if at.after {
			s.deliver(r)
		}
		pid := fleet.engine()
		engine.Store(int64(pid))
		if at.victim != "fleet" && pid != 0 {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		if at.victim != "engine" {
			_ = syscall.Kill(fleet.pid, syscall.SIGKILL)
		}
		panic(http.ErrAbortHandler) // the request goes no further
	})
	require.GreaterOrEqual(t, writes.Load(), int64(at.write), "the kill point was never reached\n%s", killed.output())
	if pid := int(engine.Load()); pid != 0 {
		requireGone(t, pid)
	} else {
		require.Equal(t, "fleet", at.victim, "there was no engine to kill")
	}

	s.JSON(op.code, strings.Fields(op.command)...)
	if op.check != nil {
		op.check(s)
	} else {
		s.requireConverged()
	}
	for ref, uid := range uids {
		assert.Equal(t, uid, s.a.Get(ref).GetUID(), "%s was made anew", ref)
	}
}

func TestAKilledAutomaticRollbackIsFinished(t *testing.T) {
	t.Parallel()
	s := installed(t)
	s.Configure(dnsOnly("probe: {trial: false}, " + crashes))
	var writes atomic.Int32
	goingBack, _ := s.pauseAt(func(r *http.Request) bool { return writesDeployment(r) && writes.Add(1) == 2 })
	fleet := s.start("up")
	fleet.reach(goingBack)
	require.NoError(t, syscall.Kill(fleet.pid, syscall.SIGKILL))
	<-fleet.ended

	assert.Equal(t, "pending-rollback", s.a.Release("coredns").Status)
	s.JSON(1, "up").Requires("a rolledBack")
	wentBack(s)
}

func TestARunKilledBeforeItsProbesHasNotPassedItsWave(t *testing.T) {
	t.Parallel()
	s := newScene(t, chartsAtHand(), "b")
	s.Configure(dnsOnly("") + "rollout: {waves: [{name: canary, selector: name=a}]}")
	probing, _ := s.pauseAt(isProbe)
	fleet := s.start("up")
	fleet.reach(probing)
	require.NoError(t, syscall.Kill(fleet.pid, syscall.SIGKILL))
	<-fleet.ended

	assert.Equal(t, "deployed", s.a.Release("coredns").Status)
	s.JSON(1, "up", "--wave", "rest").Requires("b blocked")
	s.hurry()
	assert.Equal(t, plan.Unverified, s.JSON(0, "up").Requires("a changed, b changed").Addon("a", "coredns").State)
	assert.Equal(t, 1, s.a.Revision("coredns"))
}
