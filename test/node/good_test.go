//go:build node

package node

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

type goodChange struct{ name, settings string }

const zoneFile = `zoneFiles: [{filename: corp.db, domain: corp.test,
  contents: "corp.test. 60 IN SOA ns.corp.test. root.corp.test. 1 60 60 60 60\nwww.corp.test. 60 IN A 192.0.2.1\n"}]`

// Each change also undoes the one before it.
func TestGoodCorefilesPass(t *testing.T) {
	applyAll(t, []goodChange{
		{"another upstream", "upstreams: [10.200.0.56]"},
		{"an upstream that answers only A questions", "upstreams: [10.200.0.54]"},
		{"a stub domain", "stubDomains: {corp.test: [10.200.0.54], 192.0.2.0/24: [10.200.0.53]}"},
		{"a stub domain whose server passes the rest to the cluster", "stubDomains: {consul: [10.200.0.55]}"},
		{"a zone from a file", zoneFile + ", probe: {names: [www.corp.test]}, " + beside(block("corp.test", "file /etc/coredns/corp.db"))},
		{"the same zone from hosts", beside(block("corp.test", "hosts | 192.0.2.1 www.corp.test"))},
		{"a zone that is blocked on purpose", "allow: [zone-lost], " + beside(block("ads.test", "template ANY ANY | rcode REFUSED"))},
		{"an acl that lets pods in", servers("acl | allow net 10.0.0.0/8 127.0.0.0/8 | block")},
		{"TCP to the upstream, and no cache", servers("forward . /etc/resolv.conf | force_tcp", "-cache")},
		{"autopath and a rewrite", servers("kubernetes cluster.local in-addr.arpa ip6.arpa | pods verified", "autopath @kubernetes", "rewrite name old.example.test new.example.test")},
		{"an upstream in a variable", "env: [{name: UPSTREAM, value: 10.200.0.56}], " + servers("forward . {$UPSTREAM}")},
	})
}

func TestGoodPodsPass(t *testing.T) {
	applyAll(t, []goodChange{
		{"another image", "image: {tag: 1.13.2}"},
		{"less memory", "resources: {requests: {memory: 48Mi}, limits: {memory: 48Mi}}"},
		{"a service account that the change creates", "serviceAccount: {create: true, name: dns}"},
		{"a priority class and a toleration", "priorityClassName: system-cluster-critical, tolerations: [{operator: Exists}]"},
		{"three replicas and a label", "replicaCount: 3, podLabels: {team: platform}"},
		{"a node selector", "nodeSelector: {kubernetes.io/os: linux}"},
		{"a volume", "extraVolumes: [{name: scratch, emptyDir: {}}], extraVolumeMounts: [{name: scratch, mountPath: /scratch}]"},
		{"a user of its own", "securityContext: {runAsUser: 1234, runAsNonRoot: true}"},
		{"down to one replica", "replicaCount: 1, podLabels: {step: one}"},
		{"a Corefile at one replica", "replicaCount: 1, " + servers("log")},
	})
}

func applyAll(t *testing.T, changes []goodChange) {
	n := installed(t, quickly)
	for _, change := range changes {
		t.Run(change.name, func(t *testing.T) {
			o := n.change(t, change.settings)
			n.isGood(t, o)
			assert.NotContains(t, o.output, "without a trial")
			assert.NotContains(t, o.output, "loopback")
			assert.Positive(t, o.trial)
			assert.Less(t, o.trial, 15*time.Second)
		})
	}
}
