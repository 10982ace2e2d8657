package translate

import (
	"regexp"
	"strings"
	"sync"

	"fleet/internal/values"
)

var registryPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*$`)
})

// Registry takes the typed imageRegistry out of the values. It is nil where there is none.
func (d *Draft) Registry() *values.Node { return d.RegistryAt("imageRegistry") }

// RegistryAt is Registry for values that have it under another key.
func (d *Draft) RegistryAt(key string) *values.Node {
	registry := d.Take(key)
	if !registry.Truthy() {
		return nil
	}
	text := strings.TrimSuffix(registry.Text(), "/")
	if !registry.Secret && !registryPattern().MatchString(text) {
		d.Refuse(registry, "imageRegistry", "want a registry's host with an optional port and path, such as registry.example.com/mirror, and no https://")
		return nil
	}
	return Text(text, registry)
}

// Mirrored returns an image's name with registry in place of its host. A name that
// is in the registry already is left alone.
func (d *Draft) Mirrored(registry, image *values.Node, path string) *values.Node {
	switch {
	case !image.Truthy() || strings.HasPrefix(image.Text(), registry.Text()+"/"):
		return image
	case image.Secret:
		d.Refuse(image, path, "is a secret, so imageRegistry can't find its host; write the image's name as plain text")
		return image
	}
	return Text(registry.Text()+"/"+ImagePath(image.Text()), registry)
}

// MirrorContainers moves the images in the lists of containers at paths.
func (d *Draft) MirrorContainers(registry *values.Node, paths ...string) {
	for _, path := range paths {
		d.Set(path, Each(d.Get(path), func(i int, container *values.Node) *values.Node {
			return container.With([]string{"image"}, d.Mirrored(registry, container.Get("image"), path+values.Index(i)+".image"))
		}))
	}
}

// ImagePath is an image's name without its registry, read as container runtimes read it:
// the first part is a host only if it looks like one, and Docker Hub's own images are in library.
func ImagePath(image string) string {
	host, path, _ := strings.Cut(image, "/")
	if !hasHost(image) {
		host, path = "docker.io", image
	}
	if host == "docker.io" && !strings.Contains(path, "/") {
		return "library/" + path
	}
	return path
}

func hasHost(image string) bool {
	host, _, found := strings.Cut(image, "/")
	return found && (strings.ContainsAny(host, ".:") || host == "localhost")
}
