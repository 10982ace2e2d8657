package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"fleet/internal/secret"
	"fleet/internal/values"
)

// Setting is one value as the file spells it, before ${{ }} is filled in. Rollouts
// compare settings between clusters and over time to find out what was edited, so a
// Setting depends neither on the machine nor on where in the files the value stands.
type Setting struct {
	// Name is the value's path, such as "image.tag". It is "tolerations[]" for any item of
	// that list, and "image.tag vars.tag" for a var or a label that the value uses.
	Name string
	// Hash stands for the value. It is empty where Secret is set.
	Hash string
	// Path is the value's keys, filled in, up to the first list.
	Path []string
	// Secret is a reference within the value. What it resolves to can change while the file doesn't.
	Secret *secret.Ref
}

// maxSettings keeps a list of settings small enough to store with every revision. Secrets don't count.
const maxSettings = 400

// Spelled lists the settings in effect, sorted and without repeats: those of the
// release, and those of the objects beside it, whose names start with "Kind/name ".
func (v *Values) Spelled() (release, objects []Setting) {
	// The layers are decoded again, so that commands that never ask pay nothing. They had no problems the first time.
	a := v.addon
	d := &decoder{sources: a.sources, scope: a.scope, keepsSpelling: true}
	merged, declared := a.merge(d, v.mirrored)

	var subtrees []subtree
	if len(v.Objects) > 0 {
		_, beside := a.finish(d, merged, declared, v.chart)
		for _, object := range beside {
			subtrees = append(subtrees, objectSubtree(object.node))
		}
		objects = a.sources.settings(subtrees)
	}

	for _, key := range merged.Keys() {
		if v.onlyMakesObjects(key, merged.Fields[key]) {
			merged = merged.Without([]string{key})
		}
	}
	whole := subtree{node: merged}
	if subtrees = whole.fields(); len(subtrees) > maxSettings {
		return sorted(a.sources.secrets(a.sources.hashed(nil, whole), whole)), objects
	}
	return a.sources.settings(subtrees), objects
}

// onlyMakesObjects tells whether the chart never gets a key, and all that is set under it
// became objects. An object has the origin of the entry that it was made from.
func (v *Values) onlyMakesObjects(key string, n *values.Node) bool {
	if v.final.Get(key) != nil || n.Is(values.Scalar) || n.Is(values.List) {
		return false
	}
	for _, entry := range n.Fields {
		if entry.IsSet() && !slices.ContainsFunc(v.Objects, func(object Object) bool { return object.Origin == entry.Origin }) {
			return false
		}
	}
	return true
}

// subtree is a value, and the way to it.
type subtree struct {
	node *values.Node
	// object is "Kind/name " within an object.
	object string
	// spelled has the keys as they were written, and path has them filled in, up to the first list.
	spelled values.Path
	path    []string
	inList  bool
	// key is the value's own key, if that has a ${{ }}.
	key *values.Node
}

// objectSubtree spells an object's name as the key that it came from was written.
func objectSubtree(object *values.Node) subtree {
	namePath := []string{"metadata", "name"}
	name := object.Get(namePath...)
	for _, field := range object.Fields {
		if key := field.FilledKey(); key != nil && key.Text() == name.Text() {
			name = key
		}
	}
	return subtree{node: object.With(namePath, name), object: object.Get("kind").Text() + "/" + writtenText(name) + " "}
}

func writtenText(n *values.Node) string {
	if t := n.Template(); t != nil {
		return t.Text
	}
	return n.Text()
}

func (t subtree) name() string {
	if len(t.spelled) == 0 {
		return t.object + "(all)"
	}
	return t.object + t.spelled.String()
}

func (t subtree) fields() []subtree {
	var fields []subtree
	for _, key := range t.node.Keys() {
		field := t
		field.node = t.node.Fields[key]
		var written string
		written, field.key = writtenKey(key, field.node)
		if field.spelled = t.spelled.Child(written); !t.inList {
			field.path = values.Path(t.path).Child(key)
		}
		fields = append(fields, field)
	}
	return fields
}

