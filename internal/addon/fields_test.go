package addon_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/values"
)

// leaves maps the path of each leaf field to its type. A step that ends in [] leads into a list's item.
// Kubernetes' types are leaves, as the charts copy them whole, except the two that the charts take apart.
func leaves(t reflect.Type, path string, found map[string]reflect.Type) map[string]reflect.Type {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	opens := func(t reflect.Type) bool {
		_, either := t.MethodByName("Forms")
		return t.Kind() == reflect.Struct && !either &&
			(strings.HasPrefix(t.PkgPath(), "fleet/") || t.Name() == "RollingUpdateDeployment" || t.Name() == "HorizontalPodAutoscalerSpec")
	}
	switch {
	case path == ".helmOptions":
	case opens(t):
		for _, field := range reflect.VisibleFields(t) {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
				leaves(field.Type, path+"."+key, found)
			}
		}
	case t.Kind() == reflect.Slice && opens(t.Elem()):
		leaves(t.Elem(), path+"[]", found)
	default:
		found[path[1:]] = t
	}
	return found
}

// sample makes the nth of two different values of a type.
func sample(t reflect.Type, n int) any {
	if either, ok := reflect.New(t).Interface().(interface{ Forms() []any }); ok {
		forms := either.Forms()
		return sample(reflect.TypeOf(forms[len(forms)-1]), n)
	}
	switch t.Kind() {
	case reflect.Bool:
		return n == 1
	case reflect.String, reflect.Interface:
		return fmt.Sprint("sample", n)
	case reflect.Pointer:
		return sample(t.Elem(), n)
	case reflect.Slice:
		return []any{sample(t.Elem(), n)}
	case reflect.Map:
		return map[string]any{"key": sample(t.Elem(), n)}
	case reflect.Struct:
		if _, number := reflect.New(t).Interface().(json.Unmarshaler); !number {
			first := t.Field(0)
			key, _, _ := strings.Cut(first.Tag.Get("json"), ",")
			if key == "" {
				return sample(first.Type, n)
			}
			return map[string]any{key: sample(first.Type, n)}
		}
	}
	return 3 + n
}

// samples are for the fields that take only certain text.
var samples = map[string][2]any{
	"stubDomains":              {map[string]any{"a.test": []any{"10.0.0.1"}}, map[string]any{"a.test": []any{"10.0.0.2"}}},
	"upstreams":                {[]any{"10.0.0.1"}, []any{"10.0.0.2"}},
	"creator":                  {"helm", "static"},
	"servers[].zones[].scheme": {"dns://", "tls://"},
}

// refused matches the fields that fleet refuses on every chart version, for one sample at least.
var refused = regexp.MustCompile(`Probe\.(exec|grpc|httpGet|tcpSocket|terminationGracePeriodSeconds)$` +
	`|^extraSecrets\[]\.(mountPropagation|readOnly|recursiveReadOnly|subPath|subPathExpr)$` +
	`|^(autoscaling\.scaleTargetRef|rbac\.pspEnable|zoneFiles\[]\.(string|domain))$` +
	`|^(cainjector\.timeoutSeconds|global\.podSecurityPolicy\.\w+|acmesolver\.image\.pullPolicy)$`)

// surroundings are what a field needs around it to have an effect. The longest prefix applies.
var surroundings = map[string]map[string]string{
	"coredns": {
		"autoscaler.":         "autoscaler: {enabled: true}",
		"hpa.":                "hpa: {enabled: true}",
		"prometheus.":         "prometheus: {monitor: {enabled: true}}",
		"serviceAccount.":     "serviceAccount: {create: true}",
		"servers[].":          "servers: [{plugins: [{name: errors}]}]",
		"extraSecrets[].":     "extraSecrets: [{name: a, mountPath: /a}]",
		"zoneFiles[].":        "{zoneFiles: [{filename: a.db}], servers: [{plugins: [{name: file, parameters: /etc/coredns/a.db a.test}]}]}",
		"zoneFiles[].filenam": "{zoneFiles: [{contents: a}], servers: [{plugins: [{name: auto}]}]}",
	},
	"certManager": {
		"networkPolicy.":                  "networkPolicy: {enabled: true}",
		"podDisruptionBudget.":            "podDisruptionBudget: {enabled: true}",
		"cainjector.networkPolicy.":       "cainjector: {networkPolicy: {enabled: true}}",
		"cainjector.podDisruptionBudget.": "cainjector: {podDisruptionBudget: {enabled: true}}",
		"webhook.networkPolicy.":          "webhook: {networkPolicy: {enabled: true}}",
		"webhook.podDisruptionBudget.":    "webhook: {podDisruptionBudget: {enabled: true}}",
		"prometheus.podmonitor.":          "prometheus: {podmonitor: {enabled: true}}",
		"prometheus.servicemonitor.":      "prometheus: {servicemonitor: {enabled: true}}",
		"prometheus.serviceMonitor.":      "prometheus: {serviceMonitor: {enabled: true}}",
	},
}

