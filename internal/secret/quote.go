package secret

import (
	"context"
	_ "embed"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// vocabulary has the words that errors are made of. One that it lacks is only masked, never leaked.
//
//go:embed vocabulary.txt
var vocabulary string

var common = sync.OnceValue(func() hashes {
	words := hashes{}
	for w := range strings.FieldsSeq(vocabulary) {
		words.add(w)
	}
	return words
})

// Vouch notes the words of texts that were made without any secret.
func (r *Resolver) Vouch(texts ...string) {
	for _, text := range texts {
		for _, w := range wordsOf(text) {
			if !r.isPublic(w.folded) {
				r.vouched.Store(strings.Clone(w.folded), true)
			}
		}
		for _, number := range patterns().dotted.FindAllString(text, -1) {
			r.vouched.Store(strings.Clone(number), true)
		}
	}
}

func (r *Resolver) isPublic(folded string) bool {
	return common().has(folded) || len(folded) <= 2 && isNumber(folded) ||
		r.anywhere(func(r *Resolver) bool { _, vouched := r.vouched.Load(folded); return vouched })
}

func isNumber(text string) bool { return strings.Trim(text, "0123456789") == "" }

// Quote returns what another program said about an add-on. If the add-on has secrets, nobody knows
// what that program made of them, so only words stay that are known to be public and are in no secret.
// How completes "to read it whole, …".
func (r *Resolver) Quote(addon, text, how string) string {
	if !r.Entrusted(addon) {
		return text
	}
	return r.sift(text, how)
}

func (r *Resolver) sift(text, how string) string {
	found, words := r.search(text)
	for rest := words; len(rest) > 0; {
		clause := rest[:weakClause(text, rest)]
		if !r.mayStay(text, clause) {
			for _, w := range clause {
				found = append(found, w.span)
			}
		}
		rest = rest[max(len(clause), 1):]
	}
	if len(found) == 0 {
		return text
	}
	body := strings.TrimRight(text, "\n")
	return strings.TrimRight(cover(text, widen(text, found, words)), "\n") +
		" (what may come from a secret is left out; to read it whole, " + how + ")" + text[len(body):]
}

func (w word) isSafe() bool { return w.public && !w.piece }

// weakClause counts the first words that can't be judged alone: those that aren't safe, and
// numbers, bytes in hex and single letters, which can spell anything. A colon ends the clause.
func weakClause(text string, words []word) int {
	for i, w := range words {
		isByte := len(w.folded) == 2 && strings.Trim(w.folded, "0123456789abcdef") == ""
		isTelling := w.isSafe() && len(w.folded) > 1 && !isNumber(w.folded) && !isByte
		if isTelling || i > 0 && strings.Contains(text[words[i-1].end:w.start], ": ") {
			return i
		}
	}
	return len(words)
}

// mayStay lets through a weak clause that is too short to spell anything, or is a public version or address.
func (r *Resolver) mayStay(text string, clause []word) bool {
	if slices.ContainsFunc(clause, func(w word) bool { return !w.isSafe() }) {
		return false
	}
	return len(clause) <= 2 || r.isPublic(text[clause[0].start:clause[len(clause)-1].end])
}

// QuoteError is Quote for an error, which may be nil. The result still matches err with errors.Is and errors.As.
func (r *Resolver) QuoteError(addon string, err error, how string) error {
	if err == nil || !r.Entrusted(addon) {
		return err
	}
	return &quoted{r.sift(err.Error(), how), err}
}

type quoted struct {
	text  string
	cause error
}

func (q *quoted) Error() string { return q.text }
func (q *quoted) Unwrap() error { return q.cause }

// Explain returns the text of an error for a report. It is Redact, except that
// an API server's refusal of an object is quoted: any webhook may have written it.
func (r *Resolver) Explain(err error) string {
	text := err.Error()
	for _, refusal := range refusalsIn(err) {
		if judgesContent(refusal) && r.entrustedAny() {
			text = strings.Replace(text, refusal.Error(), r.sift(refusal.Error(), "see the API server's audit log"), 1)
		}
	}
	return r.Redact(text)
}

// refusalsIn returns every one of the API server's errors in err's tree. errors.As finds only the first.
func refusalsIn(err error) (all []*apierrors.StatusError) {
	switch err := err.(type) { //nolint:errorlint // this is the walk
	case *apierrors.StatusError:
		return []*apierrors.StatusError{err}
	case interface{ Unwrap() error }:
		return refusalsIn(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, part := range err.Unwrap() {
			all = append(all, refusalsIn(part)...)
		}
	}
	return all
}

// judgesContent tells a verdict on an object's values from one on the account or the server's health.
// A webhook or a policy picks its own status code, but the API server always says that it "denied" the request.
func judgesContent(refusal *apierrors.StatusError) bool {
	return apierrors.IsInvalid(refusal) || apierrors.IsBadRequest(refusal) || strings.Contains(refusal.Error(), " denied ")
}

func (r *Resolver) entrustedAny() bool {
	return r.anywhere(func(r *Resolver) (found bool) {
		r.holders.Range(func(_, _ any) bool { found = true; return false })
		return found
	})
}

type contextKey struct{}

// NewContext returns a context for the work on one cluster, in which In finds that cluster's resolver.
func NewContext(ctx context.Context, r *Resolver) context.Context {
	return context.WithValue(ctx, contextKey{}, r)
}

// In returns a context's resolver. Without one it returns nil, which knows no secret.
func In(ctx context.Context) *Resolver {
	r, _ := ctx.Value(contextKey{}).(*Resolver)
	return r
}
