//go:build node

package node

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/miekg/dns"
)

const (
	serviceAddress = "10.96.0.10:53"
	askEvery       = 25 * time.Millisecond
	// A query is lost unless its one packet gets an address in this time. A pod's own resolver would wait 5 s, and try again.
	answerLimit = 2 * time.Second
)

// tally counts a client's queries.
type tally struct {
	asked int
	lost  []string
}

// ask is a client of the DNS Service, until stop is called. It asks in turn for a Service's name and for a new
// name outside the cluster, each time from a new socket, and every fifth time over TCP.
func (n *node) ask() (stop func() tally) {
	var (
		mu      sync.Mutex
		counted tally
		asking  sync.WaitGroup
	)
	stopped, started := make(chan struct{}), time.Now()
	asking.Go(func() {
		ticks := time.Tick(askEvery)
		for i := 0; ; i++ {
			select {
			case <-stopped:
				return
			case <-ticks:
			}
			name := []string{"kubernetes.default.svc.cluster.local", fmt.Sprintf("n%d.example.test", time.Now().UnixNano())}[i%2]
			network, at := []string{"udp", "udp", "udp", "udp", "tcp"}[i%5], time.Since(started)
			asking.Go(func() {
				_, err := n.resolve(network, name)
				mu.Lock()
				defer mu.Unlock()
				if counted.asked++; err != nil {
					counted.lost = append(counted.lost, fmt.Sprintf("%.1fs %s %s: %v", at.Seconds(), network, name, err))
				}
			})
		}
	})
	return func() tally {
		close(stopped)
		asking.Wait()
		return counted
	}
}

// resolve returns the address that the Service gives for a name.
func (n *node) resolve(network, name string) (string, error) {
	conn, err := n.dial(network, serviceAddress, answerLimit)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close() }()
	client := dns.Client{Timeout: answerLimit}
	reply, _, err := client.ExchangeWithConn(new(dns.Msg).SetQuestion(dns.Fqdn(name), dns.TypeA), &dns.Conn{Conn: conn})
	if err != nil || len(reply.Answer) == 0 {
		return "", cmp.Or(err, errors.New(dns.RcodeToString[cmp.Or(reply, &dns.Msg{}).Rcode]))
	}
	return dns.Field(reply.Answer[len(reply.Answer)-1], 1), nil
}