// layerWith is a layer, as JSON, with value at path within the path's surroundings.
func layerWith(t *testing.T, key, path string, value any) string {
	around := ""
	for _, prefix := range slices.Sorted(maps.Keys(surroundings[key])) {
		if strings.HasPrefix(path, prefix) {
			around = surroundings[key][prefix]
		}
	}
	layer := parse(t, around)
	parent, steps := layer, strings.Split(path, ".")
	for _, step := range steps[:len(steps)-1] {
		step, list := strings.CutSuffix(step, "[]")
		if parent[step] == nil {
			if parent[step] = (map[string]any{}); list {
				parent[step] = []any{parent[step]}
			}
		}
		if list {
			parent = parent[step].([]any)[0].(map[string]any)
		} else {
			parent = parent[step].(map[string]any)
		}
	}
	parent[steps[len(steps)-1]] = value
	text, err := json.Marshal(layer)
	require.NoError(t, err)
	return string(text)
}

func TestEveryFieldTakesEffectOrIsRefusedByName(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		known := chartPaths(t, r)
		fields := leaves(r.Settings, "", map[string]reflect.Type{})
		require.Greater(t, len(fields), 100)
		for _, path := range slices.Sorted(maps.Keys(fields)) {
			t.Run(path, func(t *testing.T) {
				var outcomes [2][]any
				for n := range outcomes {
					value := sample(fields[path], n)
					if own, ok := samples[path]; ok {
						value = own[n]
					}
					settled, err := r.settle(t, layerWith(t, r.Key, path, value))
					if err != nil {
						checkRefusal(t, path, known, err)
						return
					}
					chartValues, objects := settled.Masked()
					outcomes[n] = []any{r.render(t, chartValues), objects}
				}
				assert.False(t, refused.MatchString(path), "it should be refused")
				assert.False(t, reflect.DeepEqual(outcomes[0], outcomes[1]), "it changes nothing")
			})
		}
	})
}

// checkRefusal allows a refusal of the fields that always get one, and of those that this chart lacks.
func checkRefusal(t *testing.T, path string, known []string, err error) {
	name := strings.NewReplacer("[]", "[0]", "serviceMonitor", "servicemonitor").Replace(path)
	if refused.MatchString(path) {
		assert.ErrorContains(t, err, name+": ")
		return
	}
	assert.NotContains(t, known, name, "the chart has it, but: %v", err)
	assert.ErrorContains(t, err, "helmOptions.version")
	if before, _, within := strings.Cut(name, "networkPolicy."); within {
		name = before + "networkPolicy"
	}
	assert.ErrorContains(t, err, name+": ")
}

var valueInTemplate = regexp.MustCompile(`\.Values\.([\w.]+)`)

// chartPaths lists the values that a chart has in its values.yaml, its schema or its templates.
func chartPaths(t *testing.T, r release) []string {
	var paths []string
	values.FromAny(r.chart.Values, values.Origin{}).Walk(func(path values.Path, _ *values.Node) {
		paths = append(paths, strings.ReplaceAll(regexp.MustCompile(`\[\d+]`).ReplaceAllString(strings.Join(path, "."), "[]"), ".[]", "[]"))
	})
	if r.chart.Schema != nil {
		var schema struct {
			Definitions map[string]any `json:"$defs"`
		}
		require.NoError(t, json.Unmarshal(r.chart.Schema, &schema))
		for name := range schema.Definitions {
			if path, ok := strings.CutPrefix(name, "helm-values."); ok {
				paths = append(paths, path)
			}
		}
	}
	for _, template := range r.chart.Templates {
		for _, match := range valueInTemplate.FindAllSubmatch(template.Data, -1) {
			paths = append(paths, string(match[1]))
		}
	}
	return paths
}

func TestTheTypesHaveEveryValueOfTheCharts(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		fields := slices.Collect(maps.Keys(leaves(r.Settings, "", map[string]reflect.Type{})))
		fields = append(fields, "enabled") // every add-on has this key
		within := func(outer, inner string) bool {
			return inner == outer || strings.HasPrefix(inner, outer+".") || strings.HasPrefix(inner, outer+"[]")
		}
		paths := chartPaths(t, r)
		require.Greater(t, len(paths), 200)
		for _, path := range paths {
			assert.True(t, slices.ContainsFunc(fields, func(field string) bool { return within(field, path) || within(path, field) }), "the types lack %s", path)
		}
	})
}

func TestAChartsOwnValuesFileRendersWhatHelmRenders(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		file := filepath.Join(t.TempDir(), "values.yaml")
		require.NoError(t, os.WriteFile(file, []byte(r.valuesFile()), 0o600))
		want := r.render(t, parse(t, r.valuesFile()))
		assert.Equal(t, want, r.render(t, r.values(t, r.valuesFile())), "pasted")
		assert.Equal(t, want, r.render(t, r.values(t, "helmOptions: {valueYamlFiles: ["+file+"]}")), "named")
	})
}
