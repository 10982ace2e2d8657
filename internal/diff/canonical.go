package diff

import (
	"encoding/base64"
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"fleet/internal/manifest"
	"fleet/internal/memo"
)

type form struct {
	object *manifest.Object
	// unknown keeps the fields that the Go types lack: the cluster may be newer than they are.
	unknown bool
}

var canonicals = memo.New[form, map[string]any](512)

// Canonical returns an object as an API server would store it, before its defaults:
// quantities have one spelling, the zeros that Go omits are gone, and a Secret's
// stringData is in its data. The result is shared and must not be changed.
func Canonical(object *manifest.Object) (map[string]any, error) { return form{object, true}.get() }

// Known is Canonical without the unknown fields, which a server drops when it isn't asked to validate.
func Known(object *manifest.Object) (map[string]any, error) { return form{object, false}.get() }

func (f form) get() (map[string]any, error) {
	object := f.object
	return canonicals.Get(f, func() (map[string]any, error) {
		content, err := object.Content()
		if err != nil {
			return nil, err
		}
		content = maps.Clone(content)
		if object.APIVersion == "v1" && object.Kind == "Secret" {
			foldStringData(content)
		}
		if typed, err := scheme.Scheme.New(object.GVK()); err == nil && runtime.DefaultUnstructuredConverter.FromUnstructured(content, typed) == nil {
			stored, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
			if err != nil {
				return nil, err
			}
			content = f.asWritten(content, stored).(map[string]any)
		}
		delete(content, "status")
		return content, nil
	})
}

func foldStringData(secret map[string]any) {
	plain, _ := secret["stringData"].(map[string]any)
	data := map[string]any{}
	if encoded, ok := secret["data"].(map[string]any); ok {
		maps.Copy(data, encoded)
	}
	for key, value := range plain {
		text, _ := value.(string)
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	secret["data"] = data
	delete(secret, "stringData")
}

// asWritten takes stored's spelling of the fields that were written. It leaves out the
// zeros that the Go types add.
func (f form) asWritten(written, stored any) any {
	switch written := written.(type) {
	case map[string]any:
		stored, ok := stored.(map[string]any)
		if !ok {
			break
		}
		fields := make(map[string]any, len(written))
		for key, value := range written {
			if kept, ok := stored[key]; ok && (value != nil || kept == "") {
				fields[key] = f.asWritten(value, kept)
			} else if f.unknown && !isZero(value) {
				fields[key] = value
			}
		}
		return fields
	case []any:
		if stored, ok := stored.([]any); ok && len(stored) == len(written) {
			for i := range stored {
				stored[i] = f.asWritten(written[i], stored[i])
			}
		}
	}
	return stored
}

func isZero(value any) bool {
	switch value := value.(type) {
	case nil:
		return true
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return reflect.ValueOf(value).IsZero()
}
