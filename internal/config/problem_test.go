package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryMistakeIsListedOnceAndInOrder(t *testing.T) {
	problems := refusal(t, files{"fleet.yaml": header + `addons:
  coredns:
    replicas: 3
    priorityClassName: ${{ vars.class }}
  cert-manager: {}
clusters:
  - {name: a, contxt: a}
  - {name: b, context: b, paused: maybe}
  - {name: c, context: c, vars: {class: high}}
`})
	assert.Equal(t, `fleet.yaml:5:5: unknown key "replicas" in coredns; did you mean "replicaCount"?
fleet.yaml:6:24: ${{ vars.class }} is not defined: set class under vars (cluster a and 1 more)
fleet.yaml:7:3: unknown add-on "cert-manager"; did you mean "certManager"?
fleet.yaml:9:15: unknown key "contxt" in clusters; did you mean "context"?
fleet.yaml:10:35: paused: want true or false, found text`, problems.Error())
}

// Each file has one mistake, and must get one message.
func TestOneMistakeOneMessage(t *testing.T) {
	top := func(text string) string { return header + oneCluster + text }
	dns := func(text string) string { return top("addons: {coredns: {" + text + "}}") }
	helm := func(text string) string { return dns("helmOptions: {" + text + "}") }
	cluster := func(text string) string { return header + "clusters: [{name: a, " + text + "}]\n" }
	login := func(text string) string { return cluster("authentication: {" + text + "}") }
	waves := func(text string) string { return top("rollout: {waves: [" + text + "]}") }
	window := func(text string) string { return cluster("context: a, windows: {" + text + "}") }
	const server = "masterUrl: 'https://a.example.com'"

	for _, test := range [][2]string{
		{"", "the file is empty"},
		{"- a", "want keys and values"},
		{"defaultNamespace: x\nhelm: {chart: y}", "Rancher Fleet"},
		{"apiVersion: fleet.cattle.io/v1alpha1\nkind: GitRepo", "Rancher Fleet"},
		{"apiVersion: fleet/v2\nother: 1", `reads fleet/v1, not "fleet/v2"`},
		{"name: acme\n" + oneCluster, "apiVersion is required"},
		{"apiVersion: fleet/v1\nname: ../up", "can't name the fleet"},
		{top("name: again"), `4:1: duplicate key "name"; it is first set on line 2`},
		{top("---\nname: again"), "4:1: a second YAML document"},
		{top("vars:\n\ta: 1"), "indent with spaces"},
		{top("vars: {a: ${{ vars.b }}}"), "put text that has a ${{ }} in quotes"},
		{"apiVersion:\u00a0fleet/v1\nname: acme", "non-breaking space"},
		{"```yaml\n" + header + "```", "Markdown fence"},
		{top("vars:\n  password: !abc"), "reads a leading ! as a tag"},
		{top("vars: {a: \xe9}"), "save the file as UTF-8"},
		{top("vars: &a {b: *a}"), "holds an alias of itself"},
		{top("vars: {<<: 1}"), "<< merges a map"},
		{top("unreachable: warning"), `did you mean "warn"?`},
		{top("overrides:\n- selector: !canary\n"), "reads a leading ! as a tag"},
		{top("overrides: [{selector: 'a in b'}]"), "write one such as"},
		{top("overrides: [{vars: {}}]"), "selector is required"},
		{top("include: none/*.yaml"), "no file matches none/*.yaml"},
		{top("addons: {coredns: false}"), "such as {enabled: false}"},
		{top("addons: [coredns]"), "addons: want a map, found a list"},
		{header + "clusters:\n-\n", "this item is empty"},
		{header + "clusters: [a]", "want a map, found text"},
		{header + "clusters: [{name: -f, context: a}]", "can't name a cluster"},
		{header + "clusters: [{name: {$env: A}, context: a}]", "needs this text in order to plan"},
		{header + "clusters: [{name: '${{ vars.a }}', context: a}]", "${{ }} can't be used here"},
		{header + "clusters: [{name: eu, context: a}, {name: EU, context: b}]", `duplicate cluster name "EU"`},
		{header + "clusters: [{name: a, context: x, kubeconfig: k}, {name: b, context: x, kubeconfig: ./k}]", "two entries for one cluster"},
		{header + "clusters:\n- {name: a, authentication: {serviceAccount: {" + server + ", token: t}}}\n" +
			"- {name: b, authentication: {usernamePassword: {masterUrl: 'https://A.example.com:443/', username: u, password: p}}}", "the same masterUrl"},

		{cluster("env: prod"), "needs a context or an authentication"},
		{cluster("context: '${{ vars.c }}', vars: {c: ''}"), "never falls back"},
		{cluster("context: a, authentication: {delegateSelectors: [x]}"), "not both"},
		{cluster("context: a, labels: {team: a b}"), "no selector could match"},
		{cluster("context: a, env: prd") + "environments: {prod: }", `did you mean "prod"?`},
		{cluster("context: a") + "environments: {prod: }", "needs an env"},
		{cluster("context: a, env: dev, usageScopes: [{environment: prod}]"), `none covers the environment "dev"`},
		{cluster("context: a, usageScopes: [{application: coredns}]"), "exactly one of environment and"},
		{login(""), "give one of serviceAccount"},
		{login("delegateSelectors: [x], serviceAccount: {" + server + ", token: t}"), "exactly one method"},
		{login("serviceAccount: {" + server + "}"), "token is required"},
		{login("serviceAccount: {" + server + ", token: {$evn: T}}"), `did you mean "$env"?`},
		{login("serviceAccount: {" + server + ", token: {$env: $T}}"), "bare name"},
		{login("serviceAccount: {" + server + ", token: {$exec: vault read}}"), "$exec: want a list"},
		{login("serviceAccount: {" + server + ", token: {$exec: []}}"), "$exec is empty"},
		{login("serviceAccount: {masterUrl: 'http://a.example.com', token: t}"), "in the clear"},
		{login("oidc: {" + server + ", identityProviderUrl: 'https://id', clientId: c, username: u}"), "a username and a password"},

		{header + "environments: {a: {after: b}, b: {after: [a]}}", "wait for each other: a → b → a"},
		{header + "environments: {prod: {after: stage}, staging: }", `did you mean "staging"?`},
		{top("rollout: {maxFailures: -1}"), "can't be negative"},
		{waves("{name: a, size: 0}"), "a count of at least 1"},
		{waves("{name: a, size: 101%}"), "a count of at least 1"},
		{waves("{name: a, soak: 5}"), "with its unit"},
		{waves("{name: a, size: 1}, {name: a}"), "duplicate wave name"},
		{waves("{name: a}, {name: b}"), "would take every cluster"},
		{window("days: [Funday]"), "not a day"},
		{window("hours: 9am-5pm"), "24-hour clock"},
		{window("timeZone: Local"), "unknown time zone"},

		{dns("replicaCount: 'three'"), "want a whole number, found text in quotes"},
		{dns("replicaCount: 1.5"), "want a whole number"},
		{dns("replicaCount: 99999999999"), "fits in int32"},
		{dns("replicaCount: {$env: N}"), "a secret reference stands for text"},
		{dns("replicaCount: {$append: 1}"), "$append takes a list"},
		{dns("tolerations: {$append: [], key: a}"), "$append stands alone"},
		{dns("tolerations: [{efect: a}]"), `did you mean "effect"?`},
		{dns("resources: {limits: {cpu: lots}}"), "cpu: quantities must match"},
		{dns("hpa: {metrics: {typ: Resource}}"), `did you mean "type"?`},
		{dns("probe: {issue: true}"), "for certManager only"},
		{dns("drift: {ignore: [{}]}"), "would hide all drift"},
		{dns("priorityClassName: '${{ env.HOME }}'"), "not something that fleet fills in"},
		{dns("priorityClassName: '${{ vars.a'"), "no closing"},
		{dns("priorityClassName: '${{ cluster.env }}'"), "the cluster has no env"},
		{dns("priorityClassName: '${{ vars.acount }}'") + "\nvars: {account: 1}", "did you mean vars.account?"},
		{dns("priorityClassName: '${{ vars.a }}'") + "\nvars: {a: 'x${{ vars.b }}', b: '${{ vars.a }}'}", "vars.a → vars.b → vars.a"},
		{dns("enabled: '${{ vars.on }}'"), "vars.on }} is not defined"},
		{helm("name: Not_A_Name"), "not a release name"},
		{helm("namespace: -n"), "not a namespace's name"},
		{helm("name: {$env: N}"), "needs this text in order to plan"},
		{helm("name: cert-manager, namespace: cert-manager"), "would both be the release"},
		{helm("version: latest"), "want a version"},
		{helm("reuseValues: true"), "earlier revisions"},
		{helm("chart: coredns/coredns"), "helm repo add"},
		{helm("repositoryOpts: {repo: 'http://example.com', password: p}"), "in the clear"},
		{helm("repositoryOpts: {repo: 'https://me:p@example.com'}"), "a login in the address"},
		{helm("valueYamlFiles: [missing.yaml]"), "can't read missing.yaml"},
		{helm("valueYamlFiles: ['https://example.com/v.yaml']"), "local files only"},
		{helm("values: [a]"), "values: want a map"},
		{helm("values: {a: .inf}"), "no infinity"},
	} {
		problems := refusal(t, files{"fleet.yaml": test[0]})
		assert.ErrorContains(t, problems, test[1], test[0])
		assert.Len(t, problems, 1, "%s\n%v", test[0], problems)
	}
}

