package secret

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func knowing(secrets ...string) *Resolver {
	r := NewResolver()
	r.Add(secrets...)
	return r
}

func TestRedactFindsEachEncoding(t *testing.T) {
	const password = `p@ss "w/rd"<&>?~\é`
	r := knowing(password)
	asJSON, err := json.Marshal(password)
	require.NoError(t, err)
	for encoded, want := range map[string]string{
		password:                                  Mask,
		string(asJSON):                            `"` + Mask + `"`,
		strconv.Quote(password):                   `"` + Mask + `"`,
		url.QueryEscape(password):                 Mask,
		url.PathEscape(password):                  Mask,
		url.UserPassword("me", password).String(): "me:" + Mask,
		base64.StdEncoding.EncodeToString([]byte(password)):    Mask,
		base64.RawURLEncoding.EncodeToString([]byte(password)): Mask,
	} {
		assert.Equal(t, "x"+want+"y", r.Redact("x"+encoded+"y"))
	}
}

func TestRedactFindsBase64AtAnyAlignment(t *testing.T) {
	const password = "correct?horse>battery~staple"
	r := knowing(password)
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		for before := range 4 {
			for after := range 4 {
				encoded := encoding.EncodeToString([]byte("user"[:before] + password + "tail"[:after]))
				head, tail, found := strings.Cut(r.Redact(encoded), Mask)
				require.True(t, found, encoded)
				assert.LessOrEqual(t, len(head), 4, "no more than the neighbours' characters are left")
				assert.LessOrEqual(t, len(strings.TrimRight(tail, "=")), 5)
			}
		}
	}
}

func TestRedact(t *testing.T) {
	for _, test := range []struct {
		name       string
		secrets    []string
		text, want string
	}{
		{"nothing known", nil, "text", "text"},
		{"blank secrets", []string{"", " \n"}, "a b \n", "a b \n"},
		{"short, alone", []string{"dns"}, "coredns dns dnssec (dns)", "coredns (secret) dnssec ((secret))"},
		{"short, in base64", []string{"abc"}, "key: YWJj", "key: (secret)"},
		{"overlapping", []string{"abcdefgh", "efghijkl"}, "-abcdefghijkl-", "-(secret)-"},
		{"one within another", []string{"tokenx", "tokenx-and-more"}, "tokenx-and-more tokenx", "(secret) (secret)"},
		{"lines", []string{"{\r\n  first line\r\n  second line\r\n}"}, "a: {}\n+    second line\n", "a: {}\n+    (secret)\n"},
		{"a word of the mask", []string{"secret"}, "my secret", "my (secret)"},
	} {
		assert.Equal(t, test.want, knowing(test.secrets...).Redact(test.text), test.name)
	}
}

func TestAForkKeepsItsOwnSecrets(t *testing.T) {
	parent := knowing("first-secret")
	fork := parent.Fork()
	fork.Add("forks-secret")
	parent.Add("later-secret")
	const text = "first-secret forks-secret later-secret"
	assert.Equal(t, "(secret) (secret) (secret)", fork.Redact(text))
	assert.Equal(t, "(secret) forks-secret (secret)", parent.Redact(text))
}

func BenchmarkRedact(b *testing.B) {
	r := NewResolver()
	for i := range 10_000 {
		r.Add(fmt.Sprintf("eyJhbGciOiJSUzI1NiJ9.%040d", i))
	}
	line := "eu-1: coredns: upgraded to revision 2, and every replica is ready and answers"
	b.SetBytes(int64(len(line)))
	for b.Loop() {
		r.Redact(line)
	}
}
