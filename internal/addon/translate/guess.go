package translate

import (
	"slices"
	"strings"

	"fleet/internal/values"
)

// Charts have no standard for naming an image, only habits. This file follows those.
// What it misses, the check of the rendered objects finds.

// MirrorValues returns the values that move a chart's images to a registry, given all that its templates would see. It may be nil.
func MirrorValues(registry, effective *values.Node) *values.Node {
	return mirror{registry: registry}.overrides("global", effective)
}

// MirrorObject returns a manifest with its images in a registry.
func MirrorObject(registry, object *values.Node) *values.Node {
	spec := []string{"spec"}
	return object.With(spec, values.Merge(object.Get(spec...), mirror{registry: registry}.overrides("", object.Get(spec...))))
}

var registryKeys = []string{"registry", "imageRegistry", "defaultRegistry", "hub"}

type mirror struct {
	registry *values.Node
	// prefixed tells that this part of the chart has one registry for all its images, and so a name without a host is not Docker Hub's.
	prefixed bool
}

// overrides returns what must be laid over the value of a key, or nil.
func (m mirror) overrides(key string, n *values.Node) (changed *values.Node) {
	if n.Is(values.List) {
		moved := false
		whole := Each(n, func(_ int, item *values.Node) *values.Node {
			over := m.overrides(key, item)
			moved = moved || over != nil
			return values.Merge(item, over)
		})
		if moved {
			return whole
		}
		return nil
	}
	for _, shared := range []*values.Node{n, n.Get("global"), n.Get("global", "image")} {
		m.prefixed = m.prefixed || namesRegistry(shared)
	}
	isImage := strings.Contains(strings.ToLower(key), "image") || n.Get("repository") != nil && (n.Get("tag") != nil || n.Get("registry") != nil)
	for _, field := range n.Keys() {
		value := n.Fields[field]
		text, moved := value.Text(), (*values.Node)(nil)
		namesImage := strings.HasSuffix(strings.ToLower(field), "image") || isImage && (field == "repository" || field == "repo")
		switch {
		case !value.Is(values.Scalar):
			moved = m.overrides(field, value)
		case !isImageText(value) || strings.HasPrefix(text+"/", m.registry.Text()+"/"):
		case slices.Contains(registryKeys, field) && isRegistry(value) && (isImage || key == "global" || field == "imageRegistry" || field == "hub"):
			moved = m.moveRegistry(text, n.Get("repository").Text())
		case isImage && namesRegistry(n):
		case namesImage && !m.prefixed, (namesImage || isImage && field == "name") && hasHost(text):
			moved = Text(m.registry.Text()+"/"+ImagePath(text), m.registry)
		}
		changed = changed.With([]string{field}, moved)
	}
	return changed
}

// moveRegistry keeps the path of a registry such as ghcr.io/acme, and Docker Hub's unwritten one.
func (m mirror) moveRegistry(registry, repository string) *values.Node {
	if repository == "" {
		repository = "any/image"
	}
	path := strings.TrimSuffix("/"+ImagePath(strings.TrimSuffix(registry, "/")+"/"+repository), "/"+repository)
	return Text(m.registry.Text()+path, m.registry)
}

func namesRegistry(n *values.Node) bool {
	return slices.ContainsFunc(registryKeys, func(key string) bool { return isRegistry(n.Get(key)) })
}

// isRegistry rules out the other things that charts call a registry, as external-dns does its "txt".
func isRegistry(n *values.Node) bool { return isImageText(n) && hasHost(n.Text()+"/image") }

// isImageText rules out what can't be an image's name or a part of one: a flag, a template, an address or a secret.
func isImageText(n *values.Node) bool {
	if !n.Is(values.Scalar) {
		return false
	}
	text, _ := n.Value.(string)
	return text != "" && !n.Secret && !strings.ContainsAny(text, " \n{$") && !strings.Contains(text, "://") && text[0] != '/'
}
