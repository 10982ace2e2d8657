package sandboxtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"fleet/internal/sandbox"
)

const (
	poolSize = 8
	// waitLimit is how long a test waits on a full pool before it grows anyway:
	// those who hold the clusters may be waiting for this very test.
	waitLimit = 20 * time.Second
)

// The temporary directory is read early, because a test may point TMPDIR at a folder that ends with it.
var shared = &pool{dir: os.TempDir(), returned: make(chan struct{})}

type pool struct {
	dir string

	mu       sync.Mutex
	all      []*member
	idle     []*member
	returned chan struct{} // closed and replaced at each return
}

// member is a place in the pool, with a sandbox of one cluster once it is started.
type member struct {
	name, dir string
	sandbox   *sandbox.Sandbox
	wiper     *wiper
}

// take gets n members at once, so that no two tests each hold half of what they need.
func (p *pool) take(n int) []*member {
	tired := time.After(waitLimit)
	for force := false; ; {
		members, returned := p.tryTake(n, force)
		if returned == nil {
			return members
		}
		select {
		case <-returned:
		case <-tired:
			force = true
		}
	}
}

// tryTake returns the members, or else a channel that says when to try again.
func (p *pool) tryTake(n int, force bool) ([]*member, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if leased := len(p.all) - len(p.idle); leased > 0 && leased+n > max(poolSize, len(p.all)) && !force {
		return nil, p.returned
	}
	for len(p.idle) < n {
		m := &member{name: fmt.Sprintf("cluster-%d", len(p.all)+1), dir: filepath.Join(p.dir, "fleet-sandbox-"+rand.Text())}
		p.all, p.idle = append(p.all, m), append(p.idle, m)
	}
	members := p.idle[:n:n]
	p.idle = p.idle[n:]
	return members, nil
}

func (p *pool) put(m *member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append([]*member{m}, p.idle...) // The latest used is the warmest.
	close(p.returned)
	p.returned = make(chan struct{})
}

func (p *pool) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.all {
		m.stop()
	}
}

func (m *member) ensureStarted(ctx context.Context) (err error) {
	if m.sandbox != nil {
		return nil
	}
	if m.sandbox, err = sandbox.Start(ctx, sandbox.Options{Dir: m.dir, Names: []string{m.name}}); err != nil {
		return err
	}
	if m.wiper, err = newWiper(ctx, m.sandbox.Clusters[0].Config); err != nil {
		m.stop()
	}
	return err
}

func (m *member) stop() {
	if m.sandbox != nil {
		m.sandbox.Stop()
		m.sandbox = nil
	}
}
