package faults

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/plan"
	"fleet/internal/secret/secrettest"
)

// mangler is a template that does to a secret what charts do, and fails in the ways that they fail.
const mangler = `{{- $given := .Values.podAnnotations | default dict }}
{{- with .Values.topologySpreadConstraints }}{{ $_ := tpl (toYaml .) $ }}{{ end }}
{{- if and $given.refuse (not (hasPrefix "(" $given.refuse)) }}{{ fail (print (sha256sum $given.refuse) (upper $given.refuse)) }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: mangled, namespace: kube-system}
data:
  public: {{ $given.public | default "none" | quote }}
  {{- with $given.mangle }}
  upper: {{ upper . | toJson }}
  hash: {{ sha256sum . | trunc 12 | quote }}
  encoded: {{ print "user:" . | b64enc | quote }}
  last: {{ splitList " " . | last | toJson }}
  text: {{ print "ttl " $given.public "\n" (toYaml (dict "key" .)) | toJson }}
  {{- end }}
`

// ciphertext is what the state encrypts, in which four letters turn up by chance.
var ciphertext = regexp.MustCompile(`v1:[\w+/=:]+`)

// sieve is a scene that searches all that fleet leaves behind for pieces of each secret so far.
type sieve struct {
	*scene
	random  *rand.Rand
	secrets []secrettest.Secret
}

// plant gives a variable a new secret.
func (s *sieve) plant(variable string, words int, separators ...string) secrettest.Secret {
	planted := secrettest.New(s.random, words, separators...)
	s.secrets, s.Env = append(s.secrets, planted), append(s.Env, variable+"="+planted.Text)
	return planted
}

func (s *sieve) run(code int, line string) *fleettest.Result {
	s.T.Helper()
	result := s.JSON(code, strings.Fields(line+" --log-dir out --report out/r.txt --report out/r.md --report out/r.xml --report out/r.prom --report out/r.html")...)
	record := s.a.Record()
	if record != nil {
		record.Key = "" // four letters turn up in a random key by chance
	}
	stored, err := json.Marshal(record)
	require.NoError(s.T, err)
	places := filesIn(s.T, s.Path("out"))
	places["the output"], places["the record"] = result.Stdout+result.Stderr, string(stored)
	for path, text := range filesIn(s.T, s.Path(".fleet/state")) {
		places[path] = ciphertext.ReplaceAllString(text, "")
	}
	for place, text := range places {
		for _, planted := range s.secrets {
			assert.Empty(s.T, planted.FoundIn(text), "after %s, in %s:\n%.3000s", line, place, text)
			assert.NotContains(s.T, text, fmt.Sprintf("%x", sha256.Sum256([]byte(planted.Text)))[:12], "after %s, in %s", line, place)
		}
	}
	return result
}

func mangledFields(changes []plan.Change) map[string]plan.Field {
	fields := map[string]plan.Field{}
	for _, change := range changes {
		for _, field := range change.Fields {
			if change.Name == "mangled" {
				fields[field.Path] = field
			}
		}
	}
	return fields
}

func TestNoPieceOfASecretGetsOut(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		seed, _ := strconv.ParseUint(os.Getenv("FLEET_TEST_SEED"), 10, 64)
		s := &sieve{scene: newScene(t, charts), random: rand.New(rand.NewPCG(seed, uint64(len(charts))))}
		s.WriteFile("charts/coredns/templates/mangled.yaml", mangler)
		reason := func(code int, line, settings string) string {
			t.Helper()
			s.Configure(dnsOnly(settings))
			return s.run(code, line).Cluster("a").Reason
		}

		t.Log("renders that fail")
		s.plant("LONG", 14, " ")
		assert.Contains(t, reason(1, "preview", `topologySpreadConstraints: [{topologyKey: "{{ oops", matchLabelKeys: [{$env: LONG}]}]`), `topologyKey: '{{ oops'`)
		s.plant("AWKWARD", 8, secrettest.Awkward...)
		assert.Regexp(t, "(?s)mangled.yaml:3:.*helm template", reason(1, "preview", "podAnnotations: {refuse: {$env: AWKWARD}}"))
		s.WriteFile("tattle", "#!/bin/sh\ngrep upper: | base64 >&2; exit 1\n")
		require.NoError(t, os.Chmod(s.Path("tattle"), 0o700))
		assert.Contains(t, reason(1, "preview", "podAnnotations: {mangle: {$env: AWKWARD}}, helmOptions: {postrender: ./tattle}"), "exit status 1")

		t.Log("diffs")
		const mangled = "podAnnotations: {mangle: {$env: AWKWARD}, public: %s}"
		reason(0, "up --full", fmt.Sprintf(mangled, "horse"))
		rotated := s.plant("AWKWARD", 9, secrettest.Awkward...)
		s.Env = append(s.Env, "AWKWARD=horse battery "+rotated.Text)
		s.Configure(dnsOnly(fmt.Sprintf(mangled, "battery")))
		fields := mangledFields(s.run(0, "preview --full --out out/plan.json").Addon("a", "coredns").Changes)
		assert.Equal(t, plan.Field{Op: plan.Update, Path: "data.public", From: "horse", To: "battery"}, fields["data.public"])
		assert.Subset(t, fields["data.text"].Lines, []string{"-ttl horse", "+ttl battery"})
		assert.Equal(t, "(secret)", fields["data.hash"].To)
		s.Configure(dnsOnly(""))
		assert.Equal(t, "(secret)", mangledFields(s.run(0, "preview").Addon("a", "coredns").Changes)["data.hash"].From)

		t.Log("a finding, and a pod that repeats one word")
		const servers = "servers: [{zones: [{zone: .}], plugins: [{name: health}, {name: ready}, {name: kubernetes, parameters: cluster.local}, %s]}]"
		s.plant("TWO", 2, " ")
		s.Configure(dnsOnly(fmt.Sprintf(servers, "{name: {$env: TWO}}")))
		assert.Contains(t, fmt.Sprint(s.run(1, "preview").Addon("a", "coredns").Findings), `no plugin "(secret)"`)
		crashing := fmt.Sprintf(servers, "{name: forward, parameters: {$env: TWO}}")
		assert.Regexp(t, `(?s)failed its trial.*not an IP address or file: "\(secret\)"`, reason(1, "up", crashing))
		assert.Regexp(t, "(?s)CrashLoopBackOff.*kubectl -n kube-system describe pod coredns-.*rolled back to revision 1",
			reason(1, "up", "probe: {trial: false}, replicaCount: 3, "+crashing))

		t.Log("an address")
		s.Env = append(s.Env, "ADDRESS=10.96.0.10")
		s.Configure(dnsOnly("service: {clusterIP: {$env: ADDRESS}}"))
		s.run(0, "up")
		assert.Empty(t, s.a.Record().Addons["coredns"].ServiceIPs, "the record keeps no address that is a secret")

		t.Log("a webhook that answers with a hash and an encoding of its own")
		denied := s.plant("DENIED", 4, secrettest.Awkward...)
		s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			if !writesDeployment(r) {
				return false
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusBadRequest)
			_, _ = fmt.Fprintf(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 400, "message": %q}`,
				fmt.Sprintf(`admission webhook "policy" denied the request: %x %+q`, sha256.Sum256([]byte(denied.Text)), denied.Text))
			s.proxy.Intercept(nil)
			return true
		})
		assert.Regexp(t, "denied the request.*helm history", reason(1, "up", "podAnnotations: {other: {$env: DENIED}}"))
	})
}
