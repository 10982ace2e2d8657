// Package corefile rewrites a pod's Corefile so that CoreDNS can run it on this
// machine: on loopback ports, on the pod's own files, and dialling nothing
// outside. Mistakes are kept, so that CoreDNS rejects what it would in a pod.
package corefile

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/coredns/caddy/caddyfile"
)

// Pod is what a Corefile may refer to, and where those things are on this machine.
type Pod struct {
	// Files are the mounted files by their path in the container.
	Files map[string]string
	Env   map[string]string
	// Root is the directory that stands for the container's "/", and CoreDNS's working directory.
	Root string
	// Kubeconfig is the file for the kubernetes plugin. Its context is Context.
	Kubeconfig, Context string
	// Route gives the loopback address that stands for another DNS server. The zero address is that in a resolv.conf.
	Route func(netip.AddrPort) (string, error)
	// Port gives the loopback port that stands for a container port.
	Port func(containerPort int) (int, error)
}

// Corefile is a rewritten Corefile.
type Corefile struct {
	Text string
	// Reloads says that the original has the reload plugin. Text doesn't, since
	// that plugin takes half a minute; send SIGUSR1 instead.
	Reloads bool
}

const maxImportDepth = 8

var (
	variable   = regexp.MustCompile(`\{\$([^}\s]+)\}|\{%([^%\s]+)%\}`)
	importLine = regexp.MustCompile(`(?m)^[ \t]*import[ \t]+"?([^\s"]+)"?[ \t\r]*(#.*)?$`)
	serverKey  = regexp.MustCompile(`^(\w+://)?(.*?)(?::(\d+))?$`)

	schemePorts = map[string]string{"tls://": "853", "quic://": "853", "grpc://": "443", "https://": "443"}
)

// Relocate rewrites the Corefile at name in the pod. A syntax error comes from CoreDNS's own parser.
func Relocate(name string, pod Pod) (Corefile, error) {
	text, ok := pod.Files[name]
	if !ok {
		return Corefile{}, fmt.Errorf("open %s: no such file or directory", name)
	}
	text, err := pod.expand(name, text, 0)
	if err != nil {
		return Corefile{}, err
	}
	blocks, err := caddyfile.Parse(name, strings.NewReader(text), slices.Concat(keptPlugins, droppedPlugins))
	if err != nil {
		return Corefile{}, err
	}
	if len(blocks) == 0 {
		// CoreDNS would fall back to port 53 on every interface.
		blocks = []caddyfile.ServerBlock{{Keys: []string{"."}}}
	}
	var out writer
	var result Corefile
	for _, block := range blocks {
		server, err := pod.relocateServer(block)
		if err != nil {
			return Corefile{}, err
		}
		out.write(server)
		result.Reloads = result.Reloads || len(block.Tokens["reload"]) > 0
	}
	result.Text = out.text.String()
	return result, nil
}

// expand fills in variables and imports from the pod, before the parser would from this machine.
func (p Pod) expand(name, text string, depth int) (string, error) {
	if depth > maxImportDepth {
		return "", fmt.Errorf("%s: imports nest deeper than %d", name, maxImportDepth)
	}
	text = variable.ReplaceAllStringFunc(text, func(reference string) string { return p.Env[strings.Trim(reference, "{$%}")] })
	var failure error
	expanded := importLine.ReplaceAllStringFunc(text, func(line string) string {
		pattern := importLine.FindStringSubmatch(line)[1]
		if p.declaresSnippet(pattern) {
			return line
		}
		imported, err := p.importFiles(name, pattern, depth)
		failure = cmp.Or(failure, err)
		return imported
	})
	return expanded, failure
}

func (p Pod) declaresSnippet(name string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p.Files)), func(text string) bool { return strings.Contains(text, "("+name+")") })
}

func (p Pod) importFiles(from, pattern string, depth int) (string, error) {
	glob := pattern
	if !path.IsAbs(glob) {
		glob = path.Join(path.Dir(from), glob)
	}
	var texts []string
	for _, name := range slices.Sorted(maps.Keys(p.Files)) {
		if matches, _ := path.Match(glob, name); matches {
			text, err := p.expand(name, p.Files[name], depth+1)
			if err != nil {
				return "", err
			}
			texts = append(texts, text)
		}
	}
	if len(texts) == 0 && !strings.ContainsAny(pattern, "*?[") {
		return "", fmt.Errorf("%s - Error during parsing: File to import not found: %s", from, pattern)
	}
	return strings.Join(texts, "\n"), nil
}

func (p Pod) relocateServer(block caddyfile.ServerBlock) (statement, error) {
	var server statement
	for _, key := range block.Keys {
		parts := serverKey.FindStringSubmatch(key)
		if parts == nil {
			return server, fmt.Errorf("zone is not a valid domain name: %q", key)
		}
		port, err := p.relocatePort(cmp.Or(parts[3], schemePorts[parts[1]], "53"))
		if err != nil {
			return server, err
		}
		server.words = append(server.words, parts[1]+parts[2]+":"+port)
	}
	var plugins []statement
	for _, name := range slices.Sorted(maps.Keys(block.Tokens)) {
		parsed, _ := statementsOf(block.Tokens[name])
		// A plugin's later tokens are its own business, whatever they spell.
		plugins = append(plugins, slices.DeleteFunc(parsed, func(s statement) bool { return s.name() != name })...)
	}
	slices.SortStableFunc(plugins, func(a, b statement) int { return a.line - b.line })
	for _, plugin := range plugins {
		if slices.Contains(droppedPlugins, plugin.name()) {
			continue
		}
		if err := p.relocatePlugin(&plugin); err != nil {
			return server, err
		}
		server.block = append(server.block, plugin)
	}
	if len(plugins) > 0 {
		server.line = plugins[0].line - 1
	}
	server.block = append(server.block, statement{words: []string{"bind", loopback}})
	return server, nil
}

func (p Pod) relocatePort(port string) (string, error) {
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return "", fmt.Errorf("listen tcp: address %s: invalid port", port)
	}
	moved, err := p.Port(int(number))
	return strconv.Itoa(moved), err
}
