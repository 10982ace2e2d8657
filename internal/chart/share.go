package chart

import (
	"context"
	"errors"

	"fleet/internal/memo"
)

// attempt is one try at the work that a key stands for.
type attempt[K comparable] struct {
	key    K
	number int
}

var errAbandoned = errors.New("the caller gave up")

// share does work once for all who ask for key. The work runs under the first
// caller's context; if that ends, the next caller starts over, so that one
// cluster's timeout doesn't fail the others.
func share[K comparable, V any](ctx context.Context, results *memo.Cache[attempt[K], V], key K, work func() (V, error)) (V, error) {
	for number := 0; ctx.Err() == nil; number++ {
		result, err := results.Get(attempt[K]{key, number}, func() (V, error) {
			result, err := work()
			if err != nil && ctx.Err() != nil {
				err = errAbandoned
			}
			return result, err
		})
		if !errors.Is(err, errAbandoned) {
			return result, err
		}
	}
	var none V
	return none, ctx.Err()
}
