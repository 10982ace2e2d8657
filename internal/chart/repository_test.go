package chart

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLoginGoesOnlyToTheRepository(t *testing.T) {
	mirror, site, project := newSite(t, "2.0.0", "3.0.0"), unstartedSite(t, "1.0.0"), newProject(t)
	site.list("2.0.0", mirror.URL+"/dns-2.0.0.tgz", "")
	site.list("3.0.0", "moved.tgz", "")
	site.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/moved.tgz" {
			http.Redirect(w, r, mirror.URL+"/dns-3.0.0.tgz", http.StatusFound)
			return true
		}
		return demandLogin(w, r)
	}
	site.Start()

	assert.Contains(t, project.refusal(site.source("1.0.0")), "401 Unauthorized: check repositoryOpts.username")
	for _, version := range []string{"1.0.0", "2.0.0", "3.0.0"} {
		source := site.source(version)
		source.Login = login
		assert.Equal(t, version, project.get(source).Version)
	}
	require.Len(t, mirror.asked(""), 2)
	for _, request := range mirror.asked("") {
		assert.Empty(t, request.Header.Get("Authorization"))
		assert.Empty(t, request.Referer())
	}
}

func TestCredentialsInAURLStayThere(t *testing.T) {
	site, project := unstartedSite(t, "1.0.0"), newProject(t)
	site.intercept = demandLogin
	site.Start()
	source := site.source("1.0.0")
	source.Repo = strings.Replace(site.URL, "://", "://robot:"+password+"@", 1) + "?token=" + password

	project.lock(source)
	assert.Equal(t, password, site.asked(".tgz")[0].URL.Query().Get("token"))
	lock, err := os.ReadFile(filepath.Join(project.dir, lockName))
	require.NoError(t, err)
	assert.NotContains(t, string(lock), password)

	site.Close()
	project.forgetCache()
	assert.NotContains(t, project.refusal(source), password)
}

func TestPrivateAuthorityAndClientCertificate(t *testing.T) {
	site, project := unstartedSite(t, "1.0.0"), newProject(t)
	site.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	site.StartTLS()
	source := site.source("1.0.0")
	assert.Contains(t, project.refusal(source), "set repositoryOpts.caFile")

	source.CAFile = site.caFile(t)
	assert.Contains(t, project.refusal(source), "index.yaml")

	key, err := x509.MarshalPKCS8PrivateKey(site.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	source.CertFile, source.KeyFile = source.CAFile, tempFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	assert.Equal(t, "dns", project.get(source).Name)
}

func TestRetries(t *testing.T) {
	site, project := unstartedSite(t, "1.0.0"), newProject(t)
	site.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		code := map[int]int{1: http.StatusTooManyRequests, 2: http.StatusBadGateway}[len(site.asked(r.URL.Path))]
		if r.URL.Path == "/down.tgz" {
			code = http.StatusServiceUnavailable
		}
		if code != 0 {
			w.WriteHeader(code)
		}
		return code != 0
	}
	site.Start()
	assert.Equal(t, "dns", project.get(site.source("1.0.0")).Name)
	assert.Contains(t, project.refusal(Source{Chart: site.URL + "/down.tgz"}), "503")
	assert.Len(t, site.asked("down.tgz"), 1+maxRetries)
}

func TestHungServer(t *testing.T) {
	site, project := unstartedSite(t), newProject(t)
	site.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/stalls.tgz" {
			w.(http.Flusher).Flush()
		}
		<-r.Context().Done()
		return true
	}
	site.Start()
	for _, name := range []string{"/silent.tgz", "/stalls.tgz"} {
		store := project.run()
		store.timeouts.answer, store.timeouts.transfer = 50*time.Millisecond, 200*time.Millisecond
		_, err := store.Get(t.Context(), Source{Chart: site.URL + name})
		var timeout interface{ Timeout() bool }
		require.ErrorAs(t, err, &timeout)
		assert.True(t, timeout.Timeout())
	}
}

func TestArchiveURL(t *testing.T) {
	site, project := newSite(t), newProject(t)
	source := Source{Chart: site.URL + "/latest.tgz", Version: "5.0.0", Unpinned: true}
	for _, version := range []string{"1.0.0", "2.0.0"} {
		site.put("/latest.tgz", sample("dns", version).archive(t))
		assert.Equal(t, version, project.get(source).Version)
	}
	project.lock(source)
	site.Close()
	assert.True(t, project.get(source).Locked)
}
