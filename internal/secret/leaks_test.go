package secret

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"

	"fleet/internal/secret/secrettest"
)

// reformat lists what other programs make of a text.
func reformat(text string) map[string]string {
	asJSON, _ := json.Marshal(text)
	asYAML, _ := yaml.Marshal(map[string]string{"value": text})
	letters := []rune(text)
	return map[string]string{
		"as it is": text, "upper case": strings.ToUpper(text), "folded": strings.Join(strings.Fields(text), "\n    "),
		"without spaces": strings.Join(strings.Fields(text), ""), "truncated": string(letters[:max(4, len(letters)*2/3)]) + "...",
		"JSON": string(asJSON), "YAML": string(asYAML), "quoted twice": strconv.Quote(string(asJSON)), "ASCII": strconv.QuoteToASCII(text),
		"URL": url.QueryEscape(text), "hex": fmt.Sprintf("%x", text), "base64": base64.StdEncoding.EncodeToString([]byte(text)),
		"inside base64": base64.URLEncoding.EncodeToString([]byte("user:" + text)),
	}
}

func entrusted(secrets ...string) *Resolver {
	r := NewResolver()
	r.Add(secrets...)
	r.Entrust("coredns", secrets...)
	return r.Fork()
}

func TestNoPieceOfASecretStaysInAMessage(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := secrettest.New(random, 1+random.IntN(14), secrettest.Awkward...)
		r := entrusted(s.Text)
		for _, part := range []string{s.Text, s.Words[random.IntN(len(s.Words))]} {
			for how, text := range reformat(part) {
				text = "invalid value " + text + " is not allowed"
				require.Empty(t, s.FoundIn(r.Redact(text)), "seed %d, %s: %q gives %q", seed, how, text, r.Redact(text))
				require.Empty(t, s.FoundIn(r.Quote("coredns", text, "look")), "seed %d, %s: %q", seed, how, text)
				require.Regexp(t, `(?s)^invalid value .* is not allowed$`, r.Redact(text), "seed %d, %s", seed, how)
			}
		}
	}
}

func TestAQuoteHoldsNothingOfASecretThatNobodyKnows(t *testing.T) {
	r := entrusted()
	for seed := range uint64(50) {
		s := secrettest.New(rand.New(rand.NewPCG(seed, 1)), 3, secrettest.Awkward...)
		backwards := []rune(s.Text)
		slices.Reverse(backwards)
		for _, text := range []string{
			s.Text, string(backwards), fmt.Sprintf("%x", sha256.Sum256([]byte(s.Text))), base32.StdEncoding.EncodeToString([]byte(s.Text)),
			fmt.Sprintf("%d", []byte(s.Text)), fmt.Sprintf("% x", s.Text), strings.Join(strings.Split(s.Text, ""), " "),
		} {
			kept, hint, _ := strings.Cut(r.Quote("coredns", "unknown property "+text+" found", "run `kubectl`"), " found")
			require.Regexp(t, `^unknown property (\(secret\)|[^\pL\pN])+$`, kept, "seed %d: %q", seed, text)
			require.Contains(t, hint, "run `kubectl`")
		}
	}
}

func TestWhatIsPublicStays(t *testing.T) {
	r := entrusted("go to ox 10.0.0.1 error $%^")
	r.Vouch("priorityClassName")
	for _, text := range []string{"rolled back to revision 1", "not healthy: pod coredns-5d78c9869d-abcde", "(secret:env:GO) and (secret)"} {
		assert.Equal(t, text, r.Redact(text))
	}
	assert.Equal(t, `no plugin "(secret)", zone (secret), at (secret) or (secret)`, r.Redact(`no plugin "error", zone ox, at 10.0.0.1 or $%^`))

	const clean = "spec.priorityClassName: Invalid value"
	assert.Equal(t, clean, r.Quote("coredns", clean, "look"))
	assert.Contains(t, r.Quote("coredns", "unknown property error", "look"), "unknown property (secret) (")
	r.Vouch("9.46.2")
	assert.Contains(t, r.Quote("coredns", "chart 9.46.2: exit status 3: zzz", "look"), "chart 9.46.2: exit status 3: (secret) (")
	assert.Equal(t, "any words at all", r.Quote("certManager", "any words at all", "look"), "that add-on has no secret")
}

func TestACredentialHidesNoOrdinaryWord(t *testing.T) {
	r := knowing("https://127.0.0.1:6443", "-----BEGIN CERTIFICATE-----\nMIIBkTCB+wIJAKHHIG\n-----END CERTIFICATE-----", "tok-3f9a8b7c6d5e4f3a2b1c")
	const text = "waiting for Issuer and Certificate, 0 of 1 ready, on port 6443"
	assert.Equal(t, text, r.Redact(text))
	assert.Equal(t, "bad token (secret)...", r.Redact("bad token TOK-3F9A8B7C6D5..."))
}

func TestAWebhooksRefusalIsQuoted(t *testing.T) {
	refusal := apierrors.NewBadRequest(`admission webhook "policy" denied the request: 9f86d081`)
	err := fmt.Errorf("repairing kube-dns-autoscaler: %w", refusal)
	assert.Equal(t, err.Error(), NewResolver().Explain(err))
	r := entrusted("hunter22")
	assert.Contains(t, r.Explain(err), `repairing kube-dns-autoscaler: admission webhook "policy" denied the request: (secret) (`)
	assert.NotContains(t, r.Explain(errors.Join(apierrors.NewTooManyRequestsError("later"), err)), "9f86d081", "behind another of the server's errors")
	assert.ErrorIs(t, r.QuoteError("coredns", errors.Join(err), "look"), refusal)
}

func TestAFailedCommandKeepsTheSecretThatItNeverGave(t *testing.T) {
	t.Setenv("TOKEN", "zq81-kwv")
	_, err := NewResolver().Resolve(t.Context(), From(shell(t.TempDir(), `echo "permission denied for $TOKEN" >&2; exit 1`)))
	require.ErrorContains(t, err, "permission denied for (secret) (")
	assert.NotRegexp(t, "zq81|kwv", err.Error())
}
