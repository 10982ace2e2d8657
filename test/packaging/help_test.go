package packaging_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"fleet/internal/fleettest"
)

// completions gives what a shell would offer after these words.
func completions(p *fleettest.Project, words ...string) (offered []string) {
	for line := range strings.Lines(p.Text(0, append([]string{"__completeNoDesc"}, words...)...).Stdout) {
		if !strings.HasPrefix(line, ":") {
			offered = append(offered, strings.TrimSpace(line))
		}
	}
	return offered
}

func TestEveryCommandHasExamplesAndIsInTheManual(t *testing.T) {
	t.Parallel()
	p := fleettest.New(t, fleettest.StandIns)
	manual := read(t, fleettest.Root(), "docs", "commands.md")
	flag := regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[\w-]+)`)

	var check func(words ...string)
	check = func(words ...string) {
		command := strings.Join(append([]string{"fleet"}, words...), " ")
		help := p.Text(0, append(words, "--help")...).Stdout
		assert.Regexp(t, `\nExamples:\n.*`+command, help)
		assert.True(t, strings.Contains(manual, "`"+command), "docs/commands.md lacks %s", command)
		for _, match := range flag.FindAllStringSubmatch(help, -1) {
			assert.True(t, regexp.MustCompile(match[1]+`[^\w-]`).MatchString(manual), "docs/commands.md lacks %s of %s", match[1], command)
		}
		if !strings.Contains(help, command+" [command]") || command == "fleet completion" {
			return
		}
		below := slices.DeleteFunc(completions(p, append(words, "")...), func(name string) bool { return name == "help" })
		assert.NotEmpty(t, below)
		for _, name := range below {
			check(append(slices.Clone(words), name)...)
		}
	}
	check()
}

func TestCompletionOffersEnvironmentsAndClusters(t *testing.T) {
	t.Parallel()
	p := fleettest.New(t, fleettest.StandIns)
	p.Configure(`
environments: {staging: {}, prod: {}}
clusters: [{name: lab, env: staging, context: lab}, {name: eu-1, env: prod, context: eu-1}]
`)
	assert.ElementsMatch(t, []string{"staging", "prod"}, completions(p, "up", "--env", ""))
	assert.Equal(t, []string{"lab", "eu-1"}, completions(p, "export", "-c", ""))
	assert.Equal(t, []string{"lab", "eu-1"}, completions(p, "render", ""))
	assert.Equal(t, []string{"coredns", "certManager"}, completions(p, "values", "lab", ""))
}
