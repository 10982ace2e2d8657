package journeys

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"fleet/internal/fleettest"
	"fleet/internal/plan"
	"fleet/internal/sandbox"
)

const crashes = "image: {tag: " + sandbox.TagCrashLoop + "}"

// takeOffline points a cluster's context at a port on which nothing listens.
func takeOffline(p *fleettest.Project, name string) {
	gone := rest.CopyConfig(p.Clusters[name].Config)
	gone.Host = "https://127.0.0.1:1"
	p.Connect(map[string]*rest.Config{name: gone})
}

func revisions(p *fleettest.Project, names ...string) (numbers []int) {
	for _, name := range names {
		numbers = append(numbers, p.Clusters[name].Revision("coredns"))
	}
	return numbers
}

func TestABadEditReachesOneClusterWhateverTheRun(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "s", "a", "b")
		configure := func(settings, more string) {
			p.Configure(dnsOnly(settings) + `
environments: {staging: {}, prod: {after: staging}}
clusters: [{name: s, env: staging, context: s}, {name: a, env: prod, context: a}, {name: b, env: prod, context: b}]
` + more)
		}
		configure("", "rollout: {waves: [{name: canary, selector: canery=true}]}")
		assert.Contains(t, p.Text(1, "up", "--all").Stderr, "canery=true")
		configure("", "")
		p.JSON(0, "up", "--all")

		t.Log("prod waits for a staging that is offline, but not for one that the run leaves out")
		configure("podLabels: {round: one}", "")
		takeOffline(p, "s")
		for _, command := range []string{"preview", "up"} {
			assert.Contains(t, p.JSON(1, command, "--all").Requires("s unreachable, a skipped, b skipped").Cluster("a").Reason, "waiting for staging")
		}
		p.JSON(0, "up", "--env", "prod").Requires("a changed, b changed")
		p.Connect(nil)
		p.JSON(0, "up", "--env", "staging")

		t.Log("the first cluster vouches only for the edits that it had")
		configure("replicaCount: 3", "overrides: [{selector: env=prod, addons: {coredns: {"+crashes+"}}}]")
		p.JSON(1, "up", "--all").Requires("s changed, a failed, b skipped")
		assert.Equal(t, []int{3, 2, 2}, revisions(p, "s", "a", "b"))

		t.Log("a rejection holds in a run that doesn't select its cluster, in one that can't reach it, and beside another edit")
		p.JSON(1, "preview", "-c", "b").Requires("b blocked")
		assert.Contains(t, p.JSON(1, "up", "-c", "b").Requires("b blocked").Cluster("b").Reason, "image.tag failed on a")
		takeOffline(p, "a")
		p.JSON(1, "reconcile").Requires("s unchanged, a unreachable, b blocked")
		configure("replicaCount: 4", "overrides: [{selector: env=prod, addons: {coredns: {"+crashes+"}}}]")
		p.JSON(1, "reconcile").Requires("s changed, a unreachable, b blocked")
		assert.Equal(t, 2, p.Clusters["b"].Revision("coredns"))

		t.Log("without the bad edit the others go on")
		configure("replicaCount: 4", "")
		p.JSON(0, "up", "-c", "b").Requires("b changed")
		p.Connect(nil)

		t.Log("a post-renderer is an edit too")
		p.JSON(0, "up", "--all")
		p.WriteFile("post.sh", "#!/bin/sh\nsed -E 's#(coredns/coredns):[^\"]*#\\1:"+sandbox.TagCrashLoop+"#'\n")
		require.NoError(t, os.Chmod(p.Path("post.sh"), 0o700))
		configure("replicaCount: 2", "overrides: [{selector: env=prod, addons: {coredns: {helmOptions: {postrender: ./post.sh}}}}]")
		assert.Contains(t, p.JSON(1, "up", "--all").Requires("s changed, a failed, b skipped").Cluster("b").Reason, "halted")
		assert.Contains(t, p.JSON(1, "up", "-c", "b").Requires("b blocked").Cluster("b").Reason, "helmOptions.postrender failed on a")

		t.Log("what staging rejects, prod doesn't try")
		configure(noTrial+`replicaCount: 2, priorityClassName: "Not_${{ cluster.name }}"`, "")
		p.JSON(1, "up", "--env", "staging").Requires("s rolledBack")
		assert.Contains(t, p.JSON(1, "up", "--env", "prod").Requires("a blocked, b blocked").Cluster("a").Reason, "priorityClassName failed on s")

		t.Log("that lasts when staging is destroyed and leaves the file, until it is forgotten")
		p.JSON(0, "destroy", "-c", "s", "--yes", "--remove-dns")
		p.WriteFile("fleet.yaml", regexp.MustCompile(`(?m)^- context: s\n(  .*\n)+`).ReplaceAllString(p.ReadFile("fleet.yaml"), ""))
		p.JSON(1, "preview", "--env", "prod").Requires("a blocked, b blocked")
		p.JSON(0, "forget", "-c", "s", "--yes")
		p.JSON(0, "preview", "--env", "prod").Requires("a pending, b pending")
	})
}

