package examples

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/assert"

	"fleet/internal/fleettest"
)

var (
	// invocation finds fleet where a command can start: at the start of a line, after
	// a prompt, an operator or a YAML key, and past any variables that are set for it.
	invocation = regexp.MustCompile(`(?m)(?:^[ \t]*(?:[$-] |#   )?|[|;&(] ?|\brun: |\bexec |\bif |\bthen )(?:\w+=\S+ )*(?:\./|bin/)?fleet ((?:"[^"\n]*"|'[^'\n]*'|[^#|;&<>)\n])*)`)
	helpFlag   = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \w+)?`)
)

// commandLines returns the arguments of each fleet command in a script.
func commandLines(script string) (lines []string) {
	for _, match := range invocation.FindAllStringSubmatch(strings.ReplaceAll(script, "\\\n", " "), -1) {
		lines = append(lines, strings.TrimSpace(match[1]))
	}
	return lines
}

// helpPages checks command lines against the binary's own help, and runs none of them.
type helpPages struct {
	project *fleettest.Project
	pages   map[string]string
}

func (h helpPages) of(command []string) string {
	key := strings.Join(command, " ")
	if h.pages[key] == "" {
		h.pages[key] = h.project.Text(0, append(slices.Clone(command), "--help")...).Stdout
	}
	return h.pages[key]
}

func (h helpPages) check(line string) error {
	words, err := shellquote.Split(line)
	if err != nil {
		return err
	}
	var command []string
	for i := 0; i < len(words); i++ {
		page, word := h.of(command), words[i]
		if strings.HasPrefix(word, "-") && word != "-" {
			name, _, hasValue := strings.Cut(word, "=")
			flags := helpFlag.FindAllStringSubmatch(page, -1)
			at := slices.IndexFunc(flags, func(flag []string) bool { return name == flag[1] || name == flag[2] })
			if at < 0 {
				return fmt.Errorf("there is no flag %s", name)
			}
			if flags[at][3] != "" && !hasValue {
				i++
			}
		} else if _, commands, isParent := strings.Cut(page, " [command]\n"); isParent {
			if !regexp.MustCompile(`(?m)^  ` + regexp.QuoteMeta(word) + ` +[A-Z]`).MatchString(commands) {
				return fmt.Errorf("there is no command %s", word)
			}
			command = append(command, word)
		}
	}
	return nil
}

func TestCommandLines(t *testing.T) {
	t.Parallel()
	help := helpPages{fleettest.New(t, fleettest.StandIns), map[string]string{}}
	for _, wrong := range []string{"upp", "charts unlock", "up --dry-run", "status -e prod --wave canary", "fleet"} {
		assert.Error(t, help.check(wrong), wrong)
	}
	assert.Equal(t, []string{"up -l 'a in (b)'", "status"}, commandLines("$ A=b fleet up -l 'a in (b)' && bin/fleet status | jq # fleet it is"))

	scripts := map[string]string{}
	for _, b := range manualBlocks(t) {
		if slices.Contains([]string{"sh", "bash", "shell", "console"}, b.language) {
			scripts[fmt.Sprintf("%s:%d", b.path, b.line)] = b.text
		}
	}
	for _, path := range find(t, "examples/*/*.y*ml", "examples/github-actions/workflows/*.yml") {
		scripts[path] = read(t, path)
	}
	found := 0
	for place, script := range scripts {
		for _, line := range commandLines(script) {
			found++
			assert.NoError(t, help.check(line), "%s: fleet %s", place, line)
		}
	}
	assert.Greater(t, found, 10)
}
