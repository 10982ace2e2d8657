package corefile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseKeepsOrderRepeatsAndBlocks(t *testing.T) {
	servers, err := Parse(`
.:53 {
    errors # to stdout
    rewrite name a.example b.example
    health {
        lameduck 5s
    }
    rewrite stop {
        name exact c.example d.example
    }
    template IN A example {
        answer "{{ .Name }} 60 IN TXT \"a # b\""
    }
    forward . /etc/resolv.conf
}
tls://corp.example, 10.0.0.0/8:5353 fd00::/64 {
    whoami
}`)
	require.NoError(t, err)
	assert.Equal(t, []Server{{
		Zones: []Zone{{Name: ".", Port: 53}},
		Plugins: []Plugin{
			{Name: "errors"},
			{Name: "rewrite", Args: []string{"name", "a.example", "b.example"}},
			{Name: "health", Block: "lameduck 5s"},
			{Name: "rewrite", Args: []string{"stop"}, Block: "name exact c.example d.example"},
			{Name: "template", Args: []string{"IN", "A", "example"}, Block: `answer "{{ .Name }} 60 IN TXT \"a # b\""`},
			{Name: "forward", Args: []string{".", "/etc/resolv.conf"}},
		},
	}, {
		Zones:   []Zone{{"tls://", "corp.example", 853}, {"", "10.0.0.0/8", 5353}, {"", "fd00::/64", 53}},
		Plugins: []Plugin{{Name: "whoami"}},
	}}, servers)

	template, _ := servers[0].Plugin("template")
	assert.Equal(t, [][]string{{"answer", `{{ .Name }} 60 IN TXT "a # b"`}}, template.Options())
}

func TestParseLeavesFilesAndVariablesAlone(t *testing.T) {
	file := filepath.Join(t.TempDir(), "extra")
	require.NoError(t, os.WriteFile(file, []byte("leaked\n"), 0o600))
	t.Setenv("UPSTREAM", "leaked")

	servers, err := Parse(strings.ReplaceAll(`import FILE
.:{$UPSTREAM} {
    "import" FILE
    forward . {$UPSTREAM} {%UPSTREAM%} {
        im`+"\r"+`port FILE
    }
}`, "FILE", file))
	require.NoError(t, err)
	assert.Equal(t, []Server{
		{Plugins: []Plugin{{Name: Import, Args: []string{file}}}},
		{Zones: []Zone{{Name: ".:{$UPSTREAM}"}}, Plugins: []Plugin{
			{Name: Import, Args: []string{file}},
			{Name: "forward", Args: []string{".", "{$UPSTREAM}", "{%UPSTREAM%}"}, Block: "import " + file},
		}},
	}, servers)
}

func TestParseExpandsSnippets(t *testing.T) {
	servers, err := Parse("(usual) {\n errors\n cache 30\n}\n. {\n import usual\n loop\n}")
	require.NoError(t, err)
	require.Len(t, servers, 1)
	assert.Equal(t, []Plugin{{Name: "errors"}, {Name: "cache", Args: []string{"30"}}, {Name: "loop"}}, servers[0].Plugins)
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		". {\n\n cache {\n":                      "Corefile:3",
		". {\n errors }\n}":                      "no matching opening brace",
		".:dns {\n}":                             `".:dns"`,
		".:70000 {\n}":                           "1 to 65535",
		"(a) {\n import a\n}\n. {\n import a\n}": "import depth",
		". {\x00}":                               "NUL",
		strings.Repeat("#", maxSize+1):           "1 MiB",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, want)
	}
}
