package coredns

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"fleet/internal/probe"
	"fleet/internal/workload"
)

// leadsBack is the error of an upstream that passes its questions to the cluster's DNS.
type leadsBack string

func (upstream leadsBack) Error() string {
	return fmt.Sprintf("the upstream %s passes its questions to this cluster's DNS, so they would go round in a loop "+
		"(if it passes on only the cluster's own zones, add %s to `allow`)", string(upstream), forwardsToItself)
}

// Findings makes it a plan.Waivable.
func (leadsBack) Findings() []string { return []string{forwardsToItself} }

// newRoutes returns those that the change brings, and whose server the relay can ask.
func (e *escort) newRoutes() []route {
	if slices.Contains(e.target.Allow, forwardsToItself) {
		return nil
	}
	before := e.before.routes()
	return slices.DeleteFunc(e.wanted.routes(), func(r route) bool {
		if r.to == "/etc/resolv.conf" {
			return slices.Contains(before, r) && e.before.resolver() == e.wanted.resolver()
		}
		host := strings.TrimPrefix(r.to, dnsScheme)
		if withPort, err := netip.ParseAddrPort(host); err == nil {
			host = withPort.Addr().String()
		}
		address, err := netip.ParseAddr(host)
		return err != nil || address.IsLoopback() || address.Zone() != "" || isOpaque(r.zone) || slices.Contains(before, r)
	})
}

func (e *escort) newUpstreams() (all []string) {
	for _, r := range e.newRoutes() {
		all = append(all, r.to)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// checkLoops finds a loop that no trial shows: while the old pods serve, they answer what comes back. A server that
// leads back knows what only this cluster's DNS does: the API Service's name, and the name of a serving pod's address.
func (e *escort) checkLoops(ctx context.Context, through *relay) error {
	own := workload.First(e.baseline, func(e expectation) bool { return e.finding == clusterNamesLost && e.least == found })
	routes := e.newRoutes()
	if own.questions == nil || len(routes) == 0 {
		return nil
	}
	reverse, _ := dns.ReverseAddr(e.serving.Status.PodIP)
	telling := []expectation{own, {subject{questions: ask(reverse, dns.TypePTR)}, own.tcp, found}}
	ours, err := through.survey(ctx, e.service, telling)
	if err != nil || ours[0].grade() != found {
		return err
	}
	return probe.All(routes, func(r route) error {
		theirs, err := through.survey(ctx, r.to, append(slices.Clone(telling), expectation{subject{questions: ask(r.zone, dns.TypeSOA)}, own.tcp, denied}))
		if err != nil || !slices.EqualFunc(ours, theirs[:len(telling)], knowsAsMuch) {
			return err
		}
		// A stub domain's server, such as Consul, may answer for its zone and pass only the rest to the cluster.
		if r.zone != "." && theirs[len(telling)].speaksFor(r.zone) {
			return nil
		}
		return leadsBack(r.to)
	})
}

// knowsAsMuch tells whether their answer has a record of ours, if we have any.
func knowsAsMuch(ours, theirs answer) bool {
	return ours.grade() != found || theirs.grade() == found && slices.ContainsFunc(ours.Answer, func(record dns.RR) bool {
		return dns.IsDuplicate(record, theirs.Answer[0])
	})
}

// speaksFor tells whether an answer has a record from within a zone.
func (a answer) speaksFor(zone string) bool {
	return a.Msg != nil && slices.ContainsFunc(slices.Concat(a.Answer, a.Ns), func(record dns.RR) bool { return dns.IsSubDomain(zone, record.Header().Name) })
}
