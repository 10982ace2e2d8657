package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// Problem is one mistake in a file.
type Problem struct {
	Origin  Origin
	Message string
}

// Error gives file:line:column: message, which editors can follow.
func (p Problem) Error() string {
	at := p.Origin.File
	for _, n := range []int{p.Origin.Line, p.Origin.Column} {
		if n > 0 {
			at += fmt.Sprintf(":%d", n)
		}
	}
	if at == "" {
		return p.Message
	}
	return at + ": " + p.Message
}

// Problems is every mistake that was found, in the order of the files.
type Problems []Problem

// Error gives a line for each problem.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}

// findings collects problems. A mistake in a shared layer comes up once for
// each cluster, and is kept once.
type findings struct {
	// clusters lists, for each problem, the clusters that it is particular to.
	clusters map[Problem][]string
}

func (f *findings) add(at Origin, format string, args ...any) {
	f.addFor("", Problem{at, fmt.Sprintf(format, args...)})
}

// addFor records a problem of one cluster, or of all if cluster is empty.
func (f *findings) addFor(cluster string, p Problem) {
	if f.clusters == nil {
		f.clusters = map[Problem][]string{}
	}
	if len(p.Message) > maxMessageSize { // it quotes a long value
		p.Message = strings.ToValidUTF8(p.Message[:maxMessageSize], "") + "…"
	}
	names, seen := f.clusters[p]
	switch {
	case !seen && f.full():
	case cluster == "":
		f.clusters[p] = nil
	case !seen || len(names) > 0 && names[len(names)-1] != cluster:
		f.clusters[p] = append(names, cluster)
	}
}

func (f *findings) full() bool { return len(f.clusters) >= maxProblems }

// err returns the sorted Problems, or nil.
func (f *findings) err() error {
	if len(f.clusters) == 0 {
		return nil
	}
	var all Problems
	for p, names := range f.clusters {
		switch len(names) {
		case 0:
		case 1:
			p.Message += fmt.Sprintf(" (cluster %s)", names[0])
		default:
			p.Message += fmt.Sprintf(" (cluster %s and %d more)", names[0], len(names)-1)
		}
		all = append(all, p)
	}
	slices.SortFunc(all, func(a, b Problem) int {
		return cmp.Or(
			cmp.Compare(a.Origin.File, b.Origin.File),
			cmp.Compare(a.Origin.Line, b.Origin.Line),
			cmp.Compare(a.Origin.Column, b.Origin.Column),
			cmp.Compare(a.Message, b.Message))
	})
	if f.full() {
		all = append(all, Problem{Message: fmt.Sprintf("fleet stopped at the limit of %d mistakes; fix these to see any others", maxProblems)})
	}
	return all
}

// Nearest returns the valid name that name is most likely a slip for, or "" if none is close.
func Nearest(name string, valid []string) string {
	if len(name) > maxMessageSize {
		return "" // it is no name, and comparing takes the square of its length
	}
	fold := strings.NewReplacer("-", "", "_", "").Replace
	typed := fold(strings.ToLower(name))
	best, bestDistance := "", len(typed)+1
	for _, candidate := range valid {
		meant := fold(strings.ToLower(candidate))
		limit := max(2, len(typed)/3)
		distance := limit + 1
		if max(len(typed)-len(meant), len(meant)-len(typed)) <= limit {
			distance = levenshtein.Distance(typed, meant, nil)
		}
		if distance > limit || distance >= max(len(typed), len(meant)) {
			// "replicas" for "replicaCount", "stage" for "staging", "environment" for "env".
			stem := strings.TrimRight(typed, "es")
			if min(len(stem), len(meant)) < 3 || !strings.HasPrefix(meant, stem) && !strings.HasPrefix(stem, meant) {
				continue
			}
			distance = limit + 1
		}
		if distance < bestDistance || distance == bestDistance && candidate < best {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

// hint ends a message about an unknown name.
func hint(name string, valid []string) string {
	if nearest := Nearest(name, valid); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	const fewEnoughToList = 12
	if len(valid) == 0 || len(valid) > fewEnoughToList {
		return ""
	}
	return "; use one of " + strings.Join(slices.Sorted(slices.Values(valid)), ", ")
}
