package config

import (
	"reflect"
	"slices"
	"strings"

	"fleet/internal/addon/spec"
	"fleet/internal/values"
)

// layer is the fleet's, an environment's, an override's or a cluster's share of the settings.
type layer struct {
	vars        map[string]*node
	unreachable string
	// node is the layer as it is written. From it, readAddons fills in the add-ons of which the layer says anything.
	node   *node
	addons map[string]*addonLayer
}

// addonLayer is what one layer says of one add-on.
type addonLayer struct {
	kind  *spec.Kind
	shape *shape
	at    Origin
	// entry is the add-on's key under addons. It is nil where the layer has only an imageRegistry for it.
	entry *node
	// fixed is the layer's part on every cluster. Where a ${{ }} makes that
	// differ, written is kept instead, and decoded for each.
	fixed   part
	written *node
	// size is that of fixed.
	size int
}

// part is a layer's settings for an add-on on a cluster.
type part struct {
	// policy has the shape of AddonPolicy, without any chart values or objects.
	policy *values.Node
	// values are the chart values, lowest first: each values file, the raw values, the typed settings.
	// They are not merged yet, because a null or a $append in one acts on the layers below too.
	values []*values.Node
	// objects is the map of that name.
	objects *values.Node
}

func newLayer(declared Layer, n *node) *layer {
	built := &layer{unreachable: declared.Unreachable, node: n}
	if vars := n.get("vars").fields(); len(vars) > 0 {
		built.vars = make(map[string]*node, len(vars))
		for _, e := range vars {
			built.vars[e.key.text] = e.value
		}
	}
	return built
}

// readAddons checks a layer's add-ons, as far as that can be done without a cluster.
func (l *loader) readAddons(built *layer) {
	d, n := l.decoder(nil), built.node
	addons := n.get("addons")
	if addons.isSet() && addons.kind != values.Map {
		d.mismatch(addons, "a map", place{key: "addons"})
	}
	for _, e := range addons.fields() {
		if key := e.key.text; l.addonShapes[key] == nil {
			if !l.refused[key] && !l.incomplete { // the file that names its chart may be the one that couldn't be read
				d.fail(e.key.at, "unknown add-on %q%s", key, unknownAddonAdvice(key, l.kinds.Keys()))
			}
		} else if e.value.isSet() && e.value.kind != values.Map {
			d.mismatch(e.value, "a map, such as {enabled: false}", place{key: e.key.text})
		}
	}
	for _, kind := range l.kinds {
		written := withImageRegistry(addons.get(kind.Key), n)
		if len(written.fields()) == 0 {
			continue
		}
		a := &addonLayer{kind: kind, shape: l.addonShapes[kind.Key], at: written.at, entry: addons.get(kind.Key), written: written}
		d.spent = 0
		if fixed, same := a.decode(d); same {
			a.fixed, a.written, a.size = fixed, nil, d.spent
		}
		if built.addons == nil {
			built.addons = map[string]*addonLayer{}
		}
		built.addons[kind.Key] = a
	}
	l.collect("", d.problems)
}

func unknownAddonAdvice(key string, known []string) string {
	if Nearest(key, known) != "" {
		return hint(key, known)
	}
	return hint(key, known) + "; any other key needs a helmOptions.chart"
}

// withImageRegistry hands a layer's imageRegistry to an add-on that doesn't set its own there.
func withImageRegistry(written, layer *node) *node {
	const key = "imageRegistry"
	i := slices.IndexFunc(layer.fields(), func(e entry) bool { return e.key.text == key })
	if i < 0 || layer.entries[i].value.isBlank() || written.get(key) != nil {
		return written
	}
	at := layer.entries[i].key.at
	if written != nil {
		at = written.at
	}
	return mapOf(at, append(slices.Clone(written.fields()), layer.entries[i]))
}

// on returns the layer's part for the decoder's cluster.
func (a *addonLayer) on(d *decoder) part {
	if a.written == nil {
		if !d.spend(a.size, a.at) {
			return part{}
		}
		return a.fixed
	}
	result, _ := a.decode(d)
	return result
}

// decode also tells whether the result is the same on every cluster.
func (a *addonLayer) decode(d *decoder) (result part, same bool) {
	if !d.spend(a.written.size, a.at) {
		return part{}, true
	}
	before := len(d.problems)
	settings := d.object(a.written, a.shape, place{key: a.kind.Key, addon: a.kind.Key, rules: templates | layered})
	// Translating settings with holes in them would only bring up mistakes that aren't there.
	whole := len(d.problems) == before && (d.scope != nil || !a.written.templated)
	same = !a.written.templated

	policy := &values.Node{Kind: values.Map, Origin: a.at, Fields: map[string]*values.Node{}}
	for _, key := range shapeOf(reflect.TypeFor[AddonPolicy]()).keys {
		if value := settings.Fields[key]; value != nil {
			policy.Fields[key] = value
			delete(settings.Fields, key)
		}
	}
	for _, path := range policy.Get("helmOptions", "valueYamlFiles").Elements() {
		if file := d.valuesFile(path); file != nil && d.spend(file.size, path.Origin) {
			same = same && !file.templated
			result.values = append(result.values, d.decode(file, anyType, place{key: "values", rules: templates | layered | secrets}))
		}
	}
	result.values = append(result.values, policy.Get("helmOptions", "values"))
	if whole && len(settings.Fields) > 0 {
		settings.Typed = true
		translated, problems := a.kind.SettingsToValues(settings)
		d.refuse(problems, a.at)
		result.values = append(result.values, translated)
	}
	result.values = slices.DeleteFunc(result.values, func(n *values.Node) bool { return !n.Is(values.Map) })
	result.objects = policy.Get("objects")
	result.policy = policy.Without([]string{"objects"}).Without([]string{"helmOptions", "values"}).Without([]string{"helmOptions", "valueYamlFiles"})
	return result, same
}

func (d *decoder) valuesFile(path *values.Node) *node {
	if !path.IsSet() || d.spent > maxSettingsSize {
		return nil
	}
	if strings.Contains(path.Text(), "://") {
		d.fail(path.Origin, "valueYamlFiles: fleet reads local files only; save a copy beside the fleet file")
		return nil
	}
	file, err := d.readValues(path.Text(), path.Origin)
	if err != nil {
		d.fail(path.Origin, "valueYamlFiles: can't read %s: %v", named(path.Text(), path.Origin), err)
	}
	if len(d.problems) <= maxProblems {
		d.problems = append(d.problems, file.problems...)
	}
	return file.root
}

// refuse takes on an add-on's own problems. Those that have no line are put at fallback.
func (d *decoder) refuse(problems []values.Problem, fallback Origin) {
	for _, p := range problems {
		if p.Origin.Line == 0 {
			p.Origin = fallback
		}
		d.fail(p.Origin, "%s", d.references.mask(strings.TrimPrefix(p.Path+": "+p.Message, ": ")))
	}
}
