package chartvalues

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"github.com/miekg/dns"

	"fleet/internal/addon/translate"
	"fleet/internal/values"
)

// maxUpstreams is the forward plugin's limit.
const maxUpstreams = 15

func setUpstreams(d *translate.Draft, upstreams *values.Node) {
	parameters := forwardTo(d, upstreams, "upstreams")
	found := changeServers(d, func(server *values.Node) *values.Node {
		if !servesRoot(server) {
			return nil
		}
		plugins := cmp.Or(server.Get("plugins"), &values.Node{})
		items := slices.Clone(plugins.Items)
		if i := slices.IndexFunc(items, forwardsRoot); i >= 0 {
			items[i] = with(items[i], "parameters", parameters)
		} else {
			items = append(items, translate.From(upstreams, map[string]any{"name": "forward", "parameters": parameters}))
		}
		return with(server, "plugins", &values.Node{Kind: values.List, Items: items, Origin: plugins.Origin})
	})
	if !found {
		d.Refuse(upstreams, "upstreams", `changes the block for the root zone, and servers has none; add one with the zone "."`)
	}
}

func servesRoot(server *values.Node) bool { return slices.Contains(zoneNames(server), rootZone) }

func forwardsRoot(plugin *values.Node) bool {
	return plugin.Get("name").Text() == "forward" && strings.HasPrefix(plugin.Get("parameters").Text(), ". ")
}

// addStubDomains adds a block for each zone. Each listens where the root zone's block
// does, and by the same protocols, so that the Service's ports stay as they are.
func addStubDomains(d *translate.Draft, stubs *values.Node) {
	servers := cmp.Or(d.Effective("servers"), &values.Node{})
	port, tcp := translate.From(stubs, dnsPort), true
	if i := slices.IndexFunc(servers.Items, func(s *values.Node) bool { return servesRoot(s) && plainZone(s) != nil }); i >= 0 {
		port, tcp = cmp.Or(servers.Items[i].Get("port"), port), plainZone(servers.Items[i]).Get("use_tcp").Truthy()
	}
	var taken []string
	for _, server := range servers.Items {
		if cmp.Or(server.Get("port").Text(), "53") == port.Text() {
			taken = append(taken, zoneNames(server)...)
		}
	}
	items := slices.Clone(servers.Items)
	for _, zone := range stubs.Keys() {
		upstreams, path := stubs.Get(zone), values.Path{"stubDomains", zone}.String()
		switch {
		case !upstreams.IsSet():
			continue
		case zone == ".":
			d.Refuse(upstreams, path, "the root zone is not a stub domain; use upstreams")
		case !isZone(zone):
			d.Refuse(upstreams, path, "want a zone's name, such as corp.example.com, or a network, such as 10.0.0.0/8")
		case slices.Contains(taken, canonical(zone)):
			d.Refuse(upstreams, path, "another block answers for this zone already, and CoreDNS won't start with two; remove one from servers or stubDomains")
		}
		taken = append(taken, canonical(zone))
		items = append(items, translate.From(upstreams, map[string]any{
			"zones": []any{map[string]any{"zone": zone, "use_tcp": tcp}},
			"port":  port,
			"plugins": []any{
				map[string]any{"name": "errors"},
				map[string]any{"name": "cache", "parameters": 30},
				map[string]any{"name": "forward", "parameters": forwardTo(d, upstreams, path)},
			},
		}))
	}
	d.Set("servers", &values.Node{Kind: values.List, Items: items, Origin: servers.Origin})
}

// plainZone returns a server's first zone if it speaks plain DNS, and else nil.
func plainZone(server *values.Node) *values.Node {
	zones := server.Get("zones").Elements()
	if len(zones) == 0 {
		return &values.Node{}
	}
	if scheme := zones[0].Get("scheme").Text(); scheme != "" && scheme != "dns://" {
		return nil
	}
	return zones[0]
}

// forwardTo checks a list of upstreams, and makes the forward plugin's parameters of it.
func forwardTo(d *translate.Draft, upstreams *values.Node, path string) *values.Node {
	if count := len(upstreams.Items); count == 0 || count > maxUpstreams {
		d.Refuse(upstreams, path, "want a list of 1 to %d name servers, or null to remove it", maxUpstreams)
	}
	for i, upstream := range upstreams.Items {
		if !upstream.Secret && !isUpstream(upstream.Text()) {
			d.Refuse(upstream, path+values.Index(i), "want an IP address, as in 10.0.0.2, 10.0.0.2:5353 or tls://9.9.9.9, or the path of a resolv.conf; CoreDNS can't forward to a host name")
		}
	}
	return translate.Join(". ", upstreams, " ")
}

func isUpstream(text string) bool {
	if strings.HasPrefix(text, "/") {
		return isWord(text)
	}
	address := strings.TrimPrefix(strings.TrimPrefix(text, "dns://"), "tls://")
	_, bare := netip.ParseAddr(address)
	_, withPort := netip.ParseAddrPort(address)
	return (bare == nil || withPort == nil) && isWord(text)
}

func isZone(text string) bool {
	if strings.ContainsAny(text, "/:") {
		_, err := netip.ParsePrefix(text)
		return err == nil
	}
	_, ok := dns.IsDomainName(text)
	return ok && isWord(text)
}

// isWord tells whether text is a single token of a Corefile that stands for itself.
func isWord(text string) bool {
	return !strings.ContainsAny(text, `{}()#",\`) && !strings.ContainsFunc(text, unicode.IsSpace)
}
