package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"fleet/internal/plan"
	"fleet/internal/report"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func styleOf(file *os.File) report.Style {
	if !isTerminal(file) || os.Getenv("TERM") == "dumb" {
		return report.Style{}
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil || width <= 0 {
		width = 80
	}
	return report.Style{Color: os.Getenv("NO_COLOR") == "", Width: width}
}

func (a *app) showProgress() {
	style := styleOf(a.err)
	a.progress.Store(report.NewProgress(a.err, style.Width > 0, style))
}

func (a *app) hideProgress() { a.progress.Swap(nil).Close() }

// The app is the run's rollout.Progress, so that the view can make way for a question.

func (a *app) Phase(title string, clusters int) { a.progress.Load().Phase(title, clusters) }
func (a *app) Step(cluster, step string)        { a.progress.Load().Step(cluster, step) }
func (a *app) Done(cluster string, result plan.Result, reason string) {
	a.progress.Load().Done(cluster, result, reason)
}

// asking says when a command wants its plan confirmed.
type asking int

const (
	never asking = iota
	onTerminal
	always
)

// confirmation returns the question to put before writing, or nil where there is none.
func (a *app) confirmation(j *job, command string) (func(*report.Report) bool, error) {
	switch {
	case j.ask == never || j.yes, j.ask == onTerminal && !isTerminal(a.in):
		return nil, nil
	case !isTerminal(a.in):
		return nil, errors.New("`fleet " + command + "` must be confirmed, and stdin is not a terminal; pass --yes")
	}
	return func(pending *report.Report) bool {
		a.hideProgress()
		defer a.showProgress()
		_ = a.draw(a.err, pending, report.Text, styleOf(a.err))
		_, _ = fmt.Fprint(a.err, "\nGo ahead? [y/N] ")
		a.graceful.Store(false)
		defer a.graceful.Store(true)
		answer := make(chan string, 1)
		go func() {
			line, _ := bufio.NewReader(a.in).ReadString('\n')
			answer <- strings.ToLower(strings.TrimSpace(line))
		}()
		select {
		case word := <-answer:
			return word == "y" || word == "yes"
		case <-a.stopping.Done():
			return false
		}
	}, nil
}
