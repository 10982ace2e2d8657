package secret

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

const (
	// maxSize is what a Kubernetes Secret can hold.
	maxSize = 1 << 20
	// maxComplaint is how much of a failed command's stderr an error quotes.
	maxComplaint = 500
	// execTimeout leaves time for a login in a browser.
	execTimeout = 2 * time.Minute
)

var errTooLarge = errors.New("the secret is larger than 1 MiB")

// Resolver resolves each distinct reference once, when it is first needed, and
// remembers the secrets in order to redact them. It is safe for concurrent use.
type Resolver struct {
	parent  *Resolver
	timeout time.Duration
	lookups sync.Map // Ref.Key() → *lookup

	known   dictionary
	pieces  pieces
	traces  traces
	holders sync.Map // the key of each add-on that has secrets
	vouched sync.Map // each public word, folded
}

// lookup is the outcome for one secret.
type lookup struct {
	turn chan struct{} // a lock that a waiter can give up on
	done bool
	text string
	err  error
}

// NewResolver returns a resolver for one run.
func NewResolver() *Resolver { return &Resolver{timeout: execTimeout} }

// Fork returns a resolver that shares r's references and redacts all that r
// does. What is added to the fork stays its own.
func (r *Resolver) Fork() *Resolver { return &Resolver{parent: r} }

// Resolve returns the text. A literal is not taken for a secret, since it may be
// an address or a user's name: Add those that are.
func (r *Resolver) Resolve(ctx context.Context, t Text) (string, error) {
	if t.ref == nil {
		return t.literal, nil
	}
	if r.parent != nil {
		return r.parent.Resolve(ctx, t)
	}
	text, err := r.once(ctx, *t.ref)
	if err == nil {
		return text, nil
	}
	if t.ref.Origin == "" {
		return "", fmt.Errorf("%s: %w", t.ref, err)
	}
	return "", fmt.Errorf("%s: %s: %w", t.ref.Origin, t.ref, err)
}

func (r *Resolver) once(ctx context.Context, ref Ref) (string, error) {
	entry, _ := r.lookups.LoadOrStore(ref.Key(), &lookup{turn: make(chan struct{}, 1)})
	l := entry.(*lookup)
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if !l.done {
		text, err := r.fetch(ctx, ref)
		if err != nil && ctx.Err() != nil {
			// One cluster's deadline must not fail the others that share the secret.
			return "", ctx.Err()
		}
		r.Add(text)
		l.done, l.text, l.err = true, text, err
	}
	return l.text, l.err
}

func (r *Resolver) fetch(ctx context.Context, ref Ref) (string, error) {
	switch {
	case ref.Env != "":
		text, set := os.LookupEnv(ref.Env)
		if !set {
			return "", errors.New("the environment variable is not set")
		}
		if text == "" {
			return "", errors.New("the environment variable is empty")
		}
		return text, nil
	case ref.File != "":
		return readFile(ref.path())
	case len(ref.Exec) > 0:
		return r.run(ctx, ref)
	default:
		return "", errors.New("the reference names nothing")
	}
}

func readFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	var content capped
	if _, err := io.Copy(&content, file); err != nil {
		return "", err
	}
	if content.text() == "" {
		return "", errors.New("the file is empty")
	}
	return content.text(), nil
}

func (r *Resolver) run(ctx context.Context, ref Ref) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	var stdout, stderr capped
	cmd := exec.CommandContext(ctx, ref.Exec[0], ref.Exec[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = ref.Dir, &stdout, &stderr
	// An agent that the command leaves behind may hold its output open for hours.
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	switch {
	case stdout.overflowed:
		return "", errTooLarge
	case err != nil && ctx.Err() != nil:
		return "", fmt.Errorf("the command did not finish in %s", r.timeout)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return "", fmt.Errorf("the command failed: %w%s", err, r.complaint(stdout.text(), stderr.text()))
	case stdout.text() == "":
		return "", errors.New("the command printed nothing")
	}
	return stdout.text(), nil
}

// complaint is the end of a failed command's stderr. That may hold a secret which
// fleet never got to know, so only its public words are kept.
func (r *Resolver) complaint(stdout, stderr string) string {
	fork := r.Fork()
	fork.Entrust("$exec", stdout)
	text := strings.Join(strings.Fields(fork.Quote("$exec", stderr, "run the command")), " ")
	if text == "" {
		return ""
	}
	if len(text) > maxComplaint {
		text = "…" + strings.ToValidUTF8(text[len(text)-maxComplaint:], "")
	}
	return ": " + text
}

// capped collects at most maxSize bytes.
type capped struct {
	content    bytes.Buffer
	overflowed bool
}

func (c *capped) Write(p []byte) (int, error) {
	if c.content.Len()+len(p) > maxSize {
		c.overflowed = true
		return 0, errTooLarge
	}
	return c.content.Write(p)
}

// text drops the one newline that editors and commands end with.
func (c *capped) text() string {
	text, cut := strings.CutSuffix(c.content.String(), "\n")
	if cut {
		text = strings.TrimSuffix(text, "\r")
	}
	return text
}
