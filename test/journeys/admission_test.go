package journeys

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"fleet/internal/adopt/layouts"
	"fleet/internal/fleettest"
	"fleet/internal/kube"
	"fleet/internal/plan"
	"fleet/internal/record"
)

// mutator is a mutating webhook on loopback, whose policy a test can change.
type mutator struct {
	policy        atomic.Pointer[mutation]
	refuseDryRuns atomic.Bool
	calls         atomic.Int64
}

// mutation returns the JSON patch for a request.
type mutation func(*admissionv1.AdmissionRequest) []map[string]any

func (m *mutator) set(policy mutation) { m.policy.Store(&policy) }

func (m *mutator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	m.calls.Add(1)
	request := review.Request
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: !*request.DryRun || !m.refuseDryRuns.Load()}
	if policy := m.policy.Load(); policy != nil && response.Allowed {
		if patch := (*policy)(request); patch != nil {
			response.Patch, _ = json.Marshal(patch)
			response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}

// newMutator registers a webhook that changes nothing yet, and waits until the API server calls it.
func newMutator(t *testing.T, c *fleettest.Cluster) *mutator {
	m := &mutator{}
	server := httptest.NewTLSServer(m)
	t.Cleanup(server.Close)
	bundle, err := cert.EncodeCertificates(server.Certificate())
	require.NoError(t, err)
	c.Create(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: policy},
 webhooks: [{name: policy.example.com, clientConfig: {url: %q, caBundle: %s}, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Ignore,
  rules: [{apiGroups: ["*"], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, clusterissuers, secrets]}]}]}`,
		server.URL, base64.StdEncoding.EncodeToString(bundle)))
	require.Eventually(t, func() bool {
		_, err := c.Client.Typed().CoreV1().Secrets("default").Create(t.Context(),
			&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "any"}}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err == nil && m.calls.Load() > 0
	}, time.Minute, 20*time.Millisecond)
	return m
}

func addAt(path string, value any) []map[string]any {
	return []map[string]any{{"op": "add", "path": path, "value": value}}
}

// onPodSpecs is a policy for each Deployment's pods.
func onPodSpecs(changes ...func(*corev1.PodSpec)) mutation {
	return func(request *admissionv1.AdmissionRequest) []map[string]any {
		var deployment appsv1.Deployment
		if request.Kind.Kind != "Deployment" || json.Unmarshal(request.Object.Raw, &deployment) != nil {
			return nil
		}
		for _, change := range changes {
			change(&deployment.Spec.Template.Spec)
		}
		return addAt("/spec/template/spec", deployment.Spec.Template.Spec)
	}
}

func raiseCPU(least string) func(*corev1.PodSpec) {
	return func(pod *corev1.PodSpec) {
		if requests := pod.Containers[0].Resources.Requests; requests != nil && requests.Cpu().Cmp(resource.MustParse(least)) < 0 {
			requests[corev1.ResourceCPU] = resource.MustParse(least)
		}
	}
}

func injectSidecar(pod *corev1.PodSpec) {
	if len(pod.Containers) == 1 {
		pod.Containers = append(pod.Containers, corev1.Container{Name: "sidecar", Image: "busybox"})
	}
}

func dropMemoryLimit(pod *corev1.PodSpec) {
	delete(pod.Containers[0].Resources.Limits, corev1.ResourceMemory)
}

// tolerateAgain isn't idempotent: it appends at each write.
func tolerateAgain(pod *corev1.PodSpec) {
	pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Key: "spot", Operator: corev1.TolerationOpExists})
}

// stampTime never gives the same answer twice.
func stampTime(pod *corev1.PodSpec) {
	pod.Containers[0].Env[0].Value = time.Now().Format(time.RFC3339Nano)
}

// watched is a project with one cluster, which it reaches through a proxy.
type watched struct {
	*fleettest.Project
	a     *fleettest.Cluster
	proxy *fleettest.Proxy
}

func newWatched(t *testing.T, charts fleettest.Charts) watched {
	p := fleettest.New(t, charts, "a")
	proxy := fleettest.NewProxy(t, p.Clusters["a"].Config)
	p.Connect(map[string]*rest.Config{"a": proxy.Config})
	return watched{p, p.Clusters["a"], proxy}
}

// requireInSync returns the requests of an `up` that has nothing to do, and asks the server for no dry run.
func (w watched) requireInSync() int {
	w.T.Helper()
	w.proxy.Requests()
	w.JSON(0, "up").Requires("a unchanged")
	requests := w.proxy.Requests()
	require.Empty(w.T, slices.DeleteFunc(slices.Clone(requests), func(r string) bool { return strings.HasPrefix(r, "GET ") }))
	return len(requests)
}

// asReader runs a command with an account that may get and list, and nothing else.
func (w watched) asReader(command string) *fleettest.Result {
	w.T.Helper()
	if w.a.Get(fleettest.Ref("ClusterRole", "", "reader")) == nil {
		w.a.Create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader}, rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: reader},
 roleRef: {kind: ClusterRole, name: reader}, subjects: [{kind: User, name: reader}]}`)
		config := rest.CopyConfig(w.a.Config)
		config.Impersonate.UserName = "reader"
		reader, err := kube.New(config)
		require.NoError(w.T, err)
		require.Eventually(w.T, func() bool { _, err := reader.Identify(w.T.Context()); return err == nil }, time.Minute, 20*time.Millisecond)
	}
	w.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		r.Header.Set("Impersonate-User", "reader")
		return false
	})
	defer w.proxy.Intercept(nil)
	return w.JSON(0, command)
}

