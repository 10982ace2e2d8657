package chartvalues

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"fleet/internal/addon/translate"
	"fleet/internal/values"
)

const (
	dnsPort        = 53
	metricsAddress = "0.0.0.0:9153"
	reverseZones   = "in-addr.arpa ip6.arpa"
)

// resolveServers completes the typed server blocks, and applies the settings that
// change the Corefile without restating it.
func resolveServers(d *translate.Draft) {
	d.Set("servers", translate.Each(d.Get("servers"), func(i int, server *values.Node) *values.Node {
		if !server.Typed {
			return server
		}
		return completeServer(d, server, "servers"+values.Index(i))
	}))
	if seconds := d.Take("preStopSleep"); seconds.IsSet() {
		setLameduck(d, seconds)
	}
	if domain := d.Take("clusterDomain"); domain.Truthy() {
		setClusterDomain(d, domain)
	}
	if upstreams := d.Take("upstreams"); upstreams.Truthy() {
		setUpstreams(d, upstreams)
	}
	if stubs := d.Take("stubDomains"); stubs.Truthy() {
		addStubDomains(d, stubs)
	}
}

func completeServer(d *translate.Draft, server *values.Node, path string) *values.Node {
	if !server.Get("port").IsSet() {
		server = with(server, "port", translate.From(server, dnsPort))
	}
	port := server.Get("port")
	if number, _ := port.Value.(float64); number < 1 || number > 65535 {
		d.Refuse(port, path+".port", "want a port from 1 to 65535")
	}
	zones := server.Get("zones")
	if !zones.Truthy() {
		zones = translate.From(server, []any{map[string]any{"zone": "."}})
	}
	server = with(server, "zones", translate.Each(zones, func(i int, zone *values.Node) *values.Node {
		return completeZone(zone, port.Text(), i == len(zones.Items)-1)
	}))
	return with(server, "plugins", translate.Each(server.Get("plugins"), func(i int, plugin *values.Node) *values.Node {
		switch name := plugin.Get("name").Text(); {
		case name == "":
			d.Refuse(plugin, path+".plugins"+values.Index(i), "needs a name")
		case name == "prometheus" && !plugin.Get("parameters").Truthy():
			return with(plugin, "parameters", translate.From(plugin, metricsAddress))
		}
		return plugin
	}))
}

// completeZone turns TCP on, and spells out the port: the chart writes it after the block's
// last zone only, which leaves the others on their scheme's own port.
func completeZone(zone *values.Node, port string, last bool) *values.Node {
	scheme := zone.Get("scheme").Text()
	plain := scheme == "" || scheme == "dns://"
	if plain && !zone.Get("use_tcp").IsSet() {
		zone = with(zone, "use_tcp", translate.From(zone, true))
	}
	written := zone.Get("zone")
	names := strings.Fields(cmp.Or(written.Text(), "."))
	if plain && port == "53" || last && len(names) == 1 {
		return zone
	}
	for i, name := range names {
		if _, own := splitPort(name); own == "" && (!last || i < len(names)-1) {
			names[i] += ":" + port
		}
	}
	return with(zone, "zone", translate.Text(strings.Join(names, " "), zone, written))
}

func setLameduck(d *translate.Draft, seconds *values.Node) {
	if number, _ := seconds.Value.(float64); number < 0 {
		d.Refuse(seconds, "preStopSleep", "can't be negative")
		return
	}
	found := changeServers(d, func(server *values.Node) *values.Node {
		return changePlugin(server, "health", func(health *values.Node) *values.Node {
			block := health.Get("configBlock")
			lines := slices.DeleteFunc(strings.Split(block.Text(), "\n"), func(line string) bool {
				words := strings.Fields(line)
				return len(words) == 0 || words[0] == "lameduck"
			})
			lines = append(lines, "lameduck "+seconds.Text()+"s")
			return with(health, "configBlock", translate.Text(strings.Join(lines, "\n"), seconds, block))
		})
	})
	if !found {
		d.Refuse(seconds, "preStopSleep", "becomes the health plugin's lameduck, and no block in servers has that plugin; add {name: health}")
	}
}

