package coredns

import (
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"

	"fleet/internal/addon/addontest"
)

func TestWhatATrialIsAsked(t *testing.T) {
	addontest.OnBothCharts(t, Addon, func(t *testing.T, chart addontest.Chart) {
		parsed := func(settings string) release {
			r := chart.Release(t, settings)
			return releaseIn(r.Objects, r.Namespace)
		}
		const own, outside = "kubernetes.default.svc.cluster.local", "names outside the cluster"
		for settings, want := range map[string][]string{
			"":                           {own, outside},
			"clusterDomain: k8s.example": {"kubernetes.default.svc.k8s.example", outside},
			"stubDomains: {Corp.example: [192.0.2.2], 192.0.2.0/24: [192.0.2.2]}":       {own, outside, "the zone corp.example", "the zone 2.0.192.in-addr.arpa"},
			addontest.Raw(servers(usual("forward lab.example 192.0.2.2"))):              {own, outside, "the zone lab.example"},
			addontest.Raw(authoritative):                                                {outside, "the zone example.org"},
			addontest.Raw(servers(usual(toNode), server("lab.example", 5353, toNode))):  {own, outside}, // no client asks that port
			addontest.Raw(servers(server(".", 53, "health", "ready", "import /opt/*"))): {own, outside},
		} {
			var titles []string
			for _, s := range subjectsOf(parsed(settings), parsed(""), []string{"db.example"}) {
				titles = append(titles, s.title)
			}
			assert.ElementsMatch(t, append(want, "db.example"), titles, settings)
		}
	})
}

func TestWhichAnswersAreWorse(t *testing.T) {
	reply := func(code int, records ...dns.RR) answer {
		return answer{Msg: &dns.Msg{MsgHdr: dns.MsgHdr{Rcode: code}, Answer: records}}
	}
	records, noName, failure := reply(dns.RcodeSuccess, &dns.A{}), reply(dns.RcodeNameError), reply(dns.RcodeServerFailure)
	strict := subject{keepsRecords: true}
	for name, row := range map[string]struct {
		subject
		was, is answer
		worse   bool
	}{
		"records stay":                            {strict, records, records, false},
		"records give way to no such name":        {strict, records, noName, true},
		"the same, where any answer will do":      {subject{}, records, noName, false},
		"the same, for a name that was made up":   {strict, answer{records.Msg, true}, noName, false},
		"no such name gives way to silence":       {strict, noName, answer{}, true},
		"no such name gives way to a refusal":     {strict, noName, reply(dns.RcodeRefused), true},
		"there was no answer before either":       {strict, failure, answer{}, false},
		"a zone that knows only some names":       {subject{partial: true}, noName, failure, false},
		"the same zone, if it doesn't even speak": {subject{partial: true}, noName, answer{}, true},
	} {
		expected, answered := expectation{subject: row.subject}.like(row.was)
		assert.Equal(t, row.worse, answered && !expected.isMetBy(row.is), name)
	}
}