func (w watched) dnsPod() corev1.PodSpec {
	deployment, err := w.a.Client.Typed().AppsV1().Deployments(dnsPods.Namespace).Get(w.T.Context(), dnsPods.Name, metav1.GetOptions{})
	require.NoError(w.T, err)
	return deployment.Spec.Template.Spec
}

func (w watched) dnsCPU() string { return w.dnsPod().Containers[0].Resources.Requests.Cpu().String() }

// editAdmitted changes what the record knows of the server's changes to CoreDNS.
func (w watched) editAdmitted(edit func(*record.Admitted)) {
	w.a.EditRecord("coredns", func(entry *record.Entry) { edit(&entry.Admitted) })
}

func TestWhatAdmissionChangesIsNotDrift(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		w := newWatched(t, charts)
		a, hook := w.a, newMutator(t, w.a)
		configure := func(replicas string) {
			w.Configure(dnsOnly("replicaCount: " + replicas + ", service: {clusterIP: ''}, env: [{name: ADMITTED, value: never}], " +
				"resources: {limits: {cpu: 1}}, tolerations: [{key: own, operator: Exists}]"))
		}
		const cpuPath = "Deployment/coredns spec.template.spec.containers[coredns].resources.requests.cpu"
		editCPU := func() {
			a.Edit(dnsPods, `[{op: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: 900m}]`)
		}

		t.Log("a webhook raises the CPU request, on creation only")
		configure("1")
		hook.set(func(request *admissionv1.AdmissionRequest) []map[string]any {
			if request.Operation != admissionv1.Create {
				return nil
			}
			return onPodSpecs(raiseCPU("200m"))(request)
		})
		w.JSON(0, "up").Requires("a changed")
		assert.Equal(t, "200m", w.dnsCPU())
		requests := w.requireInSync()

		t.Log("it is changed later, and acts on somebody else's write")
		policy := []func(*corev1.PodSpec){raiseCPU("300m"), injectSidecar, dropMemoryLimit, tolerateAgain}
		hook.set(onPodSpecs(policy...))
		a.Edit(dnsPods, `{metadata: {annotations: {note: mine}}}`)
		require.Len(t, w.dnsPod().Containers, 2)
		assert.Equal(t, requests, w.requireInSync())
		w.editAdmitted(func(known *record.Admitted) { *known = record.Admitted{} }) // as older versions of fleet left it
		for _, command := range []string{"preview", "status"} {
			assert.Equal(t, plan.InSync, w.asReader(command).Addon("a", "coredns").State, command)
		}

		t.Log("an edit by hand to the same field is drift, and the repair appends nothing")
		editCPU()
		assert.Equal(t, []string{cpuPath}, drifted(w.asReader("preview").Cluster("a")))
		assert.Equal(t, []string{cpuPath}, drifted(w.JSON(0, "up").Requires("a changed").Cluster("a")))
		assert.Equal(t, "300m", w.dnsCPU())
		assert.Len(t, w.dnsPod().Tolerations, 2)
		assert.Equal(t, requests, w.requireInSync())

		t.Log("so is one to the injected container")
		a.Edit(dnsPods, `[{op: replace, path: /spec/template/spec/containers/1/image, value: mine}]`)
		assert.Equal(t, []string{"Deployment/coredns spec.template.spec.containers[sidecar]"}, drifted(w.JSON(0, "up").Cluster("a")))
		assert.Equal(t, "busybox", w.dnsPod().Containers[1].Image)

		t.Log("an upgrade passes a webhook that stamps the time")
		hook.set(onPodSpecs(append(policy, stampTime)...))
		configure("2")
		w.JSON(0, "up").Requires("a changed")
		assert.Equal(t, requests, w.requireInSync())

		t.Log("and one that refuses dry runs")
		hook.refuseDryRuns.Store(true)
		editCPU()
		configure("1")
		w.JSON(0, "up").Requires("a changed")
		assert.Equal(t, "300m", w.dnsCPU())
		assert.Equal(t, requests, w.requireInSync())
		hook.refuseDryRuns.Store(false)

		t.Log("a restore puts every default in somebody else's name: a dry run tells, and the record keeps the answer")
		restored := a.Get(dnsService)
		a.Delete(dnsService)
		restored.SetResourceVersion("")
		restored.SetManagedFields(nil)
		text, err := restored.MarshalJSON()
		require.NoError(t, err)
		a.Create(string(text))
		w.editAdmitted(func(known *record.Admitted) { known.Notes = nil }) // the upgrade has noted these defaults
		assert.Equal(t, plan.Drifted, w.asReader("preview").Addon("a", "coredns").State, "a reader can't ask")
		version := a.Get(dnsService).GetResourceVersion()
		noted := w.JSON(0, "up").Requires("a changed")
		assert.Empty(t, drifted(noted.Cluster("a")))
		assert.Equal(t, plan.Unrecorded, noted.Addon("a", "coredns").State)
		assert.Equal(t, version, a.Get(dnsService).GetResourceVersion())
		assert.Equal(t, plan.InSync, w.asReader("preview").Addon("a", "coredns").State)
		assert.Equal(t, requests, w.requireInSync())
		assert.Equal(t, 3, a.Revision("coredns"))

		t.Log("a Service gets a second address; the sandbox has one family, so the proxy adds it")
		dualStack := a.Get(dnsService)
		address := a.Field(dnsService, "spec", "clusterIP").(string)
		require.NoError(t, unstructured.SetNestedStringSlice(dualStack.Object, []string{address, "fd00::a"}, "spec", "clusterIPs"))
		var served atomic.Bool
		w.proxy.Intercept(func(answer http.ResponseWriter, r *http.Request) bool {
			if !strings.HasSuffix(r.URL.Path, "/services/coredns") {
				return false
			}
			served.Store(true)
			answer.Header().Set("Content-Type", "application/json")
			assert.NoError(t, json.NewEncoder(answer).Encode(dualStack))
			return true
		})
		w.requireInSync()
		assert.True(t, served.Load())
	})
}

