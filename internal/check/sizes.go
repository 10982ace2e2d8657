package check

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"

	"fleet/internal/chart"
	"fleet/internal/manifest"
)

// objectLimit is the largest write that etcd takes by default.
const objectLimit = 1536 << 10

// checkSizes finds what the API server would refuse to store.
func checkSizes(v *Review) {
	before := len(v.Findings)
	for _, objects := range []manifest.Set{v.CRDs, v.Objects, v.Hooks, v.Beside} {
		for _, object := range objects {
			v.checkSize(object)
		}
	}
	// An object that is too large is the thing to fix first, and its record is slow to measure.
	if v.Rendered == nil || len(v.Findings) > before {
		return
	}
	if excess := v.Rendered.RecordExcess(); excess > 0 {
		v.addTooLarge("Helm's compressed record of the release, which holds the chart, the values and the manifest,",
			chart.RecordLimit+excess, chart.RecordLimit, "")
	}
}

func (v *Review) checkSize(object *manifest.Object) {
	annotations := 0
	for key, value := range object.Annotations {
		annotations += len(key) + len(value)
	}
	if annotations > validation.TotalAnnotationSizeLimitB {
		v.addTooLarge("the annotations of "+object.String(), annotations, validation.TotalAnnotationSizeLimitB, object.Text)
	}
	if object.IsCRD() && len(object.Text) <= objectLimit {
		return // decoding it would take longer than all the other checks
	}
	content, _ := object.Content() // one that doesn't decode has no size to judge
	for _, template := range [][]string{{"spec", "template"}, {"spec", "jobTemplate"}, {"spec", "jobTemplate", "spec", "template"}} {
		size := 0
		for key, value := range manifest.StringsAt(content, append(template, "metadata", "annotations")...) {
			size += len(key) + len(value)
		}
		if size > validation.TotalAnnotationSizeLimitB {
			v.addTooLarge(fmt.Sprintf("the annotations in %s of %s", strings.Join(template, "."), object), size, validation.TotalAnnotationSizeLimitB, object.Text)
		}
	}
	if object.APIVersion == "v1" && (object.Kind == "ConfigMap" || object.Kind == "Secret") {
		if size := dataSize(object.Kind, content); size > corev1.MaxSecretSize {
			v.addTooLarge("the data of "+object.String(), size, corev1.MaxSecretSize, object.Text)
		}
	} else if len(object.Text) > objectLimit {
		if compact, _ := json.Marshal(content); len(compact) > objectLimit {
			v.addTooLarge(object.String(), len(compact), objectLimit, object.Text)
		}
	}
}

// dataSize counts as the API server does: the values alone, decoded, and a key that is in both maps once.
func dataSize(kind string, content map[string]any) (size int) {
	plainField, encodedField := "data", "binaryData"
	if kind == "Secret" {
		plainField, encodedField = "stringData", "data"
	}
	plain := manifest.StringsAt(content, plainField)
	for _, value := range plain {
		size += len(value)
	}
	for key, value := range manifest.StringsAt(content, encodedField) {
		if _, replaced := plain[key]; !replaced {
			decoded, _ := base64.StdEncoding.DecodeString(value) // a secret's placeholder counts as nothing
			size += len(decoded)
		}
	}
	return size
}

// addTooLarge takes the text of the object that is too large, or "" for the whole release.
func (v *Review) addTooLarge(what string, size, limit int, text string) {
	behind, weight := heaviest(v.Values, text)
	fix := "Make the chart's own files smaller, or leave out of it what the release doesn't need."
	if weight > (size-limit)/2 && len(behind) > 0 {
		fix = fmt.Sprintf("Make %s smaller, or keep that data outside the release and mount it as a volume.", strings.Join(behind, "."))
	} else {
		behind = nil
	}
	v.addAt(TooLarge, behind, fmt.Sprintf("%s would take %d bytes, and the cluster stores at most %d", what, size, limit), fix)
}

// heaviest weighs a value, and returns the path to the smallest part that has most of the weight.
// Given an object's text, it leaves out the long strings that went into other objects.
func heaviest(value any, text string) (path []string, weight int) {
	var steps []string
	var parts []any
	switch value := value.(type) {
	case string:
		if text != "" && len(value) > 1<<10 && !resembles(text, value) {
			return nil, 0
		}
		return nil, len(value)
	case map[string]any:
		steps = slices.Sorted(maps.Keys(value))
		for _, key := range steps {
			parts, weight = append(parts, value[key]), weight+len(key)
		}
	case []any:
		parts = value
		for i := range value {
			steps = append(steps, strconv.Itoa(i))
		}
	}
	most := 0
	for i, part := range parts {
		below, partWeight := heaviest(part, text)
		if weight += partWeight; partWeight > most {
			most, path = partWeight, append([]string{steps[i]}, below...)
		}
	}
	if most*2 < weight {
		return nil, weight
	}
	return path, weight
}

// resembles looks for a value's start in a text, which may have indented, quoted or encoded it.
func resembles(text, value string) bool {
	const sample = 30 // a multiple of 3, so that its base64 is the start of the whole's
	words := strings.FieldsFunc(value[:sample], func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"'\<>&`, r) })
	longest := slices.MaxFunc(append(words, ""), func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	return strings.Contains(text, longest) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(value[:sample])))
}
