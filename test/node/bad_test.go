//go:build node

package node

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	shutsPodsOut = "acl | allow net 127.0.0.0/8 | block"
	tooLittle    = "resources: {requests: {memory: 8Mi}, limits: {memory: 8Mi}}"
)

type badChange struct{ name, settings, says string }

func TestBadCorefilesLoseNoQuery(t *testing.T) {
	tryAll(t, []badChange{
		{"a dead upstream", "upstreams: [10.200.0.99]", "upstream-lost"},
		{"bind 127.0.0.1", servers("bind 127.0.0.1"), "cluster-names-lost"},
		{"an acl that shuts pods out", servers(shutsPodsOut), "REFUSED"},
		{"an upstream that leads back", "upstreams: [10.200.0.55]", "10.200.0.55 passes its questions to this cluster's DNS"},
		{"a stub domain that leads back", "stubDomains: {corp.test: [10.200.0.55]}", "10.200.0.55 passes its questions to this cluster's DNS"},
		{"an option that CoreDNS rejects, with reload", servers("cache 30 | no-such-option", "reload 2s"), "no-such-option"},
		{"no forward at all", servers("-forward"), "upstream-lost"},
		{"a stub domain's dead server", "stubDomains: {example.test: [10.200.0.99]}", "the zone example.test"},
		{"a rewrite that hides one of probe.names", "probe: {names: [www.example.test]}, " + servers("rewrite name www.example.test www.nowhere.test"), "NXDOMAIN for www.example.test"},
		{"Services of one namespace only", servers("kubernetes cluster.local | namespaces kube-system"), "NXDOMAIN for kubernetes.default"},
	})
}

func TestBadPodsLoseNoQuery(t *testing.T) {
	tryAll(t, []badChange{
		{"a memory limit of 8Mi", tooLittle, "OOMKilled"},
		{"a request that no node can meet", "resources: {requests: {cpu: 640}, limits: {cpu: 640}}", "Insufficient cpu"},
		{"an image that can't be pulled", "image: {tag: no-such-tag}", "can't pull its image"},
		{"a liveness probe on the wrong port", servers("health :8081"), "isn't ready"},
		{"no capability to bind port 53", "securityContext: {capabilities: {add: [CHOWN], drop: [ALL]}}", "operation not permitted"},
		{"a Secret that doesn't exist", "extraVolumes: [{name: key, secret: {secretName: typo}}], extraVolumeMounts: [{name: key, mountPath: /key}]", `"typo" not found`},
		{"a priority class that doesn't exist", "priorityClassName: typo", "no PriorityClass"},
		{"a service account that doesn't exist", "serviceAccount: {name: typo}", `"typo" not found`},
	})
}

func tryAll(t *testing.T, changes []badChange) {
	n := installed(t, quickly)
	for _, change := range changes {
		t.Run(change.name, func(t *testing.T) {
			o := n.refuse(t, change.settings+", allow: [missing-health-plugin]")
			assert.Contains(t, o.output, "failed its trial")
			assert.Contains(t, o.output, change.says)
			assert.Equal(t, 1, n.a.Revision("coredns"))
		})
	}
}
