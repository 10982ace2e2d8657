package translate

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"fleet/internal/values"
)

func TestTheHabitsOfNamingAnImage(t *testing.T) {
	parse := func(text string) (content any) {
		require.NoError(t, yaml.Unmarshal([]byte(text), &content))
		return content
	}
	for _, test := range [][2]string{
		{"image: {repository: quay.io/acme/app, tag: v1}", "image: {repository: m.example/acme/app}"},
		{"image: {repository: nginx}", "image: {repository: m.example/library/nginx}"},
		{"image: {registry: ghcr.io, repository: acme/app}", "image: {registry: m.example}"},
		{"image: {registry: ghcr.io/acme, repository: app}", "image: {registry: m.example/acme}"},
		{"image: {registry: docker.io, repository: busybox}", "image: {registry: m.example/library}"},
		{"init: {sidecarImage: 'quay.io/acme/init:1'}", "init: {sidecarImage: 'm.example/acme/init:1'}"},
		{"{global: {hub: docker.io/istio}, image: pilot}", "global: {hub: m.example/istio}"},
		{"{global: {image: {registry: registry.k8s.io}}, controller: {image: {image: ingress/controller}}}", "global: {image: {registry: m.example}}"},
		{"defaults: {global: {hub: docker.io/istio, proxy: {image: proxyv2}}, image: pilot}", "defaults: {global: {hub: m.example/istio}}"},
		{"{config: {defaultRegistry: docker.io}, image: {defaultRegistry: ghcr.io, repository: a/b}}", "image: {defaultRegistry: m.example}"},
		{"extra: [{name: a, image: 'quay.io/a/b:1'}, {name: b}]", "extra: [{name: a, image: 'm.example/a/b:1'}, {name: b}]"},
		{"image: {repository: m.example/acme/app}", "null"},
		{"{registry: txt, git: {repository: 'https://example.com/a.git', tag: v1}, image: '{{ .Values.other }}'}", "null"},
	} {
		moved := MirrorValues(values.FromAny("m.example", values.Origin{}), values.FromAny(parse(test[0]), values.Origin{}))
		assert.Equal(t, parse(test[1]), moved.Any(), test[0])
	}
}
