package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"fleet/internal/workload"
)

// ErrUnchecked marks a check that could not be made, because the API server was out of
// reach, a permission was missing or the run was stopped. It says nothing of the add-on.
var ErrUnchecked = errors.New("could not be checked")

// Unchecked marks an error as ErrUnchecked. It passes nil through.
func Unchecked(err error) error {
	if err == nil || errors.Is(err, ErrUnchecked) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnchecked, err)
}

// final is an error that waiting won't cure.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// Final marks an error that ends Retry at once.
func Final(err error) error { return final{err} }

// IsFinal tells whether an error was marked by Final.
func IsFinal(err error) bool {
	_, ok := errors.AsType[final](err)
	return ok
}

const untilDeadline = time.Duration(math.MaxInt64)

// Retry repeats attempt, quickly at first, until it passes or fails for good, or
// until timeout or ctx runs out. Then it returns what the last whole attempt found.
func Retry(ctx context.Context, timeout time.Duration, attempt func(context.Context) error) error {
	pauses := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 1.25, Steps: math.MaxInt, Cap: time.Second}
	var last error
	for start := time.Now(); ; {
		err := attempt(ctx)
		if err == nil {
			return nil
		}
		if hasEnded(ctx) {
			last = cmp.Or(last, Unchecked(err))
			<-ctx.Done()
			break
		}
		if IsFinal(err) || apierrors.IsForbidden(err) || time.Since(start) >= timeout {
			return err
		}
		last = err
		select {
		case <-time.After(pauses.Step()):
			continue
		case <-ctx.Done():
		}
		break
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return Unchecked(fmt.Errorf("%w; last seen: %w", context.Cause(ctx), last))
	}
	return last
}

// poll is Retry until ctx runs out.
func poll(ctx context.Context, attempt func(context.Context) error) error {
	return Retry(ctx, untilDeadline, attempt)
}

// hasEnded also sees a deadline that a connection has met just before ctx did.
func hasEnded(ctx context.Context) bool {
	deadline, has := ctx.Deadline()
	return ctx.Err() != nil || has && !time.Now().Before(deadline)
}

// All checks items side by side and returns the most telling error: a final one, then
// any other failure of the add-on, then an unchecked one.
func All[T any](items []T, check func(T) error) error {
	var group errgroup.Group
	group.SetLimit(16)
	errs := make([]error, len(items))
	for i, item := range items {
		group.Go(func() error {
			errs[i] = check(item)
			return errs[i]
		})
	}
	earliest := group.Wait()
	return cmp.Or(workload.First(errs, IsFinal), workload.First(errs, func(err error) bool { return err != nil && !errors.Is(err, ErrUnchecked) }), earliest)
}
