package process

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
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

// checkFree binds the port and lets it go, while no child can be started. A child has a copy of every
// socket from its fork until its exec, and would still hold the port when the server comes to bind it.
// Package net can't be used here, as on macOS it takes ForkLock itself.
func (p *Port) checkFree() error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for _, kind := range []int{syscall.SOCK_STREAM, syscall.SOCK_DGRAM} {
		socket, err := syscall.Socket(syscall.AF_INET, kind, 0)
		if err != nil {
			return err
		}
		err = syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: p.Number})
		if err := errors.Join(err, syscall.Close(socket)); err != nil {
			return err
		}
	}
	return nil
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
