package corefile

import (
	"net"
	"net/netip"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const loopback = "127.0.0.1"

// A plugin in neither list is unknown, as it is to the official CoreDNS image.
var (
	keptPlugins = []string{
		"acl", "any", "auto", "bufsize", "cache", "cancel", "chaos", "debug", "dns64", "erratic", "errors", "file", "forward", "geoip",
		"grpc", "header", "health", "hosts", "k8s_external", "kubernetes", "loadbalance", "local", "log", "loop", "metadata", "minimal",
		"multisocket", "nsid", "prometheus", "quic", "ready", "rewrite", "root", "template", "timeouts", "tls", "tsig", "view", "whoami",
	}
	droppedPlugins = []string{
		// The sandbox does these its own way.
		"bind", "reload",
		// These would dial out, listen, or touch this machine.
		"autopath", "azure", "clouddns", "dnssec", "dnstap", "etcd", "nomad", "on", "pprof", "route53", "secondary", "sign", "trace", "transfer",
	}
)

var defaultListeners = map[string]string{"health": ":8080", "ready": ":8181", "prometheus": ":9153"}

func (p Pod) relocatePlugin(s *statement) (err error) {
	switch s.name() {
	case "health", "ready", "prometheus":
		return p.relocateListener(s)
	case "kubernetes":
		s.dropOptions("endpoint", "tls", "kubeconfig")
		s.block = append(s.block, statement{words: []string{"kubeconfig", p.Kubeconfig, p.Context}})
	case "forward", "grpc":
		s.words[0] = "forward"
		s.dropOptions("tls", "tls_servername")
		for i := 2; i < len(s.words) && err == nil; i++ {
			s.words[i], err = p.relocateUpstream(s.words[i])
		}
	case "hosts":
		if len(s.words) == 1 {
			s.words = append(s.words, "/etc/hosts")
		}
		p.relocatePaths(s.words[1:2])
	case "file", "geoip", "root":
		p.relocatePaths(s.words[1:min(2, len(s.words))])
	case "tls":
		p.relocatePaths(s.words[1:])
	case "auto":
		for _, option := range s.block {
			if option.name() == "directory" && len(option.words) > 1 {
				p.relocatePaths(option.words[1:2])
			}
		}
	}
	return err
}

func (p Pod) relocateListener(s *statement) error {
	s.block = slices.DeleteFunc(s.block, func(option statement) bool {
		if option.name() != "lameduck" || len(option.words) != 2 {
			return false
		}
		_, err := time.ParseDuration(option.words[1])
		return err == nil
	})
	if len(s.words) == 1 {
		s.words = append(s.words, defaultListeners[s.name()])
	}
	// CoreDNS rejects an address that doesn't split, in its own words.
	if _, port, err := net.SplitHostPort(s.words[1]); err == nil {
		port, err = p.relocatePort(port)
		s.words[1] = net.JoinHostPort(loopback, port)
		return err
	}
	return nil
}

// relocateUpstream replaces an address or a resolv.conf. Anything else becomes
// a path that doesn't exist, which CoreDNS rejects as it would the original.
func (p Pod) relocateUpstream(upstream string) (string, error) {
	address := strings.TrimPrefix(strings.TrimPrefix(upstream, "dns://"), "tls://")
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		to, err = netip.ParseAddrPort(net.JoinHostPort(address, "53"))
	}
	if err == nil || path.IsAbs(upstream) {
		return p.Route(to)
	}
	return p.Root + NoSuchFile + strings.ReplaceAll(upstream, "..", ""), nil
}

// NoSuchFile follows Pod.Root in the paths that are meant not to exist.
const NoSuchFile = "/no-such-file/"

func (p Pod) relocatePaths(paths []string) {
	for i, name := range paths {
		if !filepath.IsLocal(name) {
			paths[i] = filepath.Join(p.Root, path.Join("/", name))
		}
	}
}