func setClusterDomain(d *translate.Draft, domain *values.Node) {
	if !domain.Secret && len(validation.IsDNS1123Subdomain(canonical(domain.Text()))) > 0 {
		d.Refuse(domain, "clusterDomain", "want a domain name, such as cluster.local")
		return
	}
	found := changeServers(d, func(server *values.Node) *values.Node {
		var former string
		server = changePlugin(server, "kubernetes", func(plugin *values.Node) *values.Node {
			parameters := plugin.Get("parameters")
			zones := strings.Fields(cmp.Or(parameters.Text(), "cluster.local "+reverseZones))
			if i := slices.IndexFunc(zones, isForwardZone); i >= 0 {
				former, zones[i] = canonical(zones[i]), domain.Text()
			} else {
				zones = slices.Insert(zones, 0, domain.Text())
			}
			return with(plugin, "parameters", translate.Text(strings.Join(zones, " "), domain, parameters))
		})
		if server == nil {
			return nil
		}
		// A block that answers for the former domain alone would never be asked for the new one.
		return with(server, "zones", translate.Each(server.Get("zones"), func(_ int, zone *values.Node) *values.Node {
			written := zone.Get("zone").Text()
			if name, _ := splitPort(written); former != "" && canonical(name) == former {
				return with(zone, "zone", translate.Text(domain.Text()+written[len(name):], domain))
			}
			return zone
		}))
	})
	if !found {
		d.Refuse(domain, "clusterDomain", "changes the kubernetes plugin, and no block in servers has it; add {name: kubernetes}")
	}
}

func isForwardZone(zone string) bool {
	return !strings.HasSuffix(canonical(zone), ".arpa") && !strings.Contains(zone, "/")
}

// changeServers replaces each server block for which change returns one, and tells whether there was any.
func changeServers(d *translate.Draft, change func(server *values.Node) *values.Node) (found bool) {
	d.Set("servers", translate.Each(d.Effective("servers"), func(_ int, server *values.Node) *values.Node {
		changed := change(server)
		found = found || changed != nil
		return cmp.Or(changed, server)
	}))
	return found
}

// changePlugin returns the server with its plugin of that name changed, or nil where it has none.
func changePlugin(server *values.Node, name string, change func(plugin *values.Node) *values.Node) *values.Node {
	plugins := server.Get("plugins")
	for i, plugin := range plugins.Elements() {
		if plugin.Get("name").Text() == name {
			items := slices.Clone(plugins.Items)
			items[i] = change(plugin)
			return with(server, "plugins", translate.WithItems(plugins, items))
		}
	}
	return nil
}

// zoneNames lists a server block's zones in canonical form, without ports.
func zoneNames(server *values.Node) []string {
	var names []string
	for _, zone := range server.Get("zones").Elements() {
		for _, written := range strings.Fields(cmp.Or(zone.Get("zone").Text(), ".")) {
			name, _ := splitPort(written)
			names = append(names, canonical(name))
		}
	}
	if names == nil {
		return []string{rootZone}
	}
	return names
}

// rootZone is the canonical form of ".".
const rootZone = ""

func canonical(zone string) string { return strings.ToLower(strings.TrimSuffix(zone, ".")) }

// splitPort cuts the port off a zone. A reverse zone may be an IPv6 network, whose colons come before its slash.
func splitPort(zone string) (name, port string) {
	if colon := strings.LastIndex(zone, ":"); colon > strings.LastIndex(zone, "/") && strings.Trim(zone[colon+1:], "0123456789") == "" {
		return zone[:colon], zone[colon+1:]
	}
	return zone, ""
}

func with(n *values.Node, key string, value *values.Node) *values.Node {
	return n.With([]string{key}, value)
}