func TestMistakesInOtherFilesNameThem(t *testing.T) {
	problems := refusal(t, files{
		"fleet.yaml":     header + "include: more/*.yaml\nenvironments: {prod: }\naddons: {coredns: {helmOptions: {valueYamlFiles: [values.yaml]}}}",
		"more/east.yaml": "addons: {}\nenvironments: {prod: }",
		"values.yaml":    "a: 1\na: 2",
	})
	assert.Equal(t, `more/east.yaml:1:1: addons belongs in fleet.yaml; an included file holds clusters, overrides and environments
more/east.yaml:2:16: duplicate environment "prod"; "prod" is declared at fleet.yaml:4
values.yaml:2:1: duplicate key "a"; it is first set on line 1`, problems.Error())
}

func TestAMissingFile(t *testing.T) {
	assert.ErrorContains(t, refusal(t, nil), "fleet.yaml: there is no such file")
}

func TestMessagesQuoteNoPassword(t *testing.T) {
	for _, password := range []string{"*hunter2", "!hunter2", "[hunter2]", "{hunter2}", "'${{hunter2}}'"} {
		problems := refusal(t, files{"fleet.yaml": header + `clusters:
  - name: a
    authentication:
      usernamePassword:
        masterUrl: https://me:hunter2@example.com
        username: me
        password: ` + password})
		assert.NotContains(t, problems.Error(), "hunter2")
	}
}

