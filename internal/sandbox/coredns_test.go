package sandbox_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"

	"fleet/internal/sandbox"
	"fleet/internal/sandbox/process"
	"fleet/internal/sandbox/sandboxtest"
)

const (
	apiName    = "kubernetes.default.svc.cluster.local."
	apiIP      = "10.96.0.1"
	dnsPods    = "k8s-app=coredns"
	zoneValues = `
service: {clusterIP: 10.96.0.10}
zoneFiles:
  - filename: example.db
    contents: |
      example.org. IN SOA ns.example.org. admin.example.org. 1 7200 3600 1209600 3600
      www.example.org. IN A 192.0.2.7
servers:
  - zones: [{zone: ., use_tcp: true}]
    port: 53
    plugins:
      - {name: ready}
      - {name: kubernetes, parameters: cluster.local}
      - {name: forward, parameters: ". tls://UPSTREAM", configBlock: tls_servername dns.example.org}
  - zones: [{zone: example.org}]
    port: 53
    plugins: [{name: file, parameters: /etc/coredns/example.db}]
`
)

// withDeadUpstream fills in a port on which nothing listens, so that an answer proves that it was replaced.
func withDeadUpstream(t *testing.T, text string) string {
	port, err := process.ReservePort()
	require.NoError(t, err)
	t.Cleanup(port.Release)
	return strings.ReplaceAll(text, "UPSTREAM", port.Address())
}

// forwardDNS opens a port-forward to a pod's port 53 and returns its local address.
func forwardDNS(t *testing.T, cluster *sandbox.Cluster, pod corev1.Pod, websocket bool) string {
	url := kubernetes.NewForConfigOrDie(cluster.Config).CoreV1().RESTClient().Post().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(cluster.Config)
	require.NoError(t, err)
	dialer := spdy.NewDialer(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	if websocket {
		dialer, err = portforward.NewSPDYOverWebsocketDialer(url, cluster.Config)
		require.NoError(t, err)
	}
	ready, failed := make(chan struct{}), make(chan error, 1)
	forwarder, err := portforward.NewOnAddresses(dialer, []string{"127.0.0.1"}, []string{":53"}, t.Context().Done(), ready, io.Discard, io.Discard)
	require.NoError(t, err)
	go func() { failed <- forwarder.ForwardPorts() }()
	select {
	case <-ready:
	case err := <-failed:
		require.NoError(t, err)
	}
	ports, err := forwarder.GetPorts()
	require.NoError(t, err)
	return fmt.Sprintf("127.0.0.1:%d", ports[0].Local)
}

// resolve returns a name's first address, or else the response code or the error.
func resolve(server, name string) string {
	reply, _, err := (&dns.Client{Net: "tcp", Timeout: 20 * time.Second}).Exchange(new(dns.Msg).SetQuestion(name, dns.TypeA), server)
	if err != nil {
		return err.Error()
	}
	if len(reply.Answer) == 0 {
		return dns.RcodeToString[reply.Rcode]
	}
	return dns.Field(reply.Answer[0], 1)
}

func setCorefile(t *testing.T, client kubernetes.Interface, text string) {
	configMaps := client.CoreV1().ConfigMaps("kube-system")
	configMap, err := configMaps.Get(t.Context(), "coredns", metav1.GetOptions{})
	require.NoError(t, err)
	configMap.Data["Corefile"] = text
	_, err = configMaps.Update(t.Context(), configMap, metav1.UpdateOptions{})
	require.NoError(t, err)
}

func TestCoreDNSAnswersThroughPortForward(t *testing.T) {
	onBothCharts(t, "coredns", func(t *testing.T, chart string) {
		cluster, client := lease(t)
		install(t, cluster, chart, "kube-system", withDeadUpstream(t, zoneValues))
		pod := awaitPod(t, client, dnsPods, isReady)
		for _, websocket := range []bool{false, true} {
			server := forwardDNS(t, cluster, pod, websocket)
			assert.Equal(t, apiIP, resolve(server, apiName))
			assert.Equal(t, "10.96.0.10", resolve(server, "coredns.kube-system.svc.cluster.local."))
			assert.Equal(t, "192.0.2.7", resolve(server, "www.example.org."))
			assert.Equal(t, sandbox.UpstreamAnswer, resolve(server, "example.com."))
			assert.Equal(t, "NXDOMAIN", resolve(server, "nothing.invalid."))
		}
		eventually(t, func(c *assert.CollectT) {
			slices, err := client.DiscoveryV1().EndpointSlices("kube-system").List(t.Context(), metav1.ListOptions{})
			require.NoError(c, err)
			require.Len(c, slices.Items, 1)
			require.Len(c, slices.Items[0].Endpoints, 1)
			assert.Equal(c, []string{pod.Status.PodIP}, slices.Items[0].Endpoints[0].Addresses)
		})
	})
}

func TestABadCorefileSurvivesReloadAndStopsTheNextStart(t *testing.T) {
	onBothCharts(t, "coredns", func(t *testing.T, chart string) {
		cluster, client := lease(t)
		install(t, cluster, chart, "kube-system", "")
		pod := awaitPod(t, client, dnsPods, isReady)
		server := forwardDNS(t, cluster, pod, false)
		require.Equal(t, apiIP, resolve(server, apiName))

		const good = ".:53 {\n ready\n reload\n hosts {\n 192.0.2.9 db.test\n }\n}"
		setCorefile(t, client, good)
		eventually(t, func(c *assert.CollectT) { assert.Contains(c, logOf(t.Context(), c, client, pod), "Reloading complete") })
		assert.Equal(t, "192.0.2.9", resolve(server, "db.test."))

		const complaint = `plugin/forward: not an IP address or file: "nowhere"`
		setCorefile(t, client, ".:53 {\n ready\n reload\n forward . nowhere\n}")
		eventually(t, func(c *assert.CollectT) { assert.Contains(c, logOf(t.Context(), c, client, pod), complaint) })
		assert.Equal(t, "192.0.2.9", resolve(server, "db.test."))

		require.NoError(t, client.CoreV1().Pods(pod.Namespace).Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
		pod = awaitPod(t, client, dnsPods, isWaiting("CrashLoopBackOff"))
		assert.Contains(t, pod.Status.ContainerStatuses[0].LastTerminationState.Terminated.Message, complaint)
		assert.Contains(t, logOf(t.Context(), t, client, pod), complaint)

		setCorefile(t, client, ".:53 {\n ready\n proxy . nowhere\n}")
		eventually(t, func(c *assert.CollectT) {
			assert.Contains(c, logOf(t.Context(), c, client, pod), "/etc/coredns/Corefile:3 - Error during parsing: Unknown directive 'proxy'")
		})

		setCorefile(t, client, good)
		assert.Equal(t, pod.UID, awaitPod(t, client, dnsPods, isReady).UID)
	})
}

func TestCoreDNSWithoutTheReadyPluginRunsUnready(t *testing.T) {
	t.Parallel()
	cluster, client := lease(t)
	install(t, cluster, sandboxtest.Chart(t, "coredns"), "kube-system", "servers: [{port: 53, plugins: [{name: whoami}]}]")
	pod := awaitPod(t, client, dnsPods, func(c *assert.CollectT, status corev1.ContainerStatus) { assert.NotNil(c, status.State.Running) })
	eventually(t, func(c *assert.CollectT) { assert.Contains(c, logOf(t.Context(), c, client, pod), ".:53\nCoreDNS-") })
	assert.Equal(t, "NOERROR", resolve(forwardDNS(t, cluster, pod, false), apiName))
	awaitPod(t, client, dnsPods, func(c *assert.CollectT, status corev1.ContainerStatus) { assert.False(c, status.Ready) })
}

// The Corefile mixes kubeadm's newer options with k3s's host file and imports.
const distributionDNS = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: dns}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: dns}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: dns, namespace: default}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: custom}
data:
  stub.server: "corp.test:53 {\n forward . UPSTREAM\n}"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: dns}
