package coredns

import (
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"
	"k8s.io/apimachinery/pkg/util/rand"
)

// subject is something that clients rely on CoreDNS for. Resolvers differ in which questions they
// take, so a subject has several, and it is answered as well as the best answered of them.
type subject struct {
	// finding is its name in `allow`.
	finding, title string
	// zone is where its names lie.
	zone      string
	questions []dns.Question
	// keepsRecords makes it a loss if records give way to "no such name". Otherwise any answer will do.
	keepsRecords bool
	// partial is for a zone whose plugins know only some names, and give SERVFAIL for the others.
	partial bool
}

// madeUp starts the name of a question that gets a new first label each time, so that no cache has it.
const madeUp = "*."

func ask(name string, kinds ...uint16) (questions []dns.Question) {
	for _, kind := range kinds {
		questions = append(questions, dns.Question{Name: dns.Fqdn(name), Qtype: kind, Qclass: dns.ClassINET})
	}
	return questions
}

func queryOf(q dns.Question) *dns.Msg {
	if zone, fresh := strings.CutPrefix(q.Name, madeUp); fresh {
		q.Name = "fleet-" + rand.String(8) + "." + zone
	}
	return new(dns.Msg).SetQuestion(q.Name, q.Qtype).SetEdns0(dns.DefaultMsgSize, false)
}

// grade is how well a question was answered.
type grade int

const (
	unanswered grade = iota // by silence, SERVFAIL, REFUSED or the like
	denied                  // there is no such name, or no such record
	found
)

// answer is what came back. Its Msg is nil for silence.
type answer struct {
	*dns.Msg
	madeUp bool
}

func (a answer) grade() grade {
	switch {
	case a.Msg == nil || a.Rcode != dns.RcodeSuccess && a.Rcode != dns.RcodeNameError:
		return unanswered
	case len(a.Answer) == 0:
		return denied
	}
	return found
}

// isSilence also holds for SERVFAIL, which is what the relay makes of a server that it can't reach.
func (a answer) isSilence() bool { return a.Msg == nil || a.Rcode == dns.RcodeServerFailure }

// isBetterThan prefers an answer about a real name, and a server's own word to silence.
func (a answer) isBetterThan(b answer) bool {
	if a.grade() != b.grade() {
		return a.grade() > b.grade()
	}
	return a.Msg != nil && (b.Msg == nil || b.madeUp)
}

func (a answer) String() string {
	switch {
	case a.Msg == nil:
		return "no answer"
	case a.Rcode == dns.RcodeSuccess:
		return "an empty answer"
	}
	return dns.RcodeToString[a.Rcode]
}

// expectation is how well a subject must be answered over one protocol.
type expectation struct {
	subject
	tcp   bool
	least grade
}

func (e expectation) isMetBy(a answer) bool {
	return a.grade() >= e.least || e.partial && a.Msg != nil && a.Rcode == dns.RcodeServerFailure
}

// like returns the expectation that a subject is answered no worse than it was. It is false if it wasn't answered.
func (e expectation) like(was answer) (expectation, bool) {
	// Records for a name that doesn't exist are a resolver's quirk, and nothing to insist on.
	if e.least = was.grade(); !e.keepsRecords || was.madeUp {
		e.least = min(e.least, denied)
	}
	return e, e.least != unanswered
}

// loss is an expectation that wasn't met.
type loss struct {
	expectation
	got answer
}

func (l loss) key() string { return fmt.Sprint(l.title, l.tcp) }

// losses is the error of answers that are worse than they were.
type losses []loss

func (all losses) Error() string {
	var parts []string
	for _, l := range all {
		same := func(other loss) bool { return other.title == l.title && other.tcp != l.tcp }
		protocol := map[bool]string{false: " over UDP", true: " over TCP"}[l.tcp]
		if slices.ContainsFunc(all, same) {
			if protocol = ""; l.tcp {
				continue
			}
		}
		if len(parts) < 3 {
			parts = append(parts, fmt.Sprintf("%s for %s%s", l.got, l.title, protocol))
		}
	}
	return fmt.Sprintf("a pod that asks gets %s (if you mean that, add %s to `allow`)", strings.Join(parts, ", "), strings.Join(all.Findings(), " and "))
}

// Findings makes losses a plan.Waivable.
func (all losses) Findings() (names []string) {
	for _, l := range all {
		if !slices.Contains(names, l.finding) {
			names = append(names, l.finding)
		}
	}
	return names
}

func (all losses) without(others losses) losses {
	return slices.DeleteFunc(slices.Clone(all), func(l loss) bool {
		return slices.ContainsFunc(others, func(other loss) bool { return other.key() == l.key() })
	})
}

func (all losses) expectations() (unmet []expectation) {
	for _, l := range all {
		unmet = append(unmet, l.expectation)
	}
	return unmet
}

// subjectsOf returns what the wanted release is asked about, given the one before it and the file's probe.names.
func subjectsOf(wanted, before release, names []string) []subject {
	wanted, before = wanted.onPort(wanted.entrance().target), before.onPort(before.entrance().target)
	var all []subject
	domains := wanted.clusterDomains()
	if !wanted.isWhole() { // an import may hold the kubernetes plugin
		domains = slices.Concat(domains, before.clusterDomains(), []string{"cluster.local"})
	}
	if len(domains) > 0 {
		name := "kubernetes.default.svc." + domains[0]
		all = append(all, subject{finding: clusterNamesLost, title: name, questions: ask(name, dns.TypeA, dns.TypeAAAA), keepsRecords: true})
	}
	all = append(all, subject{
		finding: upstreamLost, title: "names outside the cluster", zone: ".", keepsRecords: true,
		questions: slices.Concat(ask(".", dns.TypeNS), ask(madeUp+"invalid", dns.TypeA)),
	})
	earlier := before.zones()
	for _, zone := range wanted.zones() {
		if slices.Contains(domains, strings.TrimSuffix(zone.name, ".")) {
			continue
		}
		all = append(all, subject{
			finding: zoneLost, title: "the zone " + strings.TrimSuffix(zone.name, "."), zone: zone.name, partial: zone.partial,
			questions:    slices.Concat(ask(zone.name, dns.TypeSOA), ask(madeUp+zone.name, dns.TypeA)),
			keepsRecords: !zone.partial && slices.Contains(earlier, zone),
		})
	}
	for _, name := range names {
		all = append(all, subject{finding: probeNameLost, title: name, zone: dns.CanonicalName(name), questions: ask(name, dns.TypeA, dns.TypeAAAA), keepsRecords: true})
	}
	return all
}
