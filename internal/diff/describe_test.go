package diff

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/manifest"
	"fleet/internal/plan"
	"fleet/internal/secret"
	"fleet/internal/secret/secrettest"
)

// mangle is a chart that does all it can to a secret, and puts a public word beside it.
func mangle(text, public string) map[string]any {
	words, keys, items := []any{}, map[string]any{}, []any{}
	for _, word := range strings.Fields(text) {
		words, keys[word], items = append(words, word), "on", append(items, map[string]any{"name": word, "value": public})
	}
	return map[string]any{"apiVersion": "example.com/v1", "kind": "Mangled", "metadata": map[string]any{"name": "it"}, "spec": map[string]any{
		"public": public, "upper": strings.ToUpper(text), "cut": string([]rune(text)[1:]), "words": words, "keys": keys, "items": items,
		"hash": fmt.Sprintf("%x", sha256.Sum256([]byte(text))), "encoded": base64.StdEncoding.EncodeToString([]byte("user:" + text)),
		"text": "cache " + public + "\nerrors\nforward " + strings.Join(strings.Fields(text), "\n  ") + " tail\nloop\n",
	}}
}

// describeMangled describes the change between two pairs of a secret and a public word.
func describeMangled(t *testing.T, from, to [2]string) (fields map[string]plan.Field, all string) {
	t.Helper()
	d := Describer{Secrets: secret.NewResolver(), Full: true}
	for _, side := range [][2]string{from, to} {
		d.Secrets.Entrust("it", side[0])
		d.Secrets.Trace([]map[string]any{mangle(side[0], side[1])}, []map[string]any{mangle("(secret:env:S)", side[1])})
	}
	objects, err := manifest.From(mangle(from[0], from[1]), mangle(to[0], to[1]))
	require.NoError(t, err)
	edits, err := Between(objects[0], objects[1])
	require.NoError(t, err)
	created, err := d.Created(objects[1])
	require.NoError(t, err)
	updated := d.Updated(objects[1].Ref, edits)
	text, err := json.Marshal([]plan.Change{created, updated})
	require.NoError(t, err)
	fields = map[string]plan.Field{}
	for _, field := range updated.Fields {
		fields[field.Path] = field
	}
	return fields, string(text)
}

func TestADiffShowsTheChangeAndNoPieceOfASecret(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 2))
		old, next := secrettest.New(random, 1+random.IntN(14), secrettest.Awkward...), secrettest.New(random, 1+random.IntN(14), secrettest.Awkward...)
		fields, all := describeMangled(t, [2]string{old.Text, "30"}, [2]string{next.Text, "60"})
		require.Empty(t, old.FoundIn(all)+next.FoundIn(all), "seed %d: %s", seed, all)
		require.NotRegexp(t, `[0-9a-f]{16}`, all, "seed %d", seed)
		require.Subset(t, fields["spec.text"].Lines, []string{"-cache 30", "+cache 60"}, "seed %d", seed)
		require.Greater(t, len(fields["spec.text"].Lines), 2, "seed %d: the secret's own change is listed too", seed)
		require.Equal(t, secret.Mask, fields["spec.hash"].To, "seed %d", seed)
	}
}

func TestAWordOfASecretHidesNoChange(t *testing.T) {
	const passphrase = "cache horse battery errors"
	fields, _ := describeMangled(t, [2]string{passphrase, "horse"}, [2]string{passphrase, "battery"})
	assert.Equal(t, plan.Field{Op: plan.Update, Path: "spec.public", From: "horse", To: "battery"}, fields["spec.public"])
	assert.Equal(t, []string{"-cache horse", "+cache battery"}, fields["spec.text"].Lines)
}

func TestAnEditByHandShowsBesideASecret(t *testing.T) {
	d := Describer{Secrets: secret.NewResolver()}
	configMap := func(text string) []map[string]any {
		return []map[string]any{{"kind": "ConfigMap", "data": map[string]any{"Corefile": text}}}
	}
	const wanted = "cache 30\nerrors\nsign ZQX KWV\nloop\ntoken JJQ\n"
	d.Secrets.Trace(configMap(wanted), configMap("cache 30\nerrors\nsign (secret:env:A)\nloop\ntoken (secret:env:B)\n"))
	field := d.field("ConfigMap", Edit{Path: Path{}.key("data").key("Corefile"), From: "cache 5\nerrors\nsign ZQX KWV more\nloop\ntoken rotated\n", To: wanted})
	assert.Equal(t, []string{"-cache 5", "+cache 30", "-sign (secret) more", "+sign (secret)", "-token (secret)", "+token (secret)"}, field.Lines)
}
