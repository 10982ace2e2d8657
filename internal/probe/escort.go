package probe

import "context"

// Escort goes with one change to a release, from before the write until after the probes. A probe
// that follows no write gets only Confirm and Close. An error rejects the change, unless it is [Unchecked].
type Escort interface {
	// Try runs the change where no client meets it. It is called if [Addon.Tries] says so.
	Try(context.Context) error
	// Start notes how things work just before the write.
	Start(context.Context)
	// Watch runs beside the write, and again beside the wait. It returns as soon as things get worse.
	// It returns nil when ctx ends, or earlier if it has nothing to watch.
	Watch(context.Context) error
	// Confirm follows [Addon.Probe].
	Confirm(context.Context) error
	// Close removes what this escort, or that of a run that died, has put in the cluster.
	Close(context.Context)
}

// NoEscort does nothing. Embed it, and write only the methods that differ.
type NoEscort struct{}

// Try passes.
func (NoEscort) Try(context.Context) error { return nil }

// Start notes nothing.
func (NoEscort) Start(context.Context) {}

// Watch has nothing to watch.
func (NoEscort) Watch(context.Context) error { return nil }

// Confirm passes.
func (NoEscort) Confirm(context.Context) error { return nil }

// Close has nothing to remove.
func (NoEscort) Close(context.Context) {}

// Watched runs work beside an escort's watch. A verdict of the watch ends the work, and is returned in place of its error.
func Watched(ctx context.Context, escort Escort, work func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	verdict := make(chan error)
	go func() {
		err := escort.Watch(ctx)
		if err != nil {
			stop()
		}
		verdict <- err
	}()
	err := work(ctx)
	stop()
	if worse := <-verdict; worse != nil {
		return worse
	}
	return err
}