func TestARestoredClusterIsStillFleets(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		for _, replicas := range []string{"2", "3"} {
			p.Configure(dnsOnly("replicaCount: " + replicas))
			p.JSON(0, "up")
		}
		secrets := a.Client.Typed().CoreV1().Secrets("kube-system")
		for _, restore := range []func(name string){
			func(name string) {
				a.Edit(fleettest.Ref("Secret", "kube-system", name), `{metadata: {managedFields: [{}]}}`)
			},
			func(name string) {
				stored, err := secrets.Get(t.Context(), name, metav1.GetOptions{})
				require.NoError(t, err)
				require.NoError(t, secrets.Delete(t.Context(), name, metav1.DeleteOptions{}))
				stored.ObjectMeta = metav1.ObjectMeta{Name: name, Labels: stored.Labels}
				_, err = secrets.Create(t.Context(), stored, metav1.CreateOptions{FieldManager: "velero-server"})
				require.NoError(t, err)
			},
		} {
			restore("sh.helm.release.v1.coredns.v1")
			restore("sh.helm.release.v1.coredns.v2")
			assert.Equal(t, plan.InSync, p.JSON(0, "up").Requires("a unchanged").Addon("a", "coredns").State)
			assert.NotContains(t, p.Text(0, "history", "a").Stdout, "not made by fleet")
		}
		p.JSON(0, "rollback", "-c", "a").Requires("a changed")
		assert.EqualValues(t, 2, a.Field(dnsPods, "spec", "replicas"))
	})
}

