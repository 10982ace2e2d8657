package inspect

import (
	"cmp"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleet/internal/diff"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/record"
)

var writtenAt = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// thing returns an object with a spec, and with field sets for that spec by manager.
func thing(t *testing.T, kind, spec string, owned map[string]string) *unstructured.Unstructured {
	t.Helper()
	entries := ""
	for manager, fields := range owned {
		entries += `{manager: ` + manager + `, time: "` + writtenAt.Format(time.RFC3339) + `", fieldsV1: {"f:spec": ` + fields + `}},`
	}
	set, err := manifest.Parse("{apiVersion: v1, kind: " + kind + ", metadata: {managedFields: [" + entries + "]}, spec: " + spec + "}")
	require.NoError(t, err)
	content, err := set[0].Content()
	require.NoError(t, err)
	return (&unstructured.Unstructured{Object: content}).DeepCopy()
}

func newAdmission() admission { return admission{&record.Admitted{}, record.New("fleet", "a")} }

func recalled(wanted, live *unstructured.Unstructured, known admission, settled time.Time) Drift {
	d := Drift{Object: &manifest.Object{}, Wanted: wanted.Object, Live: live, rules: diff.Rules{Self: kube.Manager, Leftovers: settled.IsZero()}}
	d.Edits = diff.Drift(d.Wanted, live, d.rules)
	d.recall(known, settled)
	return d
}

func TestTheServersChangesAreToldFromEdits(t *testing.T) {
	const cpu, items = `{"f:cpu": {}}`, `{"f:items": {'k:{"name":"a"}': {"f:name": {}}, 'k:{"name":"b"}': {"f:name": {}}}}`
	type by = map[string]string
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, "it", errors.New("read only"))
	for name, test := range map[string]struct {
		kind, wanted, live string
		owned              by
		// unsettled is a revision that has just been written.
		unsettled bool
		// answer or refusal is the dry run's result. With neither, there must be no dry run.
		answer  string
		refusal error
		// repaired is what a repair writes, or "" where there is no drift.
		repaired string
	}{
		"a value that only fleet wrote":    {wanted: "{cpu: 1}", live: "{cpu: 2}", owned: by{"fleet": cpu}},
		"a field that admission removed":   {wanted: "{cpu: 1}", live: "{}", owned: by{"fleet": cpu}},
		"an item that nobody wrote":        {wanted: "{items: [{name: a}]}", live: "{items: [{name: s}, {name: a}]}", owned: by{"fleet": items}, unsettled: true},
		"a second address":                 {kind: "Service", wanted: "{clusterIPs: [a], ipFamilies: [IPv4]}", live: "{clusterIPs: [a, b], ipFamilies: [IPv4, IPv6]}"},
		"another first address":            {kind: "Service", wanted: "{clusterIPs: [a]}", live: "{clusterIPs: [c, b]}", refusal: forbidden, repaired: "{clusterIPs: [a]}"},
		"a value overwritten by hand":      {wanted: "{cpu: 1}", live: "{cpu: 5}", owned: by{"kubectl": cpu}, repaired: "{cpu: 1}"},
		"a field removed by hand":          {wanted: "{cpu: 1}", live: "{}", owned: by{"fleet": `{"f:other": {}}`}, answer: "{cpu: 2}", repaired: "{cpu: 1}"},
		"the last key removed by hand":     {wanted: "{limits: {cpu: 1}}", live: "{limits: {}}", owned: by{"fleet": `{"f:limits": {}}`}, answer: "{limits: {cpu: 1}}", repaired: "{limits: {cpu: 1}}"},
		"items reordered by hand":          {wanted: "{items: [{name: a}, {name: b}]}", live: "{items: [{name: b}, {name: a}]}", owned: by{"fleet": items}, answer: "{items: [{name: a}, {name: b}]}", repaired: "{items: [{name: a}, {name: b}]}"},
		"an item where nothing is tracked": {wanted: "{items: [{name: a}]}", live: "{items: [{name: a}, {name: s}]}", answer: "{items: [{name: a}]}", repaired: "{items: [{name: a}]}"},
		"a default credited to kubeadm":    {wanted: "{}", live: "{cpu: 1}", owned: by{"kubeadm": cpu}, answer: "{cpu: 1}"},
		"another value in that field":      {wanted: "{}", live: "{cpu: 2}", owned: by{"kubeadm": cpu}, answer: "{cpu: 1}", repaired: "{}"},
		"which a reader can't tell apart":  {wanted: "{}", live: "{cpu: 1}", owned: by{"kubeadm": cpu}, refusal: forbidden, repaired: "{}"},
		"a default inside a list":          {wanted: "{refs: [{kind: x}]}", live: "{refs: [{kind: x, group: g}]}", owned: by{"fleet": `{"f:refs": {}}`}, unsettled: true, answer: "{refs: [{kind: x, group: g}]}"},
		"a value that Helm left wrong":     {wanted: "{cpu: 1}", live: "{cpu: 2}", owned: by{"fleet": cpu}, unsettled: true, answer: "{cpu: 1}", repaired: "{cpu: 1}"},
		"a leftover, with no dry runs":     {wanted: "{}", live: "{cpu: 2}", owned: by{"fleet": cpu}, unsettled: true, refusal: apierrors.NewBadRequest("no dry run"), repaired: "{}"},
		"a default, where none may write":  {wanted: "{}", live: "{cpu: 2}", owned: by{"fleet": cpu}, unsettled: true, refusal: forbidden},
		"a repair leaves what would stay": {
			wanted: "{cpu: 1, args: [a]}", live: "{cpu: 5, args: [a, x]}", owned: by{"kubectl": cpu, "fleet": `{"f:args": {}}`},
			answer: "{cpu: 1, args: [a, x]}", repaired: "{cpu: 1, args: [a, x]}",
		},
		"and resets what would grow": {
			wanted: "{cpu: 1, args: [a]}", live: "{cpu: 5, args: [a, x]}", owned: by{"kubectl": cpu, "fleet": `{"f:args": {}}`},
			answer: "{cpu: 1, args: [a, x, x]}", repaired: "{cpu: 1, args: [a]}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			kind, settled := cmp.Or(test.kind, "Thing"), writtenAt
			if test.unsettled {
				settled = time.Time{}
			}
			d := recalled(thing(t, kind, test.wanted, nil), thing(t, kind, test.live, test.owned), newAdmission(), settled)
			require.Equal(t, test.answer != "" || test.refusal != nil, d.inDoubt(), "whether there is a dry run")
			if d.inDoubt() {
				learned := d.heed(thing(t, kind, cmp.Or(test.answer, "{}"), nil), test.refusal)
				assert.Equal(t, test.answer != "" && test.repaired == "", learned)
			}
			require.Equal(t, test.repaired != "", d.differs())
			if d.differs() {
				assert.Equal(t, thing(t, kind, test.repaired, nil).Object["spec"], d.Repaired()["spec"])
			}
		})
	}
}

