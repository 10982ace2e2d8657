// Package memo does a piece of work once for all the clusters that need it.
package memo

import (
	"sync"

	"k8s.io/utils/lru"
)

// Cache remembers the most recently used results, errors included.
type Cache[K comparable, V any] struct {
	mu      sync.Mutex
	results *lru.Cache
}

// New returns a cache of at most size results; 0 means no limit.
func New[K comparable, V any](size int) *Cache[K, V] {
	return &Cache[K, V]{results: lru.New(size)}
}

// Get returns the result for key. Callers that ask while compute runs wait for it.
func (c *Cache[K, V]) Get(key K, compute func() (V, error)) (V, error) {
	c.mu.Lock()
	result, ok := c.results.Get(key)
	if !ok {
		result = sync.OnceValues(compute)
		c.results.Add(key, result)
	}
	c.mu.Unlock()
	return result.(func() (V, error))()
}

// Forget drops a result, so that the next Get computes it again.
func (c *Cache[K, V]) Forget(key K) { c.results.Remove(key) }
