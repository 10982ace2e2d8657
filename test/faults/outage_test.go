package faults

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/plan"
)

type trouble func(http.ResponseWriter, *http.Request) bool

func answering(status int) trouble {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, http.StatusText(status), status)
		return true
	}
}

func hanging(_ http.ResponseWriter, r *http.Request) bool {
	<-r.Context().Done()
	return true
}

// from troubles every request from the first that matches.
func (then trouble) from(matches func(*http.Request) bool) trouble {
	var begun atomic.Bool
	return func(w http.ResponseWriter, r *http.Request) bool {
		if matches(r) {
			begun.Store(true)
		}
		return begun.Load() && then(w, r)
	}
}

// only troubles the requests that match.
func (then trouble) only(matches func(*http.Request) bool) trouble {
	return func(w http.ResponseWriter, r *http.Request) bool { return matches(r) && then(w, r) }
}

// once troubles the first try of each request.
func (then trouble) once() trouble {
	var tried sync.Map
	return func(w http.ResponseWriter, r *http.Request) bool {
		_, before := tried.LoadOrStore(r.Method+r.URL.Path, true)
		return !before && then(w, r)
	}
}

func TestBriefTroubleIsRiddenOut(t *testing.T) {
	t.Parallel()
	s := newScene(t, chartsAtHand())
	for i, status := range []int{http.StatusTooManyRequests, http.StatusInternalServerError} {
		s.Configure(dnsOnly(fmt.Sprint("replicaCount: ", i+1)))
		s.proxy.Intercept(answering(status).once())
		s.JSON(0, "up").Requires("a changed")
	}

	t.Log("a token that expires in mid-run is renewed")
	s.WriteFile("login", `#!/bin/sh
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "'"$(cat token)"'"}}'`)
	require.NoError(t, os.Chmod(s.Path("login"), 0o700))
	s.WriteFile("token", "first")
	s.WriteFile("ca.pem", string(s.proxy.Config.CAData))
	s.WriteFile("kubeconfig", fmt.Sprintf(`
clusters: [{name: a, cluster: {server: %q, certificate-authority: ca.pem}}]
contexts: [{name: a, context: {cluster: a, user: a}}]
users: [{name: a, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login, interactiveMode: Never}}}]`, s.proxy.Config.Host))
	expired := answering(http.StatusUnauthorized).from(writesDeployment)
	s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if writesDeployment(r) {
			assert.NoError(t, os.WriteFile(s.Path("token"), []byte("second"), 0o600))
		}
		if r.Header.Get("Authorization") == "Bearer first" && expired(w, r) {
			return true
		}
		r.Header.Set("Authorization", "Bearer "+s.a.Config.BearerToken)
		return false
	})
	s.Configure(dnsOnly("replicaCount: 3"))
	s.JSON(0, "up").Requires("a changed")
	assert.Equal(t, 3, s.a.Revision("coredns"))
	s.requireConverged()
}

func TestAnAPIServerThatRestarts(t *testing.T) {
	t.Parallel()
	s := installed(t)
	writing, resume := s.pauseAt(writesDeployment)
	fleet := s.start("up")
	fleet.reach(writing)
	restarted := make(chan error)
	go func() { restarted <- s.a.RestartAPIServer(t.Context()) }()
	resume()
	require.NoError(t, <-restarted)
	if <-fleet.ended; fleet.code != 0 { // it took longer than a Lease is trusted
		s.JSON(0, "up")
	}
	s.requireConverged()
}

func TestAnOutageIsNoVerdictOnTheChange(t *testing.T) {
	t.Parallel()
	createsObject := func(r *http.Request) bool { return isChange(r) && strings.HasSuffix(r.URL.Path, "/configmaps") }
	for name, outage := range map[string]func(*scene) trouble{
		"all hangs":              func(*scene) trouble { return trouble(hanging).from(writesDeployment) },
		"a write hangs":          func(*scene) trouble { return trouble(hanging).only(writesDeployment).once() },
		"a write gets 500":       func(*scene) trouble { return answering(http.StatusInternalServerError).only(createsObject) },
		"the probe gets 429":     func(*scene) trouble { return answering(http.StatusTooManyRequests).only(isProbe) },
		"the credential expires": func(*scene) trouble { return answering(http.StatusUnauthorized).from(writesDeployment) },
		"an answer is lost": func(s *scene) trouble {
			return trouble(func(w http.ResponseWriter, r *http.Request) bool {
				s.deliver(r)
				return answering(http.StatusGatewayTimeout)(w, r)
			}).only(createsObject).once()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := installed(t)
			s.WriteFile("charts/coredns/templates/extra.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: extra}\n")
			s.proxy.Intercept(outage(s))
			troubled := s.JSON(1, "up", "--timeout", "12s")
			t.Log(troubled.Results(), troubled.Cluster("a").Reason)
			assert.NotContains(t, troubled.Cluster("a").Reason, "--retry")

			s.proxy.Intercept(nil)
			s.hurry()
			s.JSON(0, "up").Requires("a changed")
			s.requireConverged()
		})
	}
}

func TestAChangeThatCannotBeRepairedIsStillProbed(t *testing.T) {
	t.Parallel()
	s := installed(t)
	s.Configure(dnsOnly("replicaCount: 3, probe: {names: [nowhere.invalid]}"))
	s.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if writesDeployment(r) { // as a server does that drops a field
			r.Body, r.ContentLength = io.NopCloser(strings.NewReader("{}")), 2
		}
		return false
	})
	s.JSON(1, "up", "--timeout", "6s").Requires("a rolledBack")
}

func TestAFailedReadIsNeverInSync(t *testing.T) {
	t.Parallel()
	s := newScene(t, fleettest.StandIns)
	s.JSON(0, "up")
	for _, resource := range []string{"/secrets", "/deployments", "/configmaps"} {
		s.proxy.Intercept(answering(http.StatusForbidden).only(func(r *http.Request) bool { return strings.Contains(r.URL.Path, resource) }))
		assert.Equal(t, plan.Unknown, s.JSON(1, "up").Requires("a failed").Addon("a", "coredns").State, resource)
	}
}
