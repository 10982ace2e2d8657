package rollout

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
)

// helmsAccount says where the failure of a release is kept whole.
const helmsAccount = "run `helm history` on the release"

// logged runs the engine, and keeps what it prints where the user asked for that. The engine passes
// on the words of Helm, charts and admission webhooks, so its error and its log are both quoted.
func (r *Run) logged(t *task, update *Update, run func() error) error {
	var output bytes.Buffer
	if r.LogDir != "" {
		update.Log = &output
	}
	secrets, underWay := t.subject.Secrets, follow(update.Steps)
	err := run()
	for i, step := range update.Steps {
		if underWay[i].Load() && secrets.Entrusted(step.Addon) {
			err = secrets.QuoteError(step.Addon, err, helmsAccount)
			break
		}
	}
	if r.LogDir == "" {
		return err
	}
	text := output.String()
	if at := slices.IndexFunc(update.Steps, func(step Step) bool { return secrets.Entrusted(step.Addon) }); at >= 0 {
		text = secrets.Quote(update.Steps[at].Addon, text, helmsAccount)
	}
	if logErr := appendTo(filepath.Join(r.LogDir, t.Name+".log"), secrets.Redact(text)); logErr != nil {
		r.warn("keeping the engine's log: " + logErr.Error())
	}
	return err
}

// follow tells for each step whether the engine may be working on it, so that
// one add-on's secrets don't cost another the text of its failure.
func follow(steps []Step) []atomic.Bool {
	underWay := make([]atomic.Bool, len(steps))
	for i, step := range steps {
		if step.Before == nil || step.After == nil {
			underWay[i].Store(true)
			continue
		}
		steps[i].Before = func() error { underWay[i].Store(true); return step.Before() }
		steps[i].After = func() error { underWay[i].Store(len(step.Extras) > 0); return step.After() }
	}
	return underWay
}

func appendTo(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
