package plan

import "strings"

// Token stands for what a plan was made from, in two keyed hashes: what the file wanted, and what was live.
type Token struct{ Wanted, Live string }

func (t Token) String() string { return strings.TrimPrefix(t.Wanted+"."+t.Live, ".") }

// ParseToken reads what String gives.
func ParseToken(text string) (t Token) {
	t.Wanted, t.Live, _ = strings.Cut(text, ".")
	return t
}

// Saved is what a saved plan says of one cluster.
type Saved struct {
	Pending bool
	Addons  map[string]SavedAddon
}

// SavedAddon is what a saved plan says of one add-on.
type SavedAddon struct {
	Token   Token
	Action  Action
	Skipped bool
}

// departure says how an add-on's steps differ from what the user has seen, or "" if they don't.
func departure(f Found, a Addon, wish Wish) string {
	if wish.Begun {
		return ""
	}
	if wish.Agreed != nil {
		// Another run, perhaps with a newer file, may have come between the plan and the Lease.
		agreed := wish.Agreed.Addon(a.Key)
		if a.writesRevision() && a.latest != agreed.latest || len(a.Edits) > 0 && len(agreed.Edits) == 0 {
			return "its release changed while this run was under way; run it again"
		}
	}
	if wish.Saved == nil || wish.Paused {
		return ""
	}
	const again = "; run `fleet preview --out` again"
	saved, current := wish.Saved.Addons[a.Key], f.Current()
	// A run of this plan that was cut short has moved the revision itself.
	resumed := current != nil && current.Fingerprint == f.Wanted.Revision.Fingerprint && len(f.Drift) == 0 && isChange(saved.Action)
	switch {
	case saved.Token == Token{}:
		return "the plan doesn't cover it" + again
	case saved.Token.Wanted != f.Wanted.Token.Wanted:
		return "its chart or values have changed since the plan was made" + again
	case saved.Token.Live != f.Wanted.Token.Live && !resumed:
		return "its live revision or objects have changed since the plan was made" + again
	case saved.Skipped && (a.writesRevision() || a.has(Repair)), len(a.Edits) > 0 && !wish.Saved.Pending:
		return "the plan would have left it alone" + again
	}
	return ""
}