func (t subtree) items() []subtree {
	var items []subtree
	for _, item := range t.node.Elements() {
		items = append(items, subtree{node: item, object: t.object, spelled: t.spelled.Child("[]"), path: t.path, inList: true})
	}
	return items
}

// writtenKey returns a field's key as it was written, and the filled-in key if it had a ${{ }}.
// A field that an add-on moved under another key goes by that one.
func writtenKey(key string, field *values.Node) (string, *values.Node) {
	if filled := field.FilledKey(); filled != nil && filled.Text() == key {
		return writtenText(filled), filled
	}
	return key, nil
}

// settings lists the subtrees' settings. While there are too many, the subtree that has most is
// hashed one level higher up. The others keep their names, and so still compare between clusters.
func (s *sources) settings(subtrees []subtree) []Setting {
	lists, depths, total := make([][]Setting, len(subtrees)), make([]int, len(subtrees)), 0
	for i, t := range subtrees {
		depths[i] = height(t.node)
		lists[i] = sorted(s.split(nil, t, depths[i]))
		total += len(lists[i])
	}
	for total > maxSettings {
		most := -1
		for i := range lists {
			if depths[i] > 0 && (most < 0 || len(lists[i]) > len(lists[most])) {
				most = i
			}
		}
		if most < 0 {
			break
		}
		total -= len(lists[most])
		depths[most]--
		lists[most] = sorted(s.split(nil, subtrees[most], depths[most]))
		total += len(lists[most])
	}
	all := slices.Concat(lists...)
	for _, t := range subtrees {
		all = s.secrets(all, t)
	}
	return sorted(all)
}

// height counts the levels that split can go down. A list's items are never split.
func height(n *values.Node) int {
	levels := min(len(n.Items), 1)
	for _, field := range n.Fields {
		levels = max(levels, height(field)+1)
	}
	return levels
}

func sorted(settings []Setting) []Setting {
	compare := func(a, b Setting) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Hash, b.Hash)) }
	slices.SortStableFunc(settings, compare)
	return slices.CompactFunc(settings, func(a, b Setting) bool { return compare(a, b) == 0 })
}

// split adds the settings of the values at most depth levels down.
func (s *sources) split(settings []Setting, t subtree, depth int) []Setting {
	if depth == 0 || t.node.IsLeaf() {
		return s.hashed(settings, t)
	}
	if t.node.Is(values.List) {
		for _, item := range t.items() {
			settings = s.hashed(settings, item)
		}
		return s.hashed(settings, t)
	}
	if t.key != nil {
		settings = used(settings, t, s.templateUses(nil, t.key.Template(), "key"))
	}
	for _, field := range t.fields() {
		settings = s.split(settings, field, depth-1)
	}
	return settings
}

// hashed adds one setting for the whole subtree, and one for each var and label in it.
func (s *sources) hashed(settings []Setting, t subtree) []Setting {
	settings = append(settings, Setting{Name: t.name(), Hash: hash(s.spell(t.node)), Path: t.path})
	return used(settings, t, s.uses(s.templateUses(nil, t.key.Template(), "key"), t.node, ""))
}

// use is what a var or a label gave to one place within a value.
type use struct{ expression, gave string }

func used(settings []Setting, t subtree, uses []use) []Setting {
	if len(uses) == 0 {
		return settings
	}
	gave := map[string][]string{}
	for _, u := range uses {
		gave[u.expression] = append(gave[u.expression], u.gave)
	}
	for expression, texts := range gave {
		slices.Sort(texts)
		settings = append(settings, Setting{Name: t.name() + " " + expression, Hash: hash(strings.Join(slices.Compact(texts), "\n")), Path: t.path})
	}
	return settings
}

func (s *sources) uses(found []use, n *values.Node, at string) []use {
	if n.IsLeaf() {
		return s.templateUses(found, n.Template(), at)
	}
	for key, field := range n.Fields {
		written, filled := writtenKey(key, field)
		below := at + strconv.Quote(written)
		found = s.uses(s.templateUses(found, filled.Template(), below+"key"), field, below)
	}
	for i, item := range n.Items {
		found = s.uses(found, item, at+values.Index(i))
	}
	return found
}

