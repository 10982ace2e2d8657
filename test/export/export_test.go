package export_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
)

const settings = `
name: ` + project + `
addons:
  coredns:
    resources: {limits: {cpu: null}}
    tolerations: []
    podAnnotations:
      text: "${cluster.id} costs $$5, or $"
      "on": "2020-01-01"
      lines: "\n  indented\nlast "
      pin: {$env: PIN}
  certManager:
    issuerSecrets:
      dns.example: {token: {$file: token.txt}, written: written-in-the-file}
    clusterIssuers:
      own: {selfSigned: {}}
`

const secretIssuer = `      hidden: {acme: {server: "https://acme.invalid", email: {$env: EMAIL}, privateKeySecretRef: {name: account}}}
`

// secrets are by the start of their setting's name. One looks like a number and one is JSON: both must stay text.
var secrets = map[string]string{
	"env-PIN": "8675309142", "env-EMAIL": "hush-hush", "file-token": `{"key": "of-${dns}"}`, "data-dns": "written-in-the-file",
}

var (
	dns    = fleettest.Ref("Deployment", "kube-system", "coredns")
	token  = fleettest.Ref("Secret", "cert-manager", "dns.example")
	own    = fleettest.Ref("ClusterIssuer", "", "own")
	hidden = fleettest.Ref("ClusterIssuer", "", "hidden")
)

// providerSchema serves the schema that the provider's own plugin would.
type providerSchema struct {
	schema.ReferenceLoader
	reference schema.PackageReference
}

func (p providerSchema) LoadPackageReferenceV2(context.Context, *schema.PackageDescriptor) (schema.PackageReference, error) {
	return p.reference, nil
}

func packageLoader(t testing.TB) pulumiyaml.PackageLoader {
	list := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/pulumi/pulumi-kubernetes/provider/v4")
	list.Dir = fleettest.Root()
	dir, err := list.Output()
	require.NoError(t, err)
	text, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "cmd", "pulumi-resource-kubernetes", "schema.json"))
	require.NoError(t, err)
	var spec schema.PartialPackageSpec
	require.NoError(t, json.Unmarshal(text, &spec))
	loader := &providerSchema{}
	loader.reference, err = schema.ImportPartialSpec(spec, nil, loader)
	require.NoError(t, err)
	return pulumiyaml.NewPackageLoaderFromSchemaLoader(loader)
}

// exported runs fleet export, and opens the result with pulumi-yaml's loader, type checker and interpreter.
func exported(p *fleettest.Project) stack {
	t := p.T
	var programs []struct {
		Dir    string
		Config []struct{ Name string }
	}
	require.NoError(t, json.Unmarshal([]byte(p.Text(0, "export", "-o", "json").Stdout), &programs))
	require.Len(t, programs, 1)
	given, known := map[string]string{}, resource.PropertyMap{}
	for _, setting := range programs[0].Config {
		given[setting.Name] = strings.Replace(p.ReadFile("kubeconfig"), `current-context: ""`, "current-context: "+name, 1)
		for prefix, value := range secrets {
			if strings.HasPrefix(setting.Name, prefix) {
				given[setting.Name] = value
			}
		}
		// The language host passes the config a second time, and guesses its types.
		var guess any = given[setting.Name]
		_ = json.Unmarshal([]byte(given[setting.Name]), &guess)
		known[resource.PropertyKey(project+":"+setting.Name)] = resource.MakeSecret(resource.NewPropertyValue(guess))
	}

	dir, loader := p.Path(programs[0].Dir), packageLoader(t)
	return openStack(p, dir, given, func(ctx *pulumi.Context) error {
		template, diagnostics, err := pulumiyaml.LoadDir(dir)
		if err != nil {
			return err
		}
		if len(diagnostics) > 0 {
			return diagnostics
		}
		return pulumiyaml.RunTemplate(ctx, template, known, loader)
	})
}

