package export_test

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/repo"

	"fleet/examples/program"
	"fleet/internal/fleettest"
	"fleet/stacks"
	"fleet/stacks/coredns"
	"fleet/stacks/helmopts"
)

func goStack(p *fleettest.Project, config map[string]string, run pulumi.RunFunc) stack {
	p.WriteFile("program/Pulumi.yaml", "name: "+project+"\nruntime: go\n")
	return openStack(p, p.Path("program"), config, run)
}

// dnsStack installs whatever args holds at the time of each up.
func dnsStack(p *fleettest.Project, args *stacks.CoreDNSArgs) stack {
	return goStack(p, nil, func(ctx *pulumi.Context) error {
		cluster, err := kubernetes.NewProvider(ctx, "cluster", &kubernetes.ProviderArgs{Context: pulumi.String(name), Kubeconfig: pulumi.String("")})
		if err != nil {
			return err
		}
		component, err := stacks.NewCoreDNS(ctx, "dns", args, pulumi.Provider(cluster))
		if err == nil {
			ctx.Export("coredns", component.Status)
		}
		return err
	})
}

func TestTheExampleProgram(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, name)
		s := goStack(p, map[string]string{
			"context": name, "dnsIP": "10.96.0.10", "corednsChart": p.Path("charts/coredns"), "certManagerChart": p.Path("charts/cert-manager"),
		}, program.Run)
		_, err := s.Preview(t.Context())
		require.NoError(t, err, "a preview, in which the Output is unknown")
		s.up()
		s.requireOutputs(1, "coredns", "certManager")

		cluster := p.Clusters[name]
		priority := cluster.Field(dns, "spec", "template", "spec", "priorityClassName")
		assert.Regexp(t, `^addons-\w+$`, priority)
		assert.Equal(t, priority, cluster.Field(fleettest.Ref("Deployment", "cert-manager", "cert-manager"), "spec", "template", "spec", "priorityClassName"))
		assert.EqualValues(t, 2, cluster.Field(dns, "spec", "replicas"))
		assert.NotNil(t, cluster.Get(fleettest.Ref("CustomResourceDefinition", "", "certificates.cert-manager.io")))
	})
}

// privateRepository serves the project's CoreDNS chart to those who know the password.
func privateRepository(p *fleettest.Project, password string) (url, version string) {
	t, dir := p.T, p.T.TempDir()
	chart, err := loader.Load(p.Path("charts/coredns"))
	require.NoError(t, err)
	_, err = chartutil.Save(chart, dir)
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	index, err := repo.IndexDirectory(dir, server.URL)
	require.NoError(t, err)
	require.NoError(t, index.WriteFile(filepath.Join(dir, "index.yaml"), 0o600))
	return server.URL, chart.Metadata.Version
}

func TestAComponentKeepsSecretsAndUpgradesInPlace(t *testing.T) {
	const password, value = "repository-password", "a-value-to-hide"
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, name)
		cluster := p.Clusters[name]
		url, version := privateRepository(p, password)
		args := &stacks.CoreDNSArgs{
			Settings: coredns.Settings{HelmOptions: helmopts.Options{
				Version: version, SkipAwait: new(true), RepositoryOpts: helmopts.RepositoryOpts{Repo: url, Username: "reader", Password: password},
			}},
			Values: pulumi.Map{"podAnnotations": pulumi.StringMap{"note": pulumi.String(value).ToStringOutput()}},
		}
		s := dnsStack(p, args)
		note := func() any { return cluster.Field(dns, "spec", "template", "metadata", "annotations", "note") }

		assertHidden(t, s.up()+p.ReadFile(checkpointFile), password, value)
		assert.Equal(t, value, note())
		uid := cluster.Field(dns, "metadata", "uid")
		s.up()
		s.requireOutputs(1, "coredns")

		args.Values = nil
		assertHidden(t, s.up()+p.ReadFile(checkpointFile), password, value)
		s.requireOutputs(2, "coredns")
		assert.Nil(t, note())
		assert.Equal(t, uid, cluster.Field(dns, "metadata", "uid"))
	})
}

func TestAComponentRefusesANull(t *testing.T) {
	t.Parallel()
	p := fleettest.New(t, fleettest.StandIns, name)
	options := helmopts.Options{Chart: p.Path("charts/coredns"), Values: map[string]any{"resources": map[string]any{"limits": nil}}}
	s := dnsStack(p, &stacks.CoreDNSArgs{
		Settings: coredns.Settings{HelmOptions: options},
		Values:   pulumi.Map{"resources": pulumi.Map{"requests": nil}},
	})
	_, err := s.Up(t.Context())
	require.ErrorContains(t, err, "resources.limits is null")
	require.ErrorContains(t, err, "resources.requests is null")
	assert.Nil(t, p.Clusters[name].Release("coredns"))
}
