// Package corefile reads a Corefile with CoreDNS's own parser. It looks only at the text
// that it is given: files named by import and {$VARIABLES} belong to the pod, so both stay as written.
package corefile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/coredns/caddy/caddyfile"
)

// Import is the Name of a Plugin that stands for an import of files.
const Import = "import"

// maxSize is what a ConfigMap can hold.
const maxSize = 1 << 20

// Server is one server block. An import of files outside any block is a Server
// with no Zones and one Plugin, named Import.
type Server struct {
	Zones   []Zone
	Plugins []Plugin // in the order of their lines, with snippets expanded
}

// Zone is one address of a server block, such as tls://example.org:853.
type Zone struct {
	Scheme string // as written, which is the chart's form too: "tls://", or "" for none
	Name   string // as written
	Port   int    // the scheme's default if none is written; 0 if a variable gives it, and Name then keeps it
}

// Plugin is one directive of a server block.
type Plugin struct {
	Name  string
	Args  []string
	Block string // the text inside its braces, without comments or outer indentation
}

// Parse returns the server blocks of a Corefile.
func Parse(text string) ([]Server, error) {
	if len(text) > maxSize {
		return nil, errors.New("the Corefile is larger than the 1 MiB that a ConfigMap holds")
	}
	if strings.Contains(text, seal) {
		return nil, errors.New("the Corefile contains a NUL byte")
	}
	blocks, err := caddyfile.Parse("Corefile", strings.NewReader(sealed(text)), nil)
	if err != nil {
		return nil, errors.New(unseal(err.Error()))
	}
	servers := make([]Server, 0, len(blocks))
	for _, block := range blocks {
		server, err := serverOf(block)
		if err != nil {
			return nil, err
		}
		servers = append(servers, server)
	}
	return servers, nil
}

// HasVariable reports whether text holds a variable that CoreDNS fills from the pod's environment.
func HasVariable(text string) bool {
	return strings.Contains(text, "{$") || strings.Contains(text, "{%")
}

// Plugin returns the server's first plugin of that name.
func (s Server) Plugin(name string) (Plugin, bool) {
	i := slices.IndexFunc(s.Plugins, func(p Plugin) bool { return p.Name == name })
	if i < 0 {
		return Plugin{}, false
	}
	return s.Plugins[i], true
}

// Parameters returns the arguments as Corefile text, quoted where they need it.
func (p Plugin) Parameters() string { return join(p.Args) }

// Options returns the words of each line of the block.
func (p Plugin) Options() [][]string {
	var options [][]string
	for _, l := range linesOf(lex(p.Block)) {
		options = append(options, l.words)
	}
	return options
}

func serverOf(block caddyfile.ServerBlock) (Server, error) {
	var server Server
	if block.Keys[0] == seal+Import {
		server.Plugins = []Plugin{{Name: Import, Args: unsealAll(block.Keys[1:])}}
		return server, nil
	}
	for _, key := range unsealAll(block.Keys) {
		zone, err := zoneOf(key)
		if err != nil {
			return Server{}, err
		}
		server.Zones = append(server.Zones, zone)
	}

	// The parser groups tokens by plugin name, which loses their order and merges repeats.
	var directives [][]line
	for _, tokens := range block.Tokens {
		depth := 0
		for _, l := range linesOf(tokens) {
			if depth <= 0 && (l.words[0] != "{" || len(directives) == 0) {
				directives = append(directives, nil)
			}
			last := len(directives) - 1
			directives[last] = append(directives[last], line{l.number, unsealAll(l.words)})
			depth += l.opens()
		}
	}
	slices.SortFunc(directives, func(a, b []line) int {
		return cmp.Or(a[0].number-b[0].number, strings.Compare(a[0].words[0], b[0].words[0]))
	})
	for _, lines := range directives {
		server.Plugins = append(server.Plugins, pluginOf(lines))
	}
	return server, nil
}

func pluginOf(lines []line) Plugin {
	plugin := Plugin{Name: lines[0].words[0]}
	lines[0].words = lines[0].words[1:]
	var block []string
	depth := 0
	for _, l := range lines {
		var inside []string
		indent := depth - 1
		for _, word := range l.words {
			if word == "}" {
				depth--
				indent = min(indent, depth-1)
			}
			if depth > 0 {
				inside = append(inside, word)
			} else if word != "{" && word != "}" {
				plugin.Args = append(plugin.Args, word)
			}
			if word == "{" {
				depth++
			}
		}
		if len(inside) > 0 {
			block = append(block, strings.Repeat("    ", min(max(indent, 0), 8))+join(inside))
		}
	}
	plugin.Block = strings.Join(block, "\n")
	return plugin
}

func zoneOf(key string) (Zone, error) {
	zone := Zone{Name: key}
	if scheme, name, ok := strings.Cut(key, "://"); ok {
		zone.Scheme, zone.Name = scheme+"://", name
	}
	switch zone.Scheme {
	case "tls://", "quic://":
		zone.Port = 853
	case "grpc://", "https://", "https3://":
		zone.Port = 443
	default:
		zone.Port = 53
	}

	colon := strings.LastIndex(zone.Name, ":")
	port := zone.Name[colon+1:]
	switch {
	case colon < 0 || strings.Contains(port, "/"): // no port, or an IPv6 prefix with none
	case HasVariable(port):
		zone.Port = 0
	default:
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return Zone{}, fmt.Errorf("the server address %q doesn't end in a port from 1 to 65535", key)
		}
		zone.Name, zone.Port = zone.Name[:colon], int(number)
	}
	return zone, nil
}
