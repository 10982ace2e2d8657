package diff

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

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
	// Generated may be nil.
	Generated *Generated
	// Full lists all of a CRD's fields, and a new object's manifest.
	Full bool
}

// Created describes an object that is to be made.
func (d Describer) Created(object *manifest.Object) (plan.Change, error) {
	change := d.changeOf(object.Ref, plan.Create)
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
func (d Describer) Deleted(ref manifest.Ref) plan.Change { return d.changeOf(ref, plan.Delete) }

// Updated describes the edits to one object.
func (d Describer) Updated(ref manifest.Ref, edits []Edit) plan.Change {
	change := d.changeOf(ref, plan.Update)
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

func (d Describer) changeOf(ref manifest.Ref, op plan.Op) plan.Change {
	metadata := secret.Root(ref.Kind).Field("metadata")
	return plan.Change{
		Op: op, Kind: ref.Kind,
		Namespace: d.Secrets.Conceal(metadata.Field("namespace"), ref.Namespace), Name: d.Secrets.Conceal(metadata.Field("name"), ref.Name),
	}
}

func (d Describer) field(kind string, edit Edit) plan.Field {
	field := plan.Field{Op: plan.Update, Path: d.maskPath(kind, edit.Path).String(), By: edit.By, At: edit.At}
	if edit.From == nil {
		field.Op = plan.Create
	} else if edit.To == nil {
		field.Op = plan.Delete
	}
	from, to := d.mask(kind, edit.Path, edit.From), d.mask(kind, edit.Path, edit.To)
	field.From, field.To = inline(from), inline(to)
	if !fits(from, field.From) || !fits(to, field.To) {
		if field.Lines = lines(sideOf(edit.From, from), sideOf(edit.To, to)); field.Lines == nil {
			field.From, field.To = secret.Mask, secret.Mask
		} else {
			field.From, field.To = "", ""
		}
	} else if from != nil {
		field.From = replacedBy(field.From, field.To)
	}
	return field
}

// replacedBy masks, in an old text, what stood where the new one has a secret: that was one too.
func replacedBy(old, text string) string {
	if strings.Contains(text, secret.Mask) && !strings.Contains(old, secret.Mask) {
		old, _ = secret.Align(old, text)
	}
	return old
}

func placeOf(kind string, path Path) secret.Place {
	place := secret.Root(kind)
	for _, step := range path {
		if !step.Item {
			place = place.Field(step.Key)
		}
	}
	return place
}

// maskPath hides the keys and the names of items that come from a secret.
func (d Describer) maskPath(kind string, path Path) Path {
	masked := slices.Clone(path)
	for i, step := range path {
		if at := placeOf(kind, path[:i]); step.named {
			masked[i].Key = d.Secrets.Conceal(at.Field("name"), step.Key)
		} else if !step.Item {
			masked[i].Key = d.Secrets.Conceal(at.Keys(), step.Key)
		}
	}
	return masked
}

// mask returns a copy of the value at path with its secrets hidden.
func (d Describer) mask(kind string, path Path, value any) any {
	switch value := value.(type) {
	case nil:
		return nil
	case map[string]any:
		masked, keys := make(map[string]any, len(value)), placeOf(kind, path).Keys()
		for key, field := range value {
			masked[d.Secrets.Conceal(keys, key)] = d.mask(kind, path.key(key), field)
		}
		return masked
	case []any:
		masked := make([]any, len(value))
		for i, item := range value {
			masked[i] = d.mask(kind, path.item(i, ""), item)
		}
		return masked
	}
	switch {
	case kind == "Secret" && (path[0].Key == "data" || path[0].Key == "stringData"):
		return secret.Mask
	case strings.HasPrefix(path.back(0), "checksum/"):
		return "(checksum)" // an unkeyed hash of whatever secrets went into it
	}
	at, text := placeOf(kind, path), fmt.Sprint(value)
	if shown := d.Generated.conceal(at, d.Secrets.Conceal(at, text)); shown != text {
		return shown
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

// side is one side of a change: the lines to compare, and for each the line to show.
type side struct{ compared, shown []string }

// sideOf compares a text as it really is, so that a line in which only a secret changes is listed too.
func sideOf(value, masked any) side {
	shown := block(masked)
	if text, ok := value.(string); ok && len(block(text)) == len(shown) {
		return side{block(text), shown}
	}
	return side{shown, shown}
}

// lines lists the lines that differ. It gives no context, which would keep equal changes from grouping.
func lines(from, to side) (changed []string) {
	for _, op := range difflib.NewMatcher(from.compared, to.compared).GetOpCodes() {
		if op.Tag == 'e' {
			continue
		}
		removed, added := from.shown[op.I1:op.I2], to.shown[op.J1:op.J2]
		withSecrets := slices.DeleteFunc(slices.Clone(added), func(line string) bool { return !strings.Contains(line, secret.Mask) })
		for _, line := range removed {
			if at := slices.IndexFunc(withSecrets, func(other string) bool {
				head, _, _ := strings.Cut(other, secret.Mask)
				return strings.HasPrefix(line, head) && (len(removed) == len(added) || strings.ContainsFunc(head, unicode.IsLetter))
			}); at >= 0 {
				line = replacedBy(line, withSecrets[at])
			}
			changed = append(changed, "-"+line)
		}
		for _, line := range added {
			changed = append(changed, "+"+line)
		}
	}
	return changed
}
