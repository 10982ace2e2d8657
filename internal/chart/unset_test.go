package chart

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// templating passes four of its values to tpl, each in another way, and prints "plain" as it is.
var templating = object("ConfigMap", "c", "") + `data:
  direct: {{ tpl (.Values.direct | default "") . | b64enc | quote }}
  yaml: {{ tpl (toYaml .Values.yaml) . | quote }}
  json: {{ tpl (toJson .Values.json) . | quote }}
  scoped: {{ tpl (.Values.scoped | default "") (dict "Values" (dict "inner" "set")) | quote }}
  plain: {{ quote .Values.plain }}
`

func describeUnset(all []Unset) string {
	var described []string
	for _, unset := range all {
		described = append(described, strings.Join(unset.In, "/")+" "+strings.Join(unset.Path, "."))
	}
	return strings.Join(described, ", ")
}

func TestUnset(t *testing.T) {
	sub := sample("sub", "1.0.0", "templates/values.yaml", templating, "values.yaml", "own: set")
	chart := sample("dns", "1.0.0", "templates/values.yaml", templating).with("sub", sub).chart(t)
	for _, c := range []struct{ values, want string }{
		{`direct: "arn:{{ .Values.account }}:role"`, "direct account"},
		{`direct: "{{- $.Values.account | quote -}}"`, "direct account"},
		{`direct: "{{ .Values.a }} {{ .Values.greeting }} {{ .Values.b }} {{ .Values.a }}"`, "direct a, direct b"},
		{`{direct: "{{ .Values.aws.id }}", aws: {region: eu}}`, "direct aws.id"},
		{`direct: "{{ (.Values.aws).id }}"`, "direct aws.id"},
		{`direct: '{{ index .Values "a-b" }}{{ get .Values "c" }}'`, "direct a-b, direct c"},
		{`direct: '{{ printf "%s-%s" .Values.a (.Values.b | default "x") }}'`, "direct a"},
		{`direct: "{{ $id := .Values.account }}{{ $id }}"`, "direct account"},
		{`direct: "{{ if .Values.greeting }}{{ .Values.account }}{{ end }}"`, "direct account"},
		{`{direct: "{{ .Values.greeting }}", greeting: null}`, "direct greeting"},
		{`yaml: [{a: "` + strings.Repeat("a long line that is folded ", 5) + `{{ .Values.zone }}"}]`, "yaml/0/a zone"},
		{`json: {"{{ .Values.key }}": v}`, "json/{{ .Values.key }} key"},
		{`sub: {direct: "{{ .Values.own }}{{ .Values.greeting }}"}`, "sub/direct greeting"},

		{`direct: "{{ .Values.greeting }} {{ .Release.Name }}"`, ""},
		{`{direct: "{{ .Values.a }}{{ .Values.b }}{{ .Values.c }}", a: "", b: 0, c: false}`, ""},
		{`direct: '{{ .Values.a | default "x" | upper }}{{ default "x" .Values.b }}{{ coalesce .Values.c "x" }}{{ or .Values.d "x" }}'`, ""},
		{`direct: "{{ if .Values.a }}{{ .Values.a }}{{ end }}{{ with .Values.b }}{{ . }}{{ end }}{{ range .Values.c }}{{ . }}{{ end }}"`, ""},
		{`direct: '{{ if hasKey .Values "aws" }}{{ .Values.aws.id }}{{ end }}'`, ""},
		{`direct: '{{/* .Values.a */}}{{ "{{ .Values.b }}" }}'`, ""},
		{`scoped: "{{ .Values.inner }}"`, ""},
		{`plain: 'answer "{{ .Name }} {{ .Values.a }} 60 IN A 192.0.2.1"'`, ""},
		{`plain: "{{ .Values.a"`, ""},
	} {
		rendered, err := chart.Render(t.Context(), demo(parseValues(t, c.values)))
		require.NoError(t, err, c.values)
		assert.Equal(t, c.want, describeUnset(rendered.Unset()), c.values)
	}

	_, err := chart.Render(t.Context(), demo(parseValues(t, `direct: "{{ .Values.aws.account }}"`)))
	failure, ok := errors.AsType[*UnsetError](err)
	require.True(t, ok, "%v", err)
	assert.Equal(t, "direct aws.account", describeUnset(failure.Unset))
	assert.ErrorContains(t, err, "${{ vars.aws.account }}")
}
