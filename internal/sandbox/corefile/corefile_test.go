package corefile_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/sandbox/corefile"
)

func relocate(text string) (corefile.Corefile, error) {
	return corefile.Relocate("/etc/coredns/Corefile", corefile.Pod{
		Files: map[string]string{
			"/etc/coredns/Corefile":   text,
			"/etc/coredns/a.override": "forward . 192.0.2.53",
			"/etc/coredns/loop":       "import loop",
		},
		Env:  map[string]string{"ZONE": "corp.test"},
		Root: "/pod", Kubeconfig: "/kubeconfig", Context: "it",
		Route: func(netip.AddrPort) (string, error) { return "127.0.0.1:1", nil },
		Port:  func(port int) (int, error) { return 20000 + port, nil },
	})
}

func TestPluginsStayOnLoopbackAndInThePod(t *testing.T) {
	for plugin, want := range map[string]string{
		"health {\nlameduck 5s\n}": "health 127.0.0.1:28080",
		"ready :81":                "ready 127.0.0.1:20081",
		"prometheus 0.0.0.0:9153":  "prometheus 127.0.0.1:29153",
		"forward . 192.0.2.1 /etc/resolv.conf [2001:db8::1]:53":       "forward . 127.0.0.1:1 127.0.0.1:1 127.0.0.1:1",
		"forward . tls://192.0.2.1 {\ntls_servername a\nforce_tcp\n}": "forward . 127.0.0.1:1 { force_tcp }",
		"forward . dns.example.com":                                   "forward . /pod/no-such-file/dns.example.com",
		"grpc . 192.0.2.1:443":                                        "forward . 127.0.0.1:1",
		"kubernetes {$ZONE} {\nendpoint https://192.0.2.1\n}":         "kubernetes corp.test { kubeconfig /kubeconfig it }",
		"file ../../zone.db":                                          "file /pod/zone.db",
		"hosts":                                                       "hosts /pod/etc/hosts",
		"cache 30 {\ndisable success\nserve_stale 1h verify\n}":       "cache 30 { disable success serve_stale 1h verify }",
		"template IN A {\nanswer \"{{ .Name }} IN A 192.0.2.1\"\n}":   `template IN A { answer "{{ .Name }} IN A 192.0.2.1" }`,
		"log {$PATH}":       "log",
		"import *.override": "forward . 127.0.0.1:1",
		"etcd {\nendpoint http://192.0.2.1\n}\ntrace 192.0.2.1\nbind 0.0.0.0\nreload": "",
	} {
		got, err := relocate(".:53 {\n" + plugin + "\n}")
		require.NoError(t, err)
		assert.Equal(t, strings.Fields(".:20053 { "+want+" bind 127.0.0.1 }"), strings.Fields(got.Text))
		assert.Equal(t, strings.Contains(plugin, "reload"), got.Reloads)
	}
}

func TestEveryServerMovesToLoopback(t *testing.T) {
	for text, want := range map[string]string{
		"": ".:20053 { bind 127.0.0.1 }",
		"a.test, tls://b.test 10.0.0.0/8:54 {\n}":      "a.test:20053 tls://b.test:20853 10.0.0.0/8:20054 { bind 127.0.0.1 }",
		"(common) {\nerrors\n}\n. {\nimport common\n}": ".:20053 { errors bind 127.0.0.1 }",
	} {
		got, err := relocate(text)
		require.NoError(t, err)
		assert.Equal(t, strings.Fields(want), strings.Fields(got.Text))
	}
}

func TestMistakesAreReported(t *testing.T) {
	for text, want := range map[string]string{
		". {\nerrors\nproxy . 192.0.2.1\n}": "Corefile:3 - Error during parsing: Unknown directive 'proxy'",
		". {\nerrors\n":                     "Syntax error",
		"import missing":                    "File to import not found: missing",
		"import loop":                       "imports nest deeper",
		".:99999 {\n}":                      "invalid port",
	} {
		_, err := relocate(text)
		assert.ErrorContains(t, err, want)
	}
}