data:
  NodeHosts: 192.0.2.1 node-1
  Corefile: |
    .:53 {
        errors
        health {
           lameduck 5s
        }
        ready
        kubernetes {$DOMAIN} in-addr.arpa ip6.arpa {
           pods insecure
           fallthrough in-addr.arpa ip6.arpa
        }
        hosts /etc/coredns/NodeHosts {
           reload 15s
           fallthrough
        }
        prometheus :9153
        cache 30 {
           disable success cluster.local
           disable denial cluster.local
        }
        loop
        import /etc/coredns/custom/*.override
        forward . /etc/resolv.conf {
           max_concurrent 1000
        }
    }
    import /etc/coredns/custom/*.server
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: dns}
spec:
  selector: {matchLabels: {k8s-app: kube-dns}}
  template:
    metadata: {labels: {k8s-app: kube-dns}}
    spec:
      serviceAccountName: dns
      containers:
        - name: coredns
          image: registry.example.com/coredns:v1.12.1
          args: [-conf, /etc/coredns/Corefile]
          env: [{name: DOMAIN, value: cluster.local}]
          ports: [{name: readiness, containerPort: 8181}]
          readinessProbe: {httpGet: {path: /ready, port: readiness}}
          volumeMounts:
            - {name: config, mountPath: /etc/coredns}
            - {name: custom, mountPath: /etc/coredns/custom}
            - {name: absent, mountPath: /etc/absent}
      volumes:
        - {name: config, configMap: {name: dns}}
        - {name: custom, configMap: {name: custom}}
        - {name: absent, configMap: {name: absent, optional: true}}
`

func TestCoreDNSAsDistributionsLayItOut(t *testing.T) {
	t.Parallel()
	cluster, client := lease(t)
	create(t, cluster, withDeadUpstream(t, distributionDNS))
	server := forwardDNS(t, cluster, awaitPod(t, client, "k8s-app=kube-dns", isReady), true)
	assert.Equal(t, apiIP, resolve(server, apiName))
	assert.Equal(t, "192.0.2.1", resolve(server, "node-1."))
	assert.Equal(t, sandbox.UpstreamAnswer, resolve(server, "wiki.corp.test."))
}