// templateUses follows vars that use vars. A cluster's name and env are left out: nobody edits those.
func (s *sources) templateUses(found []use, t *values.Template, at string) []use {
	if t == nil {
		return found
	}
	for _, u := range t.Uses {
		if !strings.HasPrefix(u.Expression, "cluster.") {
			found = s.templateUses(append(found, use{u.Expression, at + "=" + s.spell(u.Value)}), u.Value.Template(), at)
		}
	}
	return found
}

// secrets adds a setting for each secret reference in the subtree.
func (s *sources) secrets(settings []Setting, t subtree) []Setting {
	if !holdsSecret(t.node) {
		return settings
	}
	for _, placeholder := range placeholderPattern.FindAllString(t.node.Text(), -1) {
		ref, _ := s.references.find(placeholder)
		settings = append(settings, Setting{Name: t.name() + " " + s.spellReference(placeholder), Path: t.path, Secret: &ref})
	}
	for _, below := range append(t.fields(), t.items()...) {
		settings = s.secrets(settings, below)
	}
	return settings
}

func holdsSecret(n *values.Node) bool {
	for _, field := range n.Fields {
		if holdsSecret(field) {
			return true
		}
	}
	text, _ := n.Value.(string)
	return strings.Contains(text, placeholderStart) || slices.ContainsFunc(n.Items, holdsSecret)
}

// spell writes a value in one way only, with its templates in place of what they gave.
func (s *sources) spell(n *values.Node) string {
	var parts []string
	prefix, template := "", ""
	if n.Append {
		prefix = "$append"
	}
	if t := n.Template(); t != nil {
		template = "$" + strconv.Quote(t.Text)
	}
	// A map or a list is its template only while no other layer has added to it.
	intact := template != ""
	for key, field := range n.Fields {
		written, _ := writtenKey(key, field)
		text := s.spell(field)
		parts, intact = append(parts, strconv.Quote(written)+":"+text), intact && text == template
	}
	for _, item := range n.Items {
		text := s.spell(item)
		parts, intact = append(parts, text), intact && text == template
	}
	switch text, isText := n.Value.(string); {
	case intact:
		return prefix + template
	case n.Kind == values.Map:
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	case n.Kind == values.List:
		return prefix + "[" + strings.Join(parts, ",") + "]"
	case n.Kind == values.Null:
		return "null"
	case isText && strings.Contains(text, placeholderStart):
		return "secret" + strconv.Quote(placeholderPattern.ReplaceAllStringFunc(text, s.spellReference))
	case isText:
		return strconv.Quote(text)
	}
	return n.Text()
}

// spellReference names a reference alike on every machine, as in {$file: token} in clusters/eu.
func (s *sources) spellReference(placeholder string) string {
	ref := s.references.asWritten(placeholder)
	for i, word := range ref.Exec {
		if word == "" || strings.ContainsAny(word, `,"`) { // or two commands could be spelled alike
			ref.Exec = slices.Clone(ref.Exec)
			ref.Exec[i] = strconv.Quote(word)
		}
	}
	return ref.String() + s.referenceDir(ref)
}

// referenceDir is empty where a reference's directory is the fleet file's, or doesn't matter.
func (s *sources) referenceDir(ref secret.Ref) string {
	dir, err := filepath.Rel(s.fleetDir, ref.Dir)
	if err != nil || dir == "." || ref.Env != "" || filepath.IsAbs(ref.File) || strings.HasPrefix(ref.File, "~/") {
		return ""
	}
	return " in " + filepath.ToSlash(dir)
}

// referenceTemplate is how a reference with a ${{ }} in its fields was written.
func (s *sources) referenceTemplate(fields *values.Node, ref secret.Ref) *values.Template {
	t := &values.Template{Text: s.spell(fields) + s.referenceDir(ref)}
	fields.Walk(func(_ values.Path, leaf *values.Node) {
		if inner := leaf.Template(); inner != nil {
			t.Uses = append(t.Uses, inner.Uses...)
		}
	})
	return t
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}