func (s stack) assertAsTheFileSays() {
	t, cluster := s.T, s.Clusters[name]
	assert.Subset(t, cluster.Field(dns, "spec", "template", "metadata", "annotations"), map[string]any{
		"text": "${cluster.id} costs $$5, or $", "on": "2020-01-01", "lines": "\n  indented\nlast ", "pin": secrets["env-PIN"],
	})
	container := cluster.Field(dns, "spec", "template", "spec", "containers").([]any)[0].(map[string]any)
	assert.NotContains(t, container["resources"].(map[string]any)["limits"], "cpu")
	assert.Equal(t, map[string]any{
		"token":   base64.StdEncoding.EncodeToString([]byte(secrets["file-token"])),
		"written": base64.StdEncoding.EncodeToString([]byte(secrets["data-dns"])),
	}, cluster.Field(token, "data"))
	assert.Equal(t, map[string]any{"selfSigned": map[string]any{}}, cluster.Field(own, "spec"))
	for _, secret := range secrets {
		assertHidden(t, s.ReadFile(checkpointFile), secret)
		assertHidden(t, s.ReadFile("export/"+name+"/Pulumi.yaml"), secret)
	}
}

func TestAnExportTakesOverFleetsStack(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, name)
		cluster := p.Clusters[name]
		p.Configure(settings + secretIssuer)
		p.WriteFile("token.txt", secrets["file-token"])
		p.Env = []string{"PIN=" + secrets["env-PIN"], "EMAIL=" + secrets["env-EMAIL"]}
		p.Text(0, "up")
		p.Env = nil

		identities := func() (ids []any) {
			for _, entry := range resources(p) {
				if entry.Type == "pulumi:providers:pulumi" {
					continue // the engine's own, which it adds when it needs it
				}
				ids = append(ids, []any{entry.URN.Name(), entry.ID, entry.Protect, entry.Inputs["clusterIdentifier"], entry.Inputs["version"]})
			}
			return append(ids, cluster.Field(dns, "metadata", "generation"), cluster.Field(token, "metadata", "uid"),
				cluster.Field(own, "metadata", "uid"), cluster.Field(hidden, "metadata", "uid"))
		}
		before := identities()

		s := exported(p)
		preview, err := s.Preview(t.Context())
		require.NoError(t, err)
		assert.NotRegexp(t, `\d+ to (create|delete|replace)`, preview.StdOut)
		printed := s.up()
		assert.NotRegexp(t, `\d+ (created|deleted|replaced)`, printed)
		assert.ElementsMatch(t, before, identities(), "the same resources, and no pod restarts")
		s.requireOutputs(2, "coredns", "certManager")
		s.assertAsTheFileSays()
		assert.Equal(t, secrets["env-EMAIL"], cluster.Field(hidden, "spec", "acme", "email"))
	})
}

func TestAnExportInstallsFromNothing(t *testing.T) {
	t.Parallel()
	p := fleettest.New(t, fleettest.StandIns, name)
	p.Configure(settings + `
clusters:
  - name: ` + name + `
    authentication: {serviceAccount: {masterUrl: "https://127.0.0.1:1", token: {$env: UNSET}}}
`)
	s := exported(p)
	_, err := s.Preview(t.Context())
	require.NoError(t, err)
	s.up()
	s.requireOutputs(1, "coredns", "certManager")
	s.assertAsTheFileSays()
	assert.EqualValues(t, 1, p.Clusters[name].Field(fleettest.Ref("Deployment", "cert-manager", "cert-manager-webhook"), "status", "readyReplicas"))

	assert.NotRegexp(t, `\d+ (created|updated|deleted|replaced)`, s.up())
	for _, entry := range resources(p) {
		switch {
		case entry.URN.Name() == "certManager" && entry.Custom:
			assert.Contains(t, entry.Dependencies, resource.URN("urn:pulumi:"+name+"::"+project+"::kubernetes:helm.sh/v3:Release::coredns"))
		case entry.URN.Name() == "own", entry.URN.Name() == "dns.example":
			assert.True(t, entry.RetainOnDelete, entry.URN)
		}
	}
}