func TestWhatTheServerChangesInIssuersIsNotDrift(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		w := newWatched(t, charts)
		a := w.a
		issuer, secret := fleettest.Ref("ClusterIssuer", "", "acme"), fleettest.Ref("Secret", "cert-manager", "dns")
		if charts == fleettest.StandIns { // give their CRD the official one's default
			const crds = "charts/cert-manager/templates/crds.yaml"
			w.WriteFile(crds, strings.Replace(w.ReadFile(crds), "solvers: {type: array, items: {", "solvers: {type: array, items: {properties: "+
				"{http01: {type: object, properties: {gatewayHTTPRoute: {type: object, properties: {parentRefs: {type: array, items: {type: object, properties: "+
				"{name: {type: string}, kind: {type: string}, group: {type: string, default: gateway.networking.k8s.io} } } } } } } } }, ", 1))
		}
		configure := func(gateway string) {
			w.Configure(`addons: {coredns: {enabled: false}, certManager: {issuerSecrets: {dns: {token: any-token, region: north}}, clusterIssuers: {acme: {acme: {
 server: https://acme.example.com, email: a@example.com, privateKeySecretRef: {name: acme},
 solvers: [{http01: {gatewayHTTPRoute: {parentRefs: [{name: ` + gateway + `, kind: Gateway}]}}}]}}}}}`)
		}
		const parent = "spec.acme.solvers[0].http01.gatewayHTTPRoute.parentRefs[web]"
		group := func() any {
			solver := a.Field(issuer, "spec", "acme", "solvers").([]any)[0].(map[string]any)
			parents, _, _ := unstructured.NestedSlice(solver, "http01", "gatewayHTTPRoute", "parentRefs")
			return parents[0].(map[string]any)["group"]
		}
		south := base64.StdEncoding.EncodeToString([]byte("south"))
		newMutator(t, a).set(func(request *admissionv1.AdmissionRequest) []map[string]any {
			switch {
			case request.Kind.Kind == issuer.Kind:
				return addAt("/spec/acme/email", "security@example.com")
			case request.Kind.Kind == secret.Kind && request.Name == secret.Name:
				return addAt("/data/region", south)
			}
			return nil
		})

		configure("web")
		w.JSON(0, "up").Requires("a changed")
		assert.Equal(t, "gateway.networking.k8s.io", group())
		assert.Equal(t, "security@example.com", a.Field(issuer, "spec", "acme", "email"))
		assert.Equal(t, south, a.Field(secret, "data", "region"))
		w.requireInSync()
		assert.Equal(t, plan.InSync, w.asReader("preview").Addon("a", "certManager").State)

		t.Log("an edit by hand to the defaulted field is drift")
		a.Edit(issuer, `[{op: replace, path: /spec/acme/solvers/0/http01/gatewayHTTPRoute/parentRefs/0/group, value: example.com}]`)
		assert.Equal(t, []string{"ClusterIssuer/acme " + parent + ".group"}, drifted(w.JSON(0, "up").Requires("a changed").Cluster("a")))
		assert.Equal(t, "gateway.networking.k8s.io", group())
		w.requireInSync()

		t.Log("a change in the file is still a change")
		configure("other")
		assert.Len(t, w.JSON(0, "up").Requires("a changed").Addon("a", "certManager").Changes, 1)
		w.requireInSync()
		assert.Equal(t, 1, a.Revision("certManager"))
	})
}

