package main

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
)

// compared is how many clusters the tools are compared on.
const compared = 8

// job is something that users do, with CoreDNS's value changed on so many clusters beforehand.
type job struct {
	title   string
	changed int
}

var (
	install   = job{"first install", 0}
	unchanged = job{"`up`, nothing changed, full drift check", 0}
	status    = job{"`status`", 0}
	oneOf     = job{"`up`, one cluster of 8 changed", 1}
	preview   = job{"`preview` of one value on all clusters", compared}
	all       = job{"`up`, one CoreDNS value on all clusters", compared}
	// jobs are run in this order, since a preview leaves its change pending.
	jobs = []job{install, unchanged, status, oneOf, preview, all}
)

// tool gives, for each job that it can do, what its output must hold and then its command.
type tool struct {
	name     string
	commands map[job][]string
}

// tools returns those that are named in parts.
func (b *bench) tools(parts []string) []tool {
	helmfile := func(expected, command string) []string { return []string{expected, "helmfile", command, "--skip-deps"} }
	peer := map[job][]string{
		install: helmfile("UPDATED RELEASES", "apply"), unchanged: helmfile("Comparing", "apply"), status: {"deployed", "helmfile", "status"},
		oneOf: helmfile("UPDATED RELEASES", "apply"), preview: helmfile("has changed", "diff"), all: helmfile("UPDATED RELEASES", "apply"),
	}
	if slices.Contains(parts, "helmfile") && !hasHelmDiff(b.ctx) {
		fmt.Println("helm-diff is not installed, so helmfile's figures are of `sync`, not `apply`, and it has no preview")
		delete(peer, preview)
		for _, j := range []job{install, unchanged, oneOf, all} {
			peer[j] = helmfile("UPDATED RELEASES", "sync")
		}
	}
	textbook := func(command string) []string { return []string{"", "textbook", command, "textbook.yaml"} }
	return slices.DeleteFunc([]tool{
		{"fleet", map[job][]string{
			install: {"8 changed", "fleet", "up"}, unchanged: {"8 unchanged", "fleet", "up"}, status: {"16 inSync", "fleet", "status"},
			oneOf: {"1 changed", "fleet", "up"}, preview: {"8 pending", "fleet", "preview"}, all: {"8 changed", "fleet", "up"},
		}},
		{"helmfile", peer},
		{"textbook", map[job][]string{
			install: textbook("up"), unchanged: textbook("refresh-and-up"), oneOf: textbook("up"), preview: textbook("preview"), all: textbook("up"),
		}},
	}, func(t tool) bool { return !slices.Contains(parts, t.name) })
}

var helmPlugins = sync.OnceValue(func() string {
	dir, _ := exec.CommandContext(context.Background(), "helm", "env", "HELM_PLUGINS").Output()
	return strings.TrimSpace(string(dir))
})

func hasHelmDiff(ctx context.Context) bool {
	return exec.CommandContext(ctx, "helm", "diff", "version").Run() == nil
}

func (b *bench) compare(tools []tool) error {
	if len(tools) == 0 {
		return nil
	}
	header := []string{"job"}
	results := map[string]map[job]timing{}
	for _, t := range tools {
		var err error
		if results[t.name], err = b.measure(t); err != nil {
			return err
		}
		header = append(header, t.name)
	}
	var rows [][]string
	for _, j := range []job{unchanged, preview, oneOf, all, install, status} {
		row := []string{j.title}
		for _, t := range tools {
			cell := "-"
			if result, ok := results[t.name][j]; ok {
				cell = result.String()
				if ours, ok := results["fleet"][j]; ok && t.name != "fleet" {
					cell += fmt.Sprintf(" (%.1f×)", result.wall.Seconds()/ours.wall.Seconds())
				}
			}
			row = append(row, cell)
		}
		rows = append(rows, row)
	}
	printTable(header, rows)
	return nil
}

// measure gives each first install new clusters, and does the other jobs on the last of them.
func (b *bench) measure(t tool) (map[job]timing, error) {
	results := map[job]timing{}
	var installs []timing
	once := func(last bool) error {
		servers, p, err := b.clusters(compared)
		if err != nil {
			return err
		}
		defer servers.Stop()
		if err := p.change(0); err != nil {
			return err
		}
		one, err := p.time(t.commands[install][0], t.commands[install][1:]...)
		if installs = append(installs, one); err != nil || !last {
			return err
		}
		for _, j := range jobs[1:] {
			if command, can := t.commands[j]; can {
				if results[j], err = p.median(j.changed, command[0], command[1:]...); err != nil {
					return err
				}
			}
		}
		return nil
	}
	for i := range b.runs {
		if err := once(i == b.runs-1); err != nil {
			return nil, err
		}
	}
	results[install] = medianOf(installs)
	return results, nil
}
