package workload

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"fleet/internal/manifest"
)

// Image is an image that an object names.
type Image struct {
	Name string
	In   manifest.Ref
}

// Images lists, always in the same order, the images that objects have a cluster pull: those of
// containers at any depth, of custom resources, and those that an operator is told to start pods from.
func Images(objects manifest.Set) (images []Image) {
	for _, object := range objects {
		if object.IsCRD() || isTest(object) {
			continue
		}
		content, _ := object.Content() // only a CRD is left to decode by now
		for _, name := range imagesIn("", content["spec"]) {
			images = append(images, Image{name, object.Ref})
		}
		if data := manifest.StringsAt(content, "data"); object.Kind == "ConfigMap" {
			for _, key := range slices.Sorted(maps.Keys(data)) {
				for _, name := range imagesInText(data[key]) {
					images = append(images, Image{name, object.Ref})
				}
			}
		}
	}
	return images
}

// isTest tells a hook that only `helm test` runs.
func isTest(object *manifest.Object) bool {
	events := object.Events()
	return len(events) > 0 && !slices.ContainsFunc(events, func(event string) bool { return !strings.HasPrefix(event, "test") })
}

// imagesInText returns the tagged names in public registries that a program's settings hold.
func imagesInText(text string) (images []string) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"'=,`, r) }) {
		if host, path, _ := strings.Cut(word, "/"); slices.Contains(publicRegistries, host) && strings.Contains(path, ":") && imageName.MatchString(word) {
			images = append(images, word)
		}
	}
	return images
}

func imagesIn(key string, value any) (images []string) {
	switch value := value.(type) {
	case string:
		if key == "image" && value != "" || isImageSetting(key, value) {
			return []string{value}
		}
	case []any:
		for _, item := range value {
			images = append(images, imagesIn(key, item)...)
		}
	case map[string]any:
		if reference, isVolume := value["reference"].(string); isVolume && key == "image" {
			return []string{reference}
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if key != "metadata" {
				images = append(images, imagesIn(key, value[key])...)
			}
		}
		if image, isContainer := value["image"].(string); isContainer {
			images = append(images, imagesTold(value, image)...)
		}
	}
	return images
}

func isImageSetting(name, value string) bool {
	return strings.HasSuffix(strings.ToLower(name), "image") && strings.ContainsAny(value, ":/") && imageName.MatchString(value)
}

var (
	imageName        = regexp.MustCompile(`^\w[\w.:/@-]*\w$`)
	publicRegistries = []string{"docker.io", "quay.io", "ghcr.io", "gcr.io", "registry.k8s.io", "public.ecr.aws", "mcr.microsoft.com"}
)

// imagesTold returns the images in a container's flags and variables: where the name says so,
// or where the value is a tagged name in a registry. Of a flag that is repeated, the last counts.
func imagesTold(container map[string]any, own string) (images []string) {
	settings := map[string]string{}
	args, _ := container["args"].([]any)
	for i, arg := range args {
		text, _ := arg.(string)
		flag, value, joined := strings.Cut(text, "=")
		if !joined && i+1 < len(args) {
			value, _ = args[i+1].(string)
		}
		if strings.HasPrefix(flag, "-") {
			settings[flag] = value
		}
	}
	variables, _ := container["env"].([]any)
	for _, variable := range variables {
		fields, _ := variable.(map[string]any)
		name, _ := fields["name"].(string)
		settings[name], _ = fields["value"].(string)
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		value := settings[name]
		host, path, _ := strings.Cut(value, "/")
		inRegistry := slices.Contains(publicRegistries, host) || strings.HasPrefix(own, host+"/")
		if isImageSetting(name, value) || inRegistry && strings.Contains(path, ":") && imageName.MatchString(value) {
			images = append(images, value)
		}
	}
	return images
}
