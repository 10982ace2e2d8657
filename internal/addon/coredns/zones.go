package coredns

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"fleet/internal/addon/coredns/corefile"
)

// servedZone is a zone that a Corefile serves or forwards.
type servedZone struct {
	name    string
	partial bool
}

// wholeZonePlugins have an answer for every name in their zone.
var wholeZonePlugins = []string{"forward", "grpc", "file", "secondary"}

// zones returns all but the root.
func (d release) zones() (all []servedZone) {
	add := func(written string, partial bool) {
		name := zoneName(written)
		if _, valid := dns.IsDomainName(name); valid && name != "." && !isOpaque(written) && !slices.ContainsFunc(all, func(z servedZone) bool { return z.name == name }) {
			all = append(all, servedZone{name, partial})
		}
	}
	for _, server := range d.servers {
		whole := false
		for _, p := range server.Plugins {
			if !slices.Contains(wholeZonePlugins, p.Name) {
				continue
			}
			own := zonesAmong(p)
			whole = whole || len(own) == 0 || slices.Contains(own, ".")
			for _, zone := range own {
				add(zone, false)
			}
		}
		for _, zone := range server.Zones {
			add(zone.Name, !whole)
		}
	}
	return all
}

// zonesAmong returns the zones among the arguments of one of wholeZonePlugins.
func zonesAmong(p corefile.Plugin) []string {
	switch {
	case len(p.Args) == 0 || p.Name == "secondary":
		return p.Args
	case p.Name == "file":
		return p.Args[1:]
	}
	return p.Args[:1]
}

// zoneName spells a zone as DNS does. Of the zones that CoreDNS makes of a network, it returns the first.
func zoneName(written string) string {
	network, err := netip.ParsePrefix(written)
	if err != nil {
		return dns.CanonicalName(written)
	}
	name, _ := dns.ReverseAddr(network.Masked().Addr().String())
	bitsALabel := map[bool]int{true: 8, false: 4}[network.Addr().Is4()]
	return dns.Fqdn(strings.Join(dns.SplitDomainName(name)[(network.Addr().BitLen()-network.Bits())/bitsALabel:], "."))
}

// route says that a zone's questions are forwarded to a server.
type route struct{ zone, to string }

func (d release) routes() (all []route) {
	for _, server := range d.servers {
		for _, p := range server.Plugins {
			if p.Name != "forward" || len(p.Args) < 2 {
				continue
			}
			for _, zone := range server.Zones {
				narrower := zoneName(zone.Name)
				if from := zoneName(p.Args[0]); dns.IsSubDomain(narrower, from) {
					narrower = from
				}
				for _, to := range p.Args[1:] {
					all = append(all, route{narrower, to})
				}
			}
		}
	}
	return all
}

// forwarding stands for all that decides which other servers a release asks about a zone.
func (d release) forwarding(zone string) string {
	var text strings.Builder
	for _, server := range d.servers {
		covers := slices.ContainsFunc(server.Zones, func(z corefile.Zone) bool { return isOpaque(z.Name) || dns.IsSubDomain(zoneName(z.Name), zone) })
		for _, p := range server.Plugins {
			if covers && (p.Name == "forward" || p.Name == "grpc" || p.Name == corefile.Import) {
				fmt.Fprintln(&text, server.Zones, p)
			}
		}
	}
	return text.String() + d.resolver()
}

// resolver stands for the pods' /etc/resolv.conf.
func (d release) resolver() string {
	pod := d.deployment.Spec.Template.Spec
	return fmt.Sprint(pod.DNSPolicy, pod.DNSConfig)
}
