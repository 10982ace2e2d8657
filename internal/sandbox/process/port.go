package process

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
)

// The ports lie below the range that kernels hand out, so that no outgoing
// connection takes one while its server starts or restarts.
const (
	firstPort = 20000
	portCount = 6000
)

// Port is a loopback port, TCP and UDP, that no other sandbox on this machine will use.
type Port struct {
	Number int
	claim  io.Closer
}

// ReservePort claims a free port by holding a UDP socket portCount above it.
// The kernel arbitrates between processes, and drops the claims of a dead one.
func ReservePort() (*Port, error) {
	var err error
	offset := rand.IntN(portCount)
	for i := range portCount {
		port := &Port{Number: firstPort + (offset+i)%portCount}
		if port.claim, err = net.ListenPacket("udp", loopback(port.Number+portCount)); err != nil {
			continue
		}
		if err = port.checkFree(); err == nil {
			return port, nil
		}
		port.Release()
	}
	return nil, fmt.Errorf("no free loopback port from %d to %d: %w", firstPort, firstPort+portCount-1, err)
}

// Address is 127.0.0.1:port.
func (p *Port) Address() string { return loopback(p.Number) }

// Release gives the port up. A nil Port is left alone.
func (p *Port) Release() {
	if p != nil {
		_ = p.claim.Close()
	}
}

func (p *Port) checkFree() error {
	tcp, err := net.Listen("tcp", p.Address())
	if err != nil {
		return err
	}
	_ = tcp.Close()
	udp, err := net.ListenPacket("udp", p.Address())
	if err != nil {
		return err
	}
	return udp.Close()
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
