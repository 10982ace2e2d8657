package coredns

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/httpstream"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"

	"fleet/internal/kube"
	"fleet/internal/probe"
)

const tunnelTimeout = 30 * time.Second

// tunnel is a port-forward to one pod. Unlike kubectl's, it listens on no local port.
type tunnel struct {
	connection httpstream.Connection
	requests   atomic.Int64
}

// withTunnel runs use on a tunnel to a pod. Neither dialing nor opening a stream
// heeds a context, so work that hangs is left behind to end by itself.
func withTunnel(ctx context.Context, c *kube.Client, namespace, pod string, use func(*tunnel) error) error {
	ctx, cancel := context.WithTimeout(ctx, tunnelTimeout)
	defer cancel()
	result := make(chan error, 1)
	go func() {
		t, err := openTunnel(c, namespace, pod)
		if err != nil {
			result <- probe.Unchecked(fmt.Errorf("port-forward: %w", err))
			return
		}
		context.AfterFunc(ctx, func() { _ = t.connection.Close() })
		result <- use(t)
	}()
	select {
	case err := <-result:
		if ctx.Err() == nil {
			return err
		}
	case <-ctx.Done():
	}
	return probe.Unchecked(fmt.Errorf("port-forward: %w", ctx.Err()))
}

// openTunnel tries WebSocket and then SPDY, as kubectl does: some gateways pass only one of them.
func openTunnel(c *kube.Client, namespace, pod string) (*tunnel, error) {
	address := c.Typed().CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(c.Config)
	if err != nil {
		return nil, err
	}
	webSocket, err := portforward.NewSPDYOverWebsocketDialer(address, c.Config)
	if err != nil {
		return nil, err
	}
	dialer := portforward.NewFallbackDialer(webSocket, spdy.NewDialer(upgrader, &http.Client{Transport: transport}, http.MethodPost, address),
		func(err error) bool { return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err) })
	connection, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	return &tunnel{connection: connection}, nil
}

// silence is the error of a question that got no answer in time.
type silence time.Duration

func (s silence) Error() string { return "no answer within " + time.Duration(s).String() }

// exchange asks over one TCP connection, and returns the last answer.
func (t *tunnel) exchange(port int, limit time.Duration, queries ...*dns.Msg) (*dns.Msg, error) {
	headers := http.Header{}
	headers.Set(corev1.PortHeader, strconv.Itoa(port))
	headers.Set(corev1.PortForwardRequestIDHeader, strconv.FormatInt(t.requests.Add(1), 10))
	var streams [2]httpstream.Stream
	for i, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		headers.Set(corev1.StreamType, kind)
		stream, err := t.connection.CreateStream(headers.Clone())
		if err != nil {
			return nil, probe.Unchecked(fmt.Errorf("port-forward: %w", err))
		}
		streams[i] = stream
	}
	complaints, data := streams[0], streams[1]
	defer t.connection.RemoveStreams(streams[:]...)

	var late atomic.Bool
	timer := time.AfterFunc(limit, func() {
		late.Store(true)
		_, _ = data.Reset(), complaints.Reset()
	})
	defer timer.Stop()
	conn := &dns.Conn{Conn: streamConn{stream: data}}
	var answer *dns.Msg
	var err error
	for i := 0; i < len(queries) && err == nil; i++ {
		err = conn.WriteMsg(queries[i])
	}
	for i := 0; i < len(queries) && err == nil; i++ {
		answer, err = conn.ReadMsg()
	}
	_ = data.Close()
	if err == nil {
		return answer, nil
	}
	if complaint, _ := io.ReadAll(io.LimitReader(complaints, 1024)); len(complaint) > 0 {
		return nil, errors.New(string(complaint))
	}
	if late.Load() {
		return nil, silence(limit)
	}
	select {
	case <-t.connection.CloseChan():
		return nil, probe.Unchecked(errors.New("the port-forward was cut off"))
	default:
		return nil, fmt.Errorf("no answer: %w", err)
	}
}

// streamConn is as much of a net.Conn as dns.Conn needs to frame messages.
type streamConn struct {
	net.Conn
	stream io.ReadWriter
}

func (s streamConn) Read(p []byte) (int, error)  { return s.stream.Read(p) }
func (s streamConn) Write(p []byte) (int, error) { return s.stream.Write(p) }
