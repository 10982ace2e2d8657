package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// hardStop is how long a run gets to give up its Leases after a second signal.
	hardStop = 3 * time.Second
	// sameEvent is how long after a hang-up an interrupt is taken to be its cause, and not a second signal.
	// Ctrl-C on `fleet up | tee` both interrupts fleet and closes its output, and either may be noticed first.
	sameEvent = 500 * time.Millisecond
)

// handleSignals ends a.stopping at the first interrupt or hang-up. The context that it
// returns ends with it, unless clusters may be in mid-change: then it takes another interrupt.
func (a *app) handleSignals() (context.Context, func()) {
	ctx, abort := context.WithCancelCause(context.Background())
	var stop context.CancelFunc
	a.stopping, stop = context.WithCancel(ctx)
	interrupts := make(chan os.Signal, 2)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM)
	hangUps := a.hangUps()
	note := func(received os.Signal) { a.signal.Store(int32(received.(syscall.Signal))) }
	go func() {
		hungUp := false
		select {
		case received := <-interrupts:
			note(received)
		case received := <-hangUps:
			note(received)
			hungUp = true
		}
		stop()
		if a.graceful.Load() {
			if hungUp {
				select {
				case received := <-interrupts:
					note(received)
				case <-time.After(sameEvent):
				}
			}
			a.say("stopping: clusters in mid-change will finish; interrupt again to stop at once")
			<-interrupts
		}
		abort(errors.New("the run was stopped; the same command takes it from here"))
		time.Sleep(hardStop)
		os.Exit(128 + int(a.signal.Load()))
	}()
	return ctx, func() { signal.Stop(interrupts); stop() }
}

// hangUps tells when nobody is watching any more: by SIGHUP, or by SIGPIPE for a closed stdout or stderr.
func (a *app) hangUps() <-chan os.Signal {
	hangUps := make(chan os.Signal, 3)
	if !signal.Ignored(syscall.SIGHUP) { // asking for it would undo nohup
		signal.Notify(hangUps, syscall.SIGHUP)
	}
	// The real SIGPIPE is caught so that it doesn't kill fleet, and then dropped, since any broken
	// socket raises one too. Ignoring it instead would pass that on to the programs that fleet runs.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	for _, output := range []*os.File{a.out, a.err} {
		go func() {
			if awaitClosed(output, -1) {
				hangUps <- syscall.SIGPIPE
			}
		}()
	}
	return hangUps
}

func isClosed(output *os.File) bool { return awaitClosed(output, 0) }

// awaitClosed tells whether the other end of a pipe, socket or terminal has gone, without writing to it.
// A negative timeout waits for ever.
func awaitClosed(output *os.File, milliseconds int) bool {
	// Linux reports POLLHUP unasked, but macOS doesn't.
	watched := []unix.PollFd{{Fd: int32(output.Fd()), Events: unix.POLLHUP}}
	for {
		if _, err := unix.Poll(watched, milliseconds); !errors.Is(err, unix.EINTR) {
			return err == nil && watched[0].Revents&(unix.POLLHUP|unix.POLLERR) != 0
		}
	}
}
