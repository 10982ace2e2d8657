package config

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"fleet/internal/secret"
	"fleet/internal/values"
)

// directives are the keys that make a map stand for something else.
var directives = []string{"$env", "$file", "$exec", "$append"}

func (n *node) directive() string {
	for _, e := range n.entries {
		if strings.HasPrefix(e.key.text, "$") && slices.Contains(directives, e.key.text) {
			return e.key.text
		}
	}
	return ""
}

func (d *decoder) directive(n *node, t reflect.Type, p place) *values.Node {
	switch name := n.directive(); {
	case len(n.entries) > 1:
		return d.fail(n.at, "%s: %s stands alone; remove the other keys beside it", p.key, name)
	case name == "$append":
		return d.appended(n, t, p)
	default:
		return d.reference(n, t, p)
	}
}

func (d *decoder) appended(n *node, t reflect.Type, p place) *values.Node {
	if !p.allows(layered) {
		return d.fail(n.at, "%s: $append adds to a list of an earlier layer, so it works only within an add-on", p.key)
	}
	list := d.decode(n.get("$append"), t, p)
	if list == nil {
		return nil
	}
	if list.Kind != values.List {
		return d.fail(n.at, "%s: $append takes a list, as in {$append: [item]}", p.key)
	}
	appended := *list
	appended.Append = true
	return &appended
}

func (d *decoder) reference(n *node, t reflect.Type, p place) *values.Node {
	isText := func(t reflect.Type) bool { return t.Kind() == reflect.String }
	switch {
	case t != textType && t.Kind() != reflect.Interface && !isText(t) && !slices.ContainsFunc(shapeOf(t).forms, isText):
		return d.fail(n.at, "%s: want %s, but a secret reference stands for text", p.key, wanted(t))
	case t != textType && !p.allows(secrets):
		return d.fail(n.at, "%s: fleet needs this text in order to plan, so it can't be or hold a secret reference; write it out", p.key)
	}
	before := len(d.problems)
	var written Reference
	target := reflect.ValueOf(&written).Elem()
	fields := d.object(n, shapeOf(target.Type()), place{key: p.key, rules: p.rules & templates})
	d.store(fields, target)
	switch {
	case len(d.problems) > before, n.templated && d.scope == nil:
		return nil
	case written.Env == "" && written.File == "" && (len(written.Exec) == 0 || written.Exec[0] == ""):
		return d.fail(n.at, "%s: %s is empty; write {$env: NAME}, {$file: path} or {$exec: [command, argument]}", p.key, n.directive())
	case strings.ContainsAny(written.Env, "$= "):
		return d.fail(n.at, "%s: $env takes a variable's bare name, as in {$env: TOKEN}", p.key)
	}
	ref := secret.Ref{Env: written.Env, File: expandHome(written.File), Exec: written.Exec, Dir: d.dirOf(n.at), Origin: n.at.String()}
	value := newScalar(n, d.references.placeholder(ref, written.File), p)
	if d.keepsSpelling && n.templated {
		return value.WrittenAs(d.referenceTemplate(fields, ref))
	}
	return value
}

// A placeholder is a reference's number between two Unicode noncharacters. It
// stays recognisable when an add-on joins it with other text.
const (
	placeholderStart = "\uFDD0"
	placeholderEnd   = "\uFDD1"
)

var placeholderPattern = regexp.MustCompile(placeholderStart + `\d+` + placeholderEnd)

// references gives each secret reference in a fleet a placeholder.
type references struct {
	mu           sync.Mutex
	placeholders map[[2]string]string
	refs         map[string]secret.Ref
	// files has each placeholder's $file as it was written, with its ~.
	files map[string]string
}

func newReferences() *references {
	return &references{placeholders: map[[2]string]string{}, refs: map[string]secret.Ref{}, files: map[string]string{}}
}

func (r *references) placeholder(ref secret.Ref, file string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := [2]string{ref.Origin, ref.Key()}
	if _, known := r.placeholders[key]; !known {
		placeholder := placeholderStart + strconv.Itoa(len(r.refs)) + placeholderEnd
		r.placeholders[key], r.refs[placeholder], r.files[placeholder] = placeholder, ref, file
	}
	return r.placeholders[key]
}

func (r *references) find(placeholder string) (secret.Ref, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ref, ok := r.refs[placeholder]
	return ref, ok
}

// asWritten is find with the file as it was written, which doesn't depend on the user's home.
func (r *references) asWritten(placeholder string) secret.Ref {
	r.mu.Lock()
	defer r.mu.Unlock()
	ref := r.refs[placeholder]
	ref.File = r.files[placeholder]
	return ref
}

// text turns a decoded string into a credential.
func (r *references) text(decoded string) secret.Text {
	if ref, ok := r.find(decoded); ok {
		return secret.From(ref)
	}
	return secret.Literal(decoded)
}

// replace puts something else in the place of each placeholder in text.
func (r *references) replace(text string, with func(secret.Ref) string) string {
	if !strings.Contains(text, placeholderStart) {
		return text
	}
	return placeholderPattern.ReplaceAllStringFunc(text, func(placeholder string) string {
		ref, _ := r.find(placeholder)
		return with(ref)
	})
}

var notPlain = regexp.MustCompile(`[^\w./-]`)

// mask makes placeholders readable, as in (secret:env:TOKEN). Each stays one
// plain word, since charts paste values into YAML and Corefiles without quotes.
func (r *references) mask(text string) string {
	return r.replace(text, func(ref secret.Ref) string {
		kind, name := "env", ref.Env
		if ref.File != "" {
			kind, name = "file", ref.File
		} else if len(ref.Exec) > 0 {
			kind, name = "exec", ref.Exec[0]
		}
		return "(secret:" + kind + ":" + notPlain.ReplaceAllString(name, "_") + ")"
	})
}