func TestLimits(t *testing.T) {
	laughs, varLaughs := "x-0: &a0 [a]\n", "vars:\n  v0: ''\n"
	for i := 1; i < 30; i++ {
		laughs += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i, i-1)
		varLaughs += fmt.Sprintf("  v%d: ${{ vars.v%d }}${{ vars.v%[2]d }}\n", i, i-1)
	}
	useVar := oneCluster + "imageRegistry: ${{ vars.v29 }}\n"
	for _, test := range [][2]string{
		{strings.Repeat("#", maxFileSize), "limit of 16 MiB"},
		{"x-a: " + strings.Repeat("[", 101) + strings.Repeat("]", 101), "limit of 100 levels"},
		{"x-a: " + strings.Repeat("[", 20_000), "limit of 100 levels"},
		{laughs, "limit of 100000 values"},
		{"x-a: &a " + strings.Repeat("a", 1<<20) + "\nx-b: [" + strings.Repeat("*a,", 200) + "]", "limit of 5000000 values"},
		{useVar + varLaughs, "limit of 10000 times"},
		{useVar + strings.Replace(varLaughs, "''", strings.Repeat("a", 1000), 1), "limit of 1 MiB"},
		{"clusters:\n" + strings.Repeat("- {}\n", maxClusters+1), "more clusters than the limit of 10000"},
	} {
		problems := refusal(t, files{"fleet.yaml": header + test[0]})
		require.ErrorContains(t, problems, test[1])
		assert.Less(t, len(problems), 4, "%.1000v", problems)
	}
}

func TestNearest(t *testing.T) {
	valid := []string{"env", "name", "replicaCount", "masterUrl", "no_proxy", "eu-1", "eu-2"}
	for name, want := range map[string]string{
		"naem": "name", "masterURL": "masterUrl", "noProxy": "no_proxy", "replicas": "replicaCount",
		"environment": "env", "eu2": "eu-2", "tolerations": "", "x": "", "": "",
	} {
		assert.Equal(t, want, Nearest(name, valid), name)
	}
}
