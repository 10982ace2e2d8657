package diff

import (
	"encoding/json"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"sigs.k8s.io/yaml"

	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/secret"
)

const (
	// longestInline is the most that a map or list takes on one line.
	longestInline = 60
	// summarisedCRD is how many of a CRD's fields are listed without --full.
	summarisedCRD = 3
)

// Describer turns edits into a report's changes. It is the only way from an
// object's values to a report, and so it is where secrets are masked.
type Describer struct {
	Secrets *secret.Resolver
	// Full lists all of a CRD's fields, and a new object's manifest.
	Full bool
}

// Created describes an object that is to be made.
func (d Describer) Created(object *manifest.Object) (plan.Change, error) {
	change := changeOf(object.Ref, plan.Create)
	if !d.Full {
		return change, nil
	}
	content, err := object.Content()
	if err != nil {
		return change, err
	}
	text, err := yaml.Marshal(d.mask(object.Kind, nil, content))
	change.Manifest = string(text)
	return change, err
}

// Deleted describes an object that is to go.
func (d Describer) Deleted(ref manifest.Ref) plan.Change { return changeOf(ref, plan.Delete) }

// Updated describes the edits to one object.
func (d Describer) Updated(ref manifest.Ref, edits []Edit) plan.Change {
	change := changeOf(ref, plan.Update)
	inSchema := 0
	for _, edit := range edits {
		if ref.IsCRD() && !d.Full && edit.Path[0].Key != "metadata" {
			if inSchema++; inSchema > summarisedCRD {
				change.Omitted++
				continue
			}
		}
		field := d.field(ref.Kind, edit)
		if ref.IsCRD() && !d.Full && len(field.Lines) > summarisedCRD {
			change.Omitted++
			continue
		}
		change.Fields = append(change.Fields, field)
	}
	return change
}

func changeOf(ref manifest.Ref, op plan.Op) plan.Change {
	return plan.Change{Op: op, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
}

func (d Describer) field(kind string, edit Edit) plan.Field {
	field := plan.Field{Op: plan.Update, Path: d.Secrets.Redact(edit.Path.String()), By: edit.By, At: edit.At}
	if edit.From == nil {
		field.Op = plan.Create
	} else if edit.To == nil {
		field.Op = plan.Delete
	}
	from, to := d.mask(kind, edit.Path, edit.From), d.mask(kind, edit.Path, edit.To)
	field.From, field.To = inline(from), inline(to)
	if !fits(from, field.From) || !fits(to, field.To) {
		if field.Lines = lines(block(from), block(to)); field.Lines == nil {
			field.From, field.To = secret.Mask, secret.Mask
		} else {
			field.From, field.To = "", ""
		}
	} else if from != nil && strings.Contains(field.To, secret.Mask) {
		field.From = secret.Mask // what stood where a secret goes is one too
	}
	return field
}

// mask returns a copy of the value at path with its secrets hidden.
func (d Describer) mask(kind string, path Path, value any) any {
	switch value := value.(type) {
	case nil:
		return nil
	case map[string]any:
		masked := make(map[string]any, len(value))
		for key, field := range value {
			masked[d.Secrets.Redact(key)] = d.mask(kind, path.key(key), field)
		}
		return masked
	case []any:
		masked := make([]any, len(value))
		for i, item := range value {
			masked[i] = d.mask(kind, path.item(i, ""), item)
		}
		return masked
	}
	switch text := inline(value); {
	case kind == "Secret" && (path[0].Key == "data" || path[0].Key == "stringData"):
		return secret.Mask
	case strings.HasPrefix(path.back(0), "checksum/"):
		return "(checksum)" // an unkeyed hash of whatever secrets went into it
	case d.Secrets.Redact(text) != text:
		return d.Secrets.Redact(text)
	}
	return value
}

func inline(value any) string {
	if text, ok := value.(string); ok && text != "" || value == nil {
		return text
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it came from JSON
	return strings.TrimSuffix(encoded.String(), "\n")
}

func fits(value any, inlined string) bool {
	switch value.(type) {
	case map[string]any:
		return len(inlined) <= longestInline
	case []any:
		return false // so that clusters whose other items differ still show the same change
	}
	return !strings.Contains(inlined, "\n")
}

func block(value any) []string {
	if value == nil {
		return nil
	}
	text, ok := value.(string)
	if !ok {
		encoded, _ := yaml.Marshal(value) // it came from JSON
		text = string(encoded)
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

// lines lists the lines that differ. It gives no context, which would keep equal changes from grouping.
func lines(from, to []string) (changed []string) {
	for _, op := range difflib.NewMatcher(from, to).GetOpCodes() {
		if op.Tag == 'e' {
			continue
		}
		for _, line := range from[op.I1:op.I2] {
			changed = append(changed, "-"+line)
		}
		for _, line := range to[op.J1:op.J2] {
			changed = append(changed, "+"+line)
		}
	}
	return changed
}