func TestIssuersArePartOfTheRevision(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a", "b")
		a, b := p.Clusters["a"], p.Clusters["b"]
		own, second := fleettest.Ref("ClusterIssuer", "", "own"), fleettest.Ref("ClusterIssuer", "", "second")
		token := fleettest.Ref("Secret", "cert-manager", "dns")
		configure := func(secret, settings string) {
			p.Env = []string{"TOKEN=" + secret}
			p.Configure("addons: {coredns: {enabled: false}, certManager: {issuerSecrets: {dns: {token: {$env: TOKEN}}}, " + settings + "}}")
		}
		configure("first-secret", "clusterIssuers: {own: {selfSigned: {}}}")
		p.JSON(0, "up")
		firstToken := a.Field(token, "data", "token")

		t.Log("one that stops being ready is rolled back, and reaches no second cluster")
		configure("first-secret", "clusterIssuers: {own: {ca: {secretName: typo}}}")
		assert.Contains(t, p.JSON(1, "up").Requires("a rolledBack, b skipped").Cluster("a").Reason, "ClusterIssuer own")
		for _, cluster := range []*fleettest.Cluster{a, b} {
			assert.Equal(t, map[string]any{"selfSigned": map[string]any{}}, cluster.Field(own, "spec"))
		}
		p.JSON(1, "up", "-c", "b").Requires("b blocked")
		assert.Equal(t, 1, a.Revision("certManager"))

		t.Log("a rollback undoes the last change, which here is the issuers' and not the release's")
		configure("first-secret", "podLabels: {x: one}, clusterIssuers: {own: {selfSigned: {}}}")
		upgrade := p.JSON(0, "up").Requires("a changed, b changed").Run
		configure("second-secret", "podLabels: {x: one}, clusterIssuers: {own: {selfSigned: {}}, second: {selfSigned: {}}}")
		rotation := p.JSON(0, "up").Requires("a changed, b changed").Run
		p.Env = nil // a rollback needs none of the secrets
		shown := p.Text(0, "rollback", "-c", "a", "--dry-run").Stdout
		assert.Regexp(t, "(?s)ClusterIssuer second.*Secret cert-manager/dns|Secret cert-manager/dns.*ClusterIssuer second", shown)
		assert.NotContains(t, shown, "Deployment")
		assert.NotContains(t, shown, firstToken)
		require.NotNil(t, a.Get(second), "a dry run writes nothing")
		p.JSON(0, "rollback", "-c", "a").Requires("a changed")
		assert.Nil(t, a.Get(second))
		assert.Equal(t, firstToken, a.Field(token, "data", "token"))
		assert.Equal(t, 2, a.Revision("certManager"))

		t.Log("--run undoes a run wherever it still stands, and --to goes further back")
		assert.Contains(t, p.JSON(1, "rollback", "--run", upgrade, "-c", "b").Requires("b blocked").Cluster("b").Reason, "--to")
		p.Text(3, "rollback", "--run", "no-such-run")
		p.JSON(0, "rollback", "--run", rotation).Requires("a unchanged, b changed")
		assert.Nil(t, b.Get(second))
		var labels []string
		for _, event := range p.JSON(0, "history", "b").Addon("b", "certManager").History {
			labels = append(labels, event.Label()+" "+string(event.Audit.Action))
		}
		assert.Equal(t, []string{"1 install", "1.1 configure", "2 upgrade", "2.1 configure", "2.2 rollback"}, labels)
		assert.Contains(t, p.Text(0, "rollback", "-c", "b", "--to", "1.1", "--dry-run").Stdout, "spec.template.metadata.labels.x")
		requireAgreement(t, p, p.JSON(0, "rollback", "-c", "b", "--to", "1.1").Requires("b changed"))
		assert.Nil(t, b.Field(controller, "spec", "template", "metadata", "labels", "x"))

		configure("first-secret", "clusterIssuers: {own: {selfSigned: {}}}")
		p.JSON(0, "unhold", "-c", "b")
		p.JSON(0, "up", "-c", "b").Requires("b unchanged")
	})
}

func TestARollbackWaitsForTheIssuersThatItRestores(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a := p.Clusters["a"]
		configure := func(settings string) {
			p.Configure("addons: {coredns: {enabled: false}, certManager: {" + settings + "}}")
		}
		a.Create("{apiVersion: v1, kind: Namespace, metadata: {name: cert-manager}}\n---\n{apiVersion: v1, kind: Secret, metadata: {name: root, namespace: cert-manager}}")
		configure("clusterIssuers: {own: {ca: {secretName: root}}}")
		p.JSON(0, "up")
		configure("clusterIssuers: {own: {selfSigned: {}}}")
		p.JSON(0, "up")
		a.Delete(fleettest.Ref("Secret", "cert-manager", "root"))

		assert.Contains(t, p.JSON(1, "rollback", "-c", "a").Requires("a failed").Cluster("a").Reason, "ClusterIssuer own is not ready")
		assert.Equal(t, "root", a.Field(fleettest.Ref("ClusterIssuer", "", "own"), "spec", "ca", "secretName"))

		t.Log("a later change is not to blame for it")
		p.JSON(0, "unhold", "-c", "a")
		configure("podLabels: {x: one}, clusterIssuers: {own: {ca: {secretName: root}}}")
		p.JSON(0, "up").Requires("a changed")
	})
}

