package files

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
)

// numbered repeats a format with each number below count.
func numbered(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// The caps are on the data segment and on CPU time, which neither the machine's load nor its count of cores moves.
func TestFilesThatMultiplyAreRefusedUnderACap(t *testing.T) {
	t.Parallel()
	const caps = "ulimit -d 1500000 && ulimit -t 60"
	list := func(items int) string { return "[" + strings.Repeat("a,", items) + "]" }
	dns := func(settings string) string { return "\naddons: {coredns: {" + settings + "}}\n" }
	many := "\nclusters:\n" + numbered(3000, "- {name: c%d, context: c%[1]d}\n")
	big := "vars: {big: " + strings.Repeat("a", 1_000_000) + "}"
	parts := func(count int, text string) map[string]string {
		files := map[string]string{}
		for i := range count {
			files[fmt.Sprintf("parts/%d.yaml", i)] = text
		}
		return files
	}

	for _, test := range []struct {
		name, file, refusal string
		others              map[string]string
	}{
		{name: "a large var on every cluster", file: big + dns(`podAnnotations: {a: "${{ cluster.name }}${{ vars.big }}"}`) + many, refusal: "50000000 values"},
		{name: "a large var in an option", file: big + dns(`helmOptions: {description: "${{ cluster.name }}${{ vars.big }}"}`) + many, refusal: "5000000 values"},
		{name: "a large var in a connection", file: big + "\nclusters:\n" + numbered(3000, "- {name: c%d, context: '%[1]d${{ vars.big }}'}\n"), refusal: "5000000 values"},
		{name: "a dense list", file: "x-list: " + list(8<<20-100), refusal: "limit of 1000000"},
		{name: "a dense list of lines", file: "x-list:\n" + strings.Repeat("-\n", 8<<20-100), refusal: "limit of 1000000"},
		{name: "dense includes", file: "include: parts/*", others: parts(20, "x-list: "+list(300_000)), refusal: "limit of 1000000"},
		{name: "aliases in many includes", file: "include: parts/*", refusal: "aliases expand",
			others: parts(20, "x-list: &list "+list(40_000)+"\noverrides:\n"+strings.Repeat("- {selector: a, vars: {a: *list}}\n", 100))},
		{name: "a dense values file", file: dns("helmOptions: {valueYamlFiles: [parts/0.yaml]}") + oneCluster, others: parts(1, "a: "+list(8<<20-100)), refusal: "limit of 1000000"},
		{name: "one values file many times", file: dns("helmOptions: {valueYamlFiles: ["+strings.Repeat("parts/0.yaml,", 5000)+"]}") + oneCluster,
			others: parts(1, "a: {$append: "+list(50_000)+"}"), refusal: "100000 values"},
		{name: "lists in vars in vars", refusal: "100000 values", file: "vars:\n  a: " + list(50_000) + "\n  b: [" + strings.Repeat(`"${{ vars.a }}",`, 90) + "]\n  c: [" +
			strings.Repeat(`"${{ vars.b }}",`, 90) + "]" + dns(`helmOptions: {values: {a: "${{ vars.c }}"}}`) + many},
		{name: "every override on every cluster", file: "overrides:\n" + strings.Repeat("- {selector: name, vars: {a: b}}\n", 5000) + many, refusal: "5000000 values"},
		{name: "nothing but mistakes", file: dns(numbered(40_000, "key%d: a,")) + many, refusal: "1000 mistakes"},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := fleettest.New(t, fleettest.StandIns)
			p.WriteFile("fleet.yaml", "apiVersion: fleet/v1\nname: test\n"+test.file)
			for name, text := range test.others {
				p.WriteFile(name, text)
			}
			// With no cluster selected, no chart is fetched even if the file is taken.
			ended, output := after(caps, p, "validate", "--cluster", "none")
			t.Logf("%s of CPU, %d MiB", ended.UserTime()+ended.SystemTime(), ended.SysUsage().(*syscall.Rusage).Maxrss>>10)
			require.Equal(t, 1, ended.ExitCode(), "%.2000s", output)
			assert.True(t, strings.Contains(output, test.refusal), "%.2000s", output)
		})
	}
}