func TestAWriteInFleetsNameAfterItSettledIsInDoubt(t *testing.T) {
	live := thing(t, "Thing", "{cpu: 2}", map[string]string{"fleet": `{"f:cpu": {}}`})
	d := recalled(thing(t, "Thing", "{cpu: 1}", nil), live, newAdmission(), writtenAt.Add(-time.Second))
	assert.True(t, d.inDoubt())
}

func TestANoteHoldsForOneWantedAndOneLiveValue(t *testing.T) {
	known := newAdmission()
	differs := func(wanted, live string) bool {
		return recalled(thing(t, "Thing", wanted, nil), thing(t, "Thing", live, nil), known, writtenAt).differs()
	}
	wanted := thing(t, "Thing", "{at: never, other: 1}", nil)
	recalled(wanted, thing(t, "Thing", "{at: monday, other: 2}", nil), known, writtenAt).
		Learn(thing(t, "Thing", "{at: never, other: 2}", nil).Object, thing(t, "Thing", "{at: tuesday, other: 2}", nil))

	assert.False(t, differs("{at: never}", "{at: tuesday}"))
	assert.True(t, differs("{at: never}", "{at: friday}"))
	assert.True(t, differs("{at: always}", "{at: tuesday}"))
	assert.True(t, differs("{other: 1}", "{other: 2}"), "it wasn't sent as it is wanted")
}

func TestOnlyADualStackServiceIsPinnedToTwoAddresses(t *testing.T) {
	for spec, addresses := range map[string][]any{
		"{ipFamilyPolicy: PreferDualStack}": {"a", "b"}, "{ipFamilyPolicy: SingleStack}": {"a"}, "{}": {"a"}, "{clusterIPs: [c]}": {"c"},
	} {
		service := thing(t, "Service", spec, nil)
		PinService(service, []string{"a", "b"})
		assert.Equal(t, addresses, service.Object["spec"].(map[string]any)["clusterIPs"], spec)
	}
}