func TestShardsTryAnEditOnOneClusterBetweenThem(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a", "b")
		backend := t.TempDir()
		shards := func(settings, tag string) (results []string) {
			p.Configure(dnsOnly("image: {tag: {$env: TAG}}") + settings)
			p.Env = []string{"PULUMI_CONFIG_PASSPHRASE=shared", "FLEET_STATE_BACKEND=file://" + backend, "TAG=" + tag}
			results = make([]string, 2)
			var group sync.WaitGroup
			for i := range results {
				machine := p.Copy(false)
				group.Go(func() {
					ended := machine.Run("up", "--shard", fmt.Sprintf("%d/2", i+1), "-o", "json")
					_, rest, _ := strings.Cut(ended.Stdout, `"result": "`)
					result, _, _ := strings.Cut(rest, `"`)
					results[i] = fmt.Sprint(result, " ", ended.Code)
				})
			}
			group.Wait()
			return results
		}
		const canary = "rollout: {waves: [{name: canary, selector: name=b}]}"
		require.Equal(t, []string{"changed 0", "changed 0"}, shards(canary, "1.13.0"))

		t.Log("a change to a secret's value alone keeps to the waves")
		assert.Equal(t, []string{"skipped 1", "failed 1"}, shards(canary, sandbox.TagCrashLoop))
		assert.Equal(t, []int{1, 1}, revisions(p, "a", "b"))

		t.Log("and with no waves, one shard tries it while the other waits")
		assert.ElementsMatch(t, []string{"skipped 1", "failed 1"}, shards("", sandbox.TagNoSuchImage))
	})
}

func TestOneFailedPullRejectsNothing(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		p.Configure(dnsOnly(""))
		p.JSON(0, "up")
		for i, trial := range []string{"", noTrial} {
			p.Configure(dnsOnly(fmt.Sprintf("%simage: {tag: %s-%d}", trial, sandbox.TagFlakyPull, i)))
			p.JSON(0, "up").Requires("a changed")
			assert.Equal(t, 2+i, p.Clusters["a"].Revision("coredns"))
		}
	})
}

func TestCopiesOfSecretsStayInTheirNamespace(t *testing.T) {
	fleettest.OnBothCharts(t, func(t *testing.T, charts fleettest.Charts) {
		p := fleettest.New(t, charts, "a")
		a, token := p.Clusters["a"], fleettest.Ref("Secret", "issuers", "dns")
		a.Create("{apiVersion: v1, kind: Namespace, metadata: {name: issuers}}")
		p.Configure("addons: {coredns: {enabled: false}, certManager: {clusterResourceNamespace: issuers, issuerSecrets: {dns: {token: {$env: TOKEN}}}}}")
		copies := func() (holding []string, all int) {
			list, err := a.Client.Typed().CoreV1().Secrets("").List(t.Context(), metav1.ListOptions{})
			require.NoError(t, err)
			for _, secret := range list.Items {
				if strings.HasPrefix(secret.Name, "fleet.undo.") {
					all++
					if text := fmt.Sprintf("%s", secret.Data); strings.Contains(text, "first-secret") || strings.Contains(text, "Zmlyc3Qtc2VjcmV0") {
						holding = append(holding, secret.Namespace)
					}
				}
			}
			return holding, all
		}
		for _, value := range []string{"first-secret", "second-secret"} {
			p.Env = []string{"TOKEN=" + value}
			p.JSON(0, "up").Requires("a changed")
		}
		holding, _ := copies()
		assert.Equal(t, []string{"issuers"}, holding)
		p.JSON(0, "rollback", "-c", "a")
		assert.Equal(t, "Zmlyc3Qtc2VjcmV0", a.Field(token, "data", "token"))

		t.Log("destroy leaves no copy, and somebody else's Secret under the old name is then not fleet's")
		p.JSON(0, "unhold", "-c", "a")
		p.JSON(0, "destroy", "-c", "a", "--yes")
		_, all := copies()
		assert.Zero(t, all)
		a.Delete(token)
		a.Create("{apiVersion: v1, kind: Secret, metadata: {name: dns, namespace: issuers}, stringData: {token: theirs}}")
		p.Env = []string{"TOKEN=third-secret"}
		assert.Equal(t, plan.Unmanaged, p.JSON(1, "up").Requires("a blocked").Addon("a", "certManager").State)

		t.Log("nor does forget leave one")
		p.JSON(0, "adopt", "-c", "a", "--yes").Requires("a changed")
		p.JSON(0, "forget", "-c", "a", "--yes")
		_, all = copies()
		assert.Zero(t, all)
	})
}