func TestAnAdoptedObjectsDefaultsAreNotDrift(t *testing.T) {
	t.Parallel()
	w := newWatched(t, fleettest.StandIns)
	w.Configure(dnsOnly(""))
	layouts.Kubeadm(t).Apply(t, w.a.Config)
	madeAt := time.Now()
	paste(w.Project, "coredns", noCertManager)
	offer := w.Text(0, "adopt", "--all", "--dry-run").Stdout
	assert.Contains(t, offer, "Deployment kube-system/coredns")
	assert.NotRegexp(t, "terminationMessagePath|sessionAffinity|ipFamilies", offer, "what the server would put back is no change")

	time.Sleep(time.Until(madeAt.Add(time.Second))) // managedFields counts in seconds
	w.JSON(0, "adopt", "--all", "--yes").Requires("a changed")
	w.requireInSync()

	t.Log("nor with a record that has no notes, as older versions of fleet left it")
	w.editAdmitted(func(known *record.Admitted) { *known = record.Admitted{} })
	w.requireInSync()
	assert.Equal(t, plan.InSync, w.asReader("preview").Addon("a", "coredns").State)
	w.a.Edit(dnsPods, `{spec: {revisionHistoryLimit: 2}}`)
	assert.Equal(t, []string{"Deployment/coredns spec.revisionHistoryLimit"}, drifted(w.JSON(0, "up").Requires("a changed").Cluster("a")))
	w.requireInSync()
}
