package node

import (
	"net"
	"strings"

	"github.com/miekg/dns"

	"fleet/internal/sandbox/process"
)

// UpstreamAnswer is the address of every name outside the cluster; package sandbox describes it.
const UpstreamAnswer = "203.0.113.1"

// dnsListener answers on one loopback port, over UDP and TCP.
type dnsListener struct {
	port *process.Port
	udp  net.PacketConn
	tcp  net.Listener
}

func listenDNS(handler dns.Handler) (*dnsListener, error) {
	port, err := process.ReservePort()
	if err != nil {
		return nil, err
	}
	u := &dnsListener{port: port}
	if u.udp, err = net.ListenPacket("udp", port.Address()); err != nil {
		port.Release()
		return nil, err
	}
	if u.tcp, err = net.Listen("tcp", port.Address()); err != nil {
		_ = u.udp.Close()
		port.Release()
		return nil, err
	}
	go func() { _ = dns.ActivateAndServe(nil, u.udp, handler) }()
	go func() { _ = dns.ActivateAndServe(u.tcp, nil, handler) }()
	return u, nil
}

func (u *dnsListener) stop() {
	_, _ = u.udp.Close(), u.tcp.Close()
	u.port.Release()
}

// answerFromOutside is every resolver outside the cluster.
func answerFromOutside(w dns.ResponseWriter, query *dns.Msg) {
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	for _, question := range query.Question {
		if dns.IsSubDomain("invalid.", strings.ToLower(question.Name)) {
			reply.Rcode = dns.RcodeNameError
		} else if question.Qtype == dns.TypeA {
			header := dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 30}
			reply.Answer = append(reply.Answer, &dns.A{Hdr: header, A: net.ParseIP(UpstreamAnswer)})
		}
	}
	_ = w.WriteMsg(reply)
}
