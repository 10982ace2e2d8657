package report

import (
	"io"
	"sync"
	"time"

	"fleet/internal/plan"
	"fleet/internal/rollout"
)

const (
	// reading is the step that every cluster goes through on every run.
	reading       = "reading"
	frameInterval = 100 * time.Millisecond
)

// Progress shows what a run is doing: as a view that is redrawn in place, or as
// plain lines that each name their cluster. It only ever writes, and leaves the
// terminal's modes and its cursor as they are, so a kill has nothing to undo.
type Progress struct {
	w     io.Writer
	style Style
	stop  chan struct{}

	mu    sync.Mutex
	live  bool
	phase phase
	// drawn is the height of the view on the screen.
	drawn int
}

var _ rollout.Progress = (*Progress)(nil)

// NewProgress starts showing progress on w. Close it before anything else
// writes to the same terminal.
func NewProgress(w io.Writer, live bool, s Style) *Progress {
	p := &Progress{w: w, style: s, live: live, stop: make(chan struct{}), phase: newPhase("", 0)}
	if live {
		go p.animate()
	}
	return p
}

// Phase starts a stretch of work on so many clusters.
func (p *Progress) Phase(title string, clusters int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	ended := p.phase
	p.phase = newPhase(title, clusters)
	if p.live {
		p.show(ended.epitaph(p.style))
	}
}

// Step says what a cluster is doing now.
func (p *Progress) Step(cluster, step string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before, started := p.phase.running[cluster]
	now := task{cluster, step, before.since}
	if !started {
		now.since = time.Now()
	}
	p.phase.running[cluster] = now
	if p.live || step == reading || step == before.step {
		return
	}
	p.show(oneLine(cluster+": "+step) + "\n")
}

// Done ends a cluster's part in the current phase.
func (p *Progress) Done(cluster string, result plan.Result, reason string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.phase.finish(cluster, result)
	// The report that follows has the whole reason.
	text := oneLine(join(": ", cluster, resultWords(result), splitLines(reason)[0]))
	switch {
	case result == "" || result == plan.ResultUnchanged || result == plan.ResultPending:
	case !p.live:
		p.show(p.style.paint(resultTone(result), text) + "\n")
	case result.IsFailure() && p.phase.failures <= mostFailures:
		p.show(p.style.paint(bad, p.style.fit("✗ "+text)) + "\n")
	case result.IsFailure() && p.phase.failures == mostFailures+1:
		p.show(p.style.paint(bad, p.style.fit("✗ more are failing; the report will list them")) + "\n")
	}
}

// Notice prints a line that stays, above the view.
func (p *Progress) Notice(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.show(Clean(text) + "\n")
}

// Close clears the view. Whatever comes afterwards is printed as plain lines.
func (p *Progress) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.live {
		p.live = false
		close(p.stop)
		p.show(p.phase.epitaph(p.style))
	}
}

func (p *Progress) animate() {
	frames := time.NewTicker(frameInterval)
	defer frames.Stop()
	for {
		select {
		case <-p.stop:
			return
		case <-frames.C:
			p.mu.Lock()
			p.show("")
			p.mu.Unlock()
		}
	}
}

// show replaces the view with text that stays and a new view below it. It is
// one write, so that nothing flickers.
func (p *Progress) show(lasting string) {
	out := erase(p.drawn) + lasting
	p.drawn = 0
	if p.live {
		for _, l := range p.phase.view(p.style, time.Now()) {
			out += l + "\n"
			p.drawn++
		}
	}
	if out != "" {
		// A rollout doesn't stop because nobody is watching it.
		_, _ = io.WriteString(p.w, out)
	}
}
