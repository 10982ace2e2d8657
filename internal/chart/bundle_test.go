package chart

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/openpgp"        //nolint:staticcheck // Helm signs with it
	"golang.org/x/crypto/openpgp/packet" //nolint:staticcheck // Helm signs with it
	"helm.sh/helm/v3/pkg/provenance"
)

// sign returns dns 1.0.0, signed with a new key, and that key's keyring.
func sign(t *testing.T) (signed bundle, keyring string) {
	entity, err := openpgp.NewEntity("charts", "", "charts@example.com", &packet.Config{RSABits: 1024})
	require.NoError(t, err)
	var public bytes.Buffer
	require.NoError(t, entity.Serialize(&public))

	signed.archive = sample("dns", "1.0.0").archive(t)
	path := filepath.Join(t.TempDir(), "dns-1.0.0.tgz")
	require.NoError(t, signed.write(path))
	signature, err := (&provenance.Signatory{Entity: entity}).ClearSign(path)
	require.NoError(t, err)
	signed.provenance = []byte(signature)
	return signed, tempFile(t, public.Bytes())
}

func TestVerify(t *testing.T) {
	signed, keyring := sign(t)
	_, strangers := sign(t)
	site, project := newSite(t, "1.0.0"), newProject(t)
	source := site.source("1.0.0")
	project.get(source)

	source.Verify, source.Keyring = true, keyring
	assert.Contains(t, project.refusal(source), "no provenance file", "an unverified archive in the cache doesn't pass")
	site.put("/dns-1.0.0.tgz.prov", signed.provenance)
	project.get(source)

	site.Close()
	project.get(source)
	source.Keyring = strangers
	assert.Contains(t, project.refusal(source), "the signature doesn't hold", "a cached archive is verified again")
}

func TestVerifyLocalArchive(t *testing.T) {
	signed, keyring := sign(t)
	project := newProject(t)
	source := Source{Chart: filepath.Join(t.TempDir(), "dns-1.0.0.tgz"), Local: true, Verify: true, Keyring: keyring}
	require.NoError(t, signed.write(source.Chart))
	project.get(source)

	require.NoError(t, writeFile(source.Chart, sample("dns", "1.0.0", "extra", "x").archive(t)))
	assert.Contains(t, project.refusal(source), "sha256 sum does not match")
}

func TestVendoredProvenance(t *testing.T) {
	signed, keyring := sign(t)
	registry, project := unstartedRegistry(t, false, map[string]bundle{"1.0.0": signed}), newProject(t)
	registry.Start()
	source := Source{Chart: registry.reference(), Version: "1.0.0"}
	project.vendor(source)

	registry.Close()
	project.forgetCache()
	source.Verify, source.Keyring = true, keyring
	assert.True(t, project.get(source).Locked)
}
