package engine

import (
	"context"
	"errors"
)

// Running is an update whose engine waits before each write, until Next lets it go on.
// So one process serves all of a cluster's add-ons, and fleet probes each before the next begins.
type Running struct {
	// left counts the writes that haven't been made.
	left             int
	proceed, written chan struct{}
	ended            chan struct{}
	err              error
}

var errCalledOff = errors.New("fleet called the rest of the update off")

// Start starts the engine. Each step is one write for its release and one for its objects, where it has them.
func (e *Engine) Start(ctx context.Context, update Update) *Running {
	r := &Running{proceed: make(chan struct{}), written: make(chan struct{}, 1), ended: make(chan struct{})}
	for _, step := range update.Steps {
		if step.Release != nil {
			r.left++
		}
		if len(step.Objects) > 0 {
			r.left++
		}
	}
	update.around = func(write func() error) error {
		select {
		case _, open := <-r.proceed:
			if !open {
				return errCalledOff // a program that just ended would have the engine delete what it left out
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		err := write()
		if err == nil {
			r.written <- struct{}{}
		}
		return err
	}
	go func() {
		defer close(r.ended)
		r.err = e.up(ctx, update)
	}()
	return r
}

// Next makes the next write. After an error the engine is gone.
func (r *Running) Next() error {
	select {
	case r.proceed <- struct{}{}:
	case <-r.ended:
	}
	select {
	case <-r.written:
	case <-r.ended:
		if len(r.written) == 0 {
			return r.err
		}
		<-r.written
	}
	r.left--
	return nil
}

// End waits for the engine to exit. It returns an error only if that fails after its last write.
func (r *Running) End() error {
	close(r.proceed)
	if <-r.ended; r.left > 0 {
		return nil
	}
	return r.err
}
