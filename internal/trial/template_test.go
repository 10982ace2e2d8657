package trial

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"fleet/internal/manifest"
	"fleet/internal/probe"
)

func TestNoServiceSelectsATrial(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	some := func(most int) labels.Set {
		set := labels.Set{}
		for range 1 + dice.IntN(most) {
			set[fmt.Sprint("key", dice.IntN(6))] = fmt.Sprint(dice.IntN(2))
		}
		return set
	}
	for range 2000 {
		from, avoid, matching := some(12), []labels.Selector{}, 0
		for range dice.IntN(5) {
			selector := labels.SelectorFromValidatedSet(some(3))
			if avoid = append(avoid, selector); selector.Matches(from) {
				matching++
			}
		}
		left := escape(from, avoid)
		for _, selector := range avoid {
			require.False(t, selector.Matches(left), "%s matches %s", selector, left)
		}
		require.GreaterOrEqual(t, len(left), len(from)-matching, "%s lost more labels than it had to", from)
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), &value))
	return value
}

func TestATrialFitsBesideThePodsOfItsTemplate(t *testing.T) {
	template := decode[corev1.PodTemplateSpec](t, `
metadata: {labels: {k8s-app: dns, app.kubernetes.io/instance: dns}}
spec:
  hostNetwork: true
  priorityClassName: system-cluster-critical
  affinity: {nodeAffinity: {}, podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}
  topologySpreadConstraints: [{topologyKey: zone}]
  containers:
    - ports: [{containerPort: 53, hostPort: 53}]
      resources: {limits: {memory: 8Mi}}
      livenessProbe: {httpGet: {port: 8080}, initialDelaySeconds: 60}
      readinessProbe: {httpGet: {port: 8181}, initialDelaySeconds: 30}`)
	untouched := template.DeepCopy()

	assert.Equal(t, decode[*corev1.Pod](t, `
metadata: {name: it, labels: {k8s-app: dns, fleet/trial: it}}
spec:
  activeDeadlineSeconds: 180
  terminationGracePeriodSeconds: 1
  dnsPolicy: Default
  affinity: {nodeAffinity: {}}
  containers:
    - ports: [{containerPort: 53}]
      resources: {limits: {memory: 8Mi}}
      terminationMessagePolicy: FallbackToLogsOnError
      startupProbe: {httpGet: {port: 8080}, periodSeconds: 1, successThreshold: 1, failureThreshold: 180}
      readinessProbe: {httpGet: {port: 8181}, periodSeconds: 1, successThreshold: 1, failureThreshold: 180}`),
		podOf("it", template, []labels.Selector{labels.SelectorFromValidatedSet(template.Labels)}))
	assert.Equal(t, *untouched, template)
}

func TestWhatATrialCannotBeGiven(t *testing.T) {
	objects := func(account, resources string) manifest.Set {
		set, err := manifest.Parse(`{apiVersion: v1, kind: ServiceAccount, metadata: ` + account + `}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: dns}, rules: [{apiGroups: [""], verbs: [list], resources: ` + resources + `}]}`)
		require.NoError(t, err)
		return set
	}
	before := objects("{name: old}", "[services]")
	for name, row := range map[string]struct {
		objects                     manifest.Set
		account, borrowed, handicap string
	}{
		"nothing new":                 {before, "old", "", ""},
		"an account of the change's":  {objects("{name: new}", "[services]"), "new", "old", ""},
		"an account from elsewhere":   {before, "theirs", "", ""},
		"an identity for the account": {objects("{name: old, annotations: {role: dns}}", "[services]"), "old", "", "the service account's new annotations"},
		"more rights":                 {objects("{name: old}", "[services, pods]"), "old", "", "the rights that the change adds to its role"},
	} {
		borrowed, handicap := Account(probe.Target{Before: before, Objects: row.objects},
			&corev1.PodSpec{ServiceAccountName: "old"}, &corev1.PodSpec{ServiceAccountName: row.account})
		assert.Equal(t, []string{row.borrowed, row.handicap}, []string{borrowed, handicap}, name)
	}
}
