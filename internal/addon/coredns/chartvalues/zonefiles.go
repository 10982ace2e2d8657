package chartvalues

import (
	"path"
	"slices"
	"strings"

	"github.com/miekg/dns"
	"k8s.io/apimachinery/pkg/util/validation"

	"fleet/internal/addon/translate"
	"fleet/internal/values"
)

func checkZoneFileNames(d *translate.Draft) {
	for i, file := range d.Get("zoneFiles").Elements() {
		at := "zoneFiles" + values.Index(i)
		switch {
		case file.Get("string").IsSet():
			d.Refuse(file.Get("string"), at+".string", "the chart calls this filename; rename it")
		case !file.Get("filename").Truthy():
			d.Refuse(file, at+".filename", "is required")
		}
	}
}

// checkZoneFilesServed refuses a typed zone file that would lie unused: the chart mounts it, and no more.
func checkZoneFilesServed(d *translate.Draft) {
	files := d.Get("zoneFiles").Elements()
	// With a Corefile that fleet can't see all of, any file may be in use.
	seen := len(files) > 0 && !d.Get("deployment.skipConfig").Truthy() && !d.Get("extraConfig.import").IsSet()
	for i, file := range files {
		name, domain := file.Get("filename"), file.Get("domain")
		if !file.Typed || !name.Truthy() || name.Secret {
			continue
		}
		at := "zoneFiles" + values.Index(i)
		if name.Text() == "Corefile" || len(validation.IsConfigMapKey(name.Text())) > 0 {
			d.Refuse(name, at+".filename", "want a name other than Corefile, of letters, digits, '-', '_' and '.'")
			continue
		}
		if !seen {
			continue
		}
		switch zones := zonesUsing(d.Effective("servers"), name.Text()); {
		case len(zones) == 0:
			d.Refuse(file, at, "no plugin serves this zone file, and the chart never reads zoneFiles[].domain; add {name: file, parameters: /etc/coredns/%s ZONE} to a block in servers", name.Text())
		case domain.Truthy() && !domain.Secret && !slices.ContainsFunc(zones, func(zone string) bool { return dns.IsSubDomain(dns.Fqdn(zone), dns.Fqdn(domain.Text())) }):
			d.Refuse(domain, at+".domain", "the file plugin loads %s for other zones; name this one in the plugin's parameters, or correct the domain", name.Text())
		}
	}
}

// zonesUsing lists the zones for which a plugin loads the file. Where a plugin other than file may use it, that is the root zone.
func zonesUsing(servers *values.Node, filename string) []string {
	var zones []string
	for _, server := range servers.Elements() {
		for _, plugin := range server.Get("plugins").Elements() {
			name, parameters, block := plugin.Get("name").Text(), plugin.Get("parameters"), plugin.Get("configBlock")
			arguments := strings.Fields(parameters.Text())
			named := slices.ContainsFunc(slices.Concat(arguments, strings.Fields(block.Text())), func(word string) bool { return path.Base(word) == filename })
			switch {
			case name == "auto", name == "import", isSecret(parameters), isSecret(block), named && name != "file":
				return []string{rootZone}
			case named && len(arguments) > 1:
				zones = append(zones, arguments[1:]...)
			case named:
				zones = append(zones, zoneNames(server)...)
			}
		}
	}
	if slices.ContainsFunc(zones, func(zone string) bool { return strings.Contains(zone, "/") }) {
		return []string{rootZone} // a network stands for reverse zones that CoreDNS works out
	}
	return zones
}

func isSecret(n *values.Node) bool { return n != nil && n.Secret }
