package journeys

import (
	"encoding/base64"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/charttest"
	"fleet/internal/fleettest"
	"fleet/internal/plan"
)

func TestIssuers(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		issuer, secret := fleettest.Ref("ClusterIssuer", "", "acme"), fleettest.Ref("Secret", "cert-manager", "dns-token")
		configure := func(issuers string) {
			p.Configure("addons: {coredns: {enabled: false}, certManager: {helmOptions: {skipAwait: true}, " +
				"issuerSecrets: {dns-token: {token: {$env: TOKEN}}}, clusterIssuers: {" + issuers + "}}}")
		}
		const acme = "acme: {acme: {server: https://acme.example.com, privateKeySecretRef: {name: acme}"
		token := func() string {
			text, err := base64.StdEncoding.DecodeString(a.Field(secret, "data", "token").(string))
			require.NoError(t, err)
			return string(text)
		}

		p.Env = []string{"TOKEN=first-secret"}
		configure(acme + ", emial: a@example.com}}")
		assert.Contains(t, p.Text(1, "validate").Stdout, "emial")

		t.Log("they work on a first install, as resources of the stack")
		configure(acme + ", email: a@example.com}}, self: {selfSigned: {}}")
		requireAgreement(t, p, p.JSON(0, "up").Requires("a changed"))
		assert.Equal(t, "first-secret", token())
		state := p.ReadFile(".fleet/state/.pulumi/stacks/test/a.json")
		assert.Contains(t, state, "kubernetes:cert-manager.io/v1:ClusterIssuer::acme")
		assert.NotContains(t, state, "first-secret")
		assert.NotContains(t, state, base64.StdEncoding.EncodeToString([]byte("first-secret")))
		p.JSON(0, "up").Requires("a unchanged")

		t.Log("drift is repaired")
		a.Edit(issuer, `{spec: {acme: {email: b@example.com, preferredChain: mine}}}`)
		a.Delete(secret)
		assert.ElementsMatch(t, []string{"ClusterIssuer/acme spec.acme.email", "ClusterIssuer/acme spec.acme.preferredChain", "Secret/dns-token gone"},
			drifted(p.JSON(0, "up").Requires("a changed").Cluster("a")))
		assert.Equal(t, "a@example.com", a.Field(issuer, "spec", "acme", "email"))
		assert.Nil(t, a.Field(issuer, "spec", "acme", "preferredChain"))

		t.Log("a change makes no Helm revision, and absence deletes nothing")
		p.Env = []string{"TOKEN=second-secret"}
		configure(acme + "}}")
		result := p.JSON(0, "up").Requires("a changed")
		assert.NotContains(t, result.Stdout, "-secret")
		assert.Len(t, result.Addon("a", "certManager").Changes, 2)
		require.Len(t, result.LeftBehind, 1)
		assert.Equal(t, "ClusterIssuer self", result.LeftBehind[0].Object)
		assert.Equal(t, "second-secret", token())
		assert.Nil(t, a.Field(issuer, "spec", "acme", "email"))
		assert.NotNil(t, a.Get(fleettest.Ref("ClusterIssuer", "", "self")))
		assert.Equal(t, 1, a.Revision("certManager"))

		t.Log("lost state is rebuilt with them")
		fresh := p.Copy(false)
		assert.Equal(t, plan.Unrecorded, fresh.JSON(0, "up").Requires("a changed").Addon("a", "certManager").State)
		requireAgreement(t, fresh, fresh.JSON(0, "up").Requires("a unchanged"))

		t.Log("somebody else's issuer is not overwritten until it is adopted")
		a.Create(`{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: theirs}, spec: {ca: {secretName: missing}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: soon, namespace: default},
 spec: {secretName: soon, dnsNames: [a.example.com], duration: 48h, issuerRef: {kind: ClusterIssuer, name: self}}}`)
		require.Eventually(t, func() bool {
			return a.Field(fleettest.Ref("Certificate", "default", "soon"), "status", "notAfter") != nil
		}, time.Minute, 50*time.Millisecond)
		health := p.JSON(0, "status").Addon("a", "certManager").Health
		assert.Equal(t, []int{3, 3}, []int{health.Ready, health.Replicas})
		assert.Len(t, health.Problems, 2, "an issuer that isn't ready and a Certificate that expires soon: %q", health.Problems)
		configure(acme + "}}, theirs: {selfSigned: {}}")
		p.JSON(1, "up").Requires("a blocked")
		p.JSON(0, "adopt", "-c", "a", "--yes").Requires("a changed")
		assert.Equal(t, map[string]any{"selfSigned": map[string]any{}}, a.Field(fleettest.Ref("ClusterIssuer", "", "theirs"), "spec"))

		p.JSON(0, "destroy", "-c", "a", "--yes").Requires("a changed")
		assert.NotNil(t, a.Get(issuer))
		assert.NotNil(t, a.Get(fleettest.Ref("Certificate", "default", "soon")))
	})
}

func TestCertManagerMovesOneMinorAtATime(t *testing.T) {
	t.Parallel()
	p := fleettest.New(t, fleettest.Official, "a")
	pin := func(version string) {
		p.Configure("addons: {coredns: {enabled: false}, certManager: {helmOptions: {chart: " + charttest.Official(t, "cert-manager", version) + "}}}")
	}
	pin("v1.19.6")
	p.JSON(0, "up")
	pin("v1.21.1")
	assert.Regexp(t, `v1\.20`, p.Text(1, "up").Stdout, "the next version to pin")

	pin("v1.20.3")
	text := p.Text(0, "preview").Stdout
	t.Log(text)
	assert.Less(t, len(text), 8000, "the CRDs are summarised")
	assert.Greater(t, len(p.Text(0, "preview", "--full").Stdout), len(text))
	requireAgreement(t, p, p.JSON(0, "up").Requires("a changed"))
	p.JSON(0, "up").Requires("a unchanged")
}
