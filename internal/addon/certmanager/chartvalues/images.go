package chartvalues

import (
	"path"

	"fleet/internal/addon/translate"
	"fleet/internal/values"
)

const (
	officialRegistry  = "quay.io"
	officialNamespace = "jetstack"
	// composedSince is the first chart that makes an image's name of imageRegistry, imageNamespace and name.
	composedSince = "1.20.0"
)

var images = []struct{ path, name string }{
	{"image", "cert-manager-controller"},
	{"acmesolver.image", "cert-manager-acmesolver"},
	{"cainjector.image", "cert-manager-cainjector"},
	{"startupapicheck.image", "cert-manager-startupapicheck"},
	{"webhook.image", "cert-manager-webhook"},
}

// resolveImages applies each image's own registry, and then imageRegistry.
func resolveImages(d *translate.Draft) {
	mirror := d.Registry()
	if mirror.Text() == officialRegistry {
		mirror = nil // a pasted values.yaml says this, and doesn't mean to move anyone's own images there
	}
	if mirror != nil && d.Chart.Default("imageRegistry") != nil {
		d.Set("imageRegistry", mirror)
	}
	for _, image := range images {
		registry, repository := d.Get(image.path+".registry"), image.path+".repository"
		// The chart puts registry in front of the default repository, host and all.
		if registry.IsTyped() && registry.Truthy() && !d.Get(repository).Truthy() {
			d.Set(repository, defaultPath(d, image.path, registry))
		}
		name := d.Effective(repository)
		if mirror == nil || !name.Truthy() {
			continue
		}
		if registry.Truthy() {
			name = translate.Text(registry.Text()+"/"+name.Text(), name, registry)
			d.Set(image.path+".registry", nil)
		}
		d.Set(repository, d.Mirrored(mirror, name, repository))
	}
	if mirror != nil {
		d.MirrorContainers(mirror, "extraContainers")
	}
}

// defaultPath is the name that the chart gives an image, without the host.
func defaultPath(d *translate.Draft, image string, registry *values.Node) *values.Node {
	if repository := d.Effective(image + ".repository"); repository.Truthy() {
		return translate.From(registry, translate.ImagePath(repository.Text()))
	}
	namespace, name := d.Effective("imageNamespace"), d.Effective(image+".name")
	return translate.Text(path.Join(namespace.Text(), name.Text()), translate.From(registry, nil), namespace, name)
}

// assumedDefaults stands in for the chart's values.yaml in Go programs, which have
// no chart at hand. It holds only what the translations start from.
func assumedDefaults(version string) map[string]any {
	d := translate.Draft{}
	set := func(path, value string) { d.Set(path, values.FromAny(value, values.ChartDefault)) }
	if translate.Before(version, composedSince) {
		for _, image := range images {
			set(image.path+".repository", path.Join(officialRegistry, officialNamespace, image.name))
		}
	} else {
		set("imageRegistry", officialRegistry)
		set("imageNamespace", officialNamespace)
		for _, image := range images {
			set(image.path+".name", image.name)
		}
	}
	return d.Values.Any().(map[string]any)
}
