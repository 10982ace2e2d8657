package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"sigs.k8s.io/yaml"

	"fleet/internal/addon/builtin"
)

// project is the same releases, written down for each tool.
type project struct {
	*bench
	dir, kubeconfig string
	clusters        []string
	// replicas is each cluster's CoreDNS value that the jobs change.
	replicas map[string]int
}

func (b *bench) newProject(count int) (*project, error) {
	dir, err := os.MkdirTemp(b.dir, "")
	p := &project{bench: b, dir: dir, replicas: map[string]int{}}
	for i := range count {
		p.clusters = append(p.clusters, fmt.Sprintf("c%04d", i))
		p.replicas[p.clusters[i]] = 2
	}
	return p, errors.Join(err, os.Mkdir(filepath.Join(dir, "state"), 0o700))
}

type object = map[string]any

// change gives CoreDNS a new value on so many clusters, and writes each tool's file.
func (p *project) change(count int) error {
	var entries, helmfile []object
	textbook := map[string][]object{}
	for i, cluster := range p.clusters {
		if i < count {
			p.replicas[cluster]++
		}
		values := map[string]object{
			"coredns":     {"replicaCount": p.replicas[cluster], "service": object{"clusterIP": "10.96.0.10"}},
			"certManager": {"crds": object{"enabled": true}, "startupapicheck": object{"enabled": false}},
		}
		addons := object{}
		for _, kind := range builtin.List().Kinds() {
			chart := p.charts[kind.Key]
			addons[kind.Key] = object{"helmOptions": object{"chart": chart, "values": values[kind.Key], "skipAwait": true}}
			release := object{"name": kind.Release, "namespace": kind.Namespace, "chart": chart}
			textbook[cluster] = append(textbook[cluster], with(release, object{"values": values[kind.Key]}))
			helmfile = append(helmfile, with(release, object{"values": []object{values[kind.Key]}, "kubeContext": cluster}))
		}
		entries = append(entries, object{"name": cluster, "context": cluster, "addons": addons})
	}
	return errors.Join(
		p.write("fleet.yaml", object{"apiVersion": "fleet/v1", "name": "bench", "clusters": entries}),
		p.write("helmfile.yaml", object{"releases": helmfile}),
		p.write("textbook.yaml", textbook))
}

func with(base, more object) object {
	maps.Copy(more, base)
	return more
}

func (p *project) write(name string, content any) error {
	text, err := yaml.Marshal(content)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(p.dir, name), text, 0o600)
}

// timing is one command's cost.
type timing struct {
	wall time.Duration
	// peak is the largest process's memory, in bytes.
	peak int64
}

func (t timing) String() string { return fmt.Sprintf("%.2f s", t.wall.Seconds()) }

func (t timing) withMemory() string { return fmt.Sprintf("%s, %d MB", t, t.peak>>20) }

// time runs a command as on a fresh CI runner: with an empty home, and so no cache.
// Its output must hold expected, so that doing nothing can't pass for speed.
func (p *project) time(expected string, args ...string) (timing, error) {
	home, err := os.MkdirTemp(p.dir, "home")
	if err != nil {
		return timing{}, err
	}
	defer func() { _ = os.RemoveAll(home) }()
	program := filepath.Join(p.bin, args[0])
	if _, err := os.Stat(program); err != nil {
		program = args[0]
	}
	command := exec.CommandContext(p.ctx, program, args[1:]...)
	command.Dir = p.dir
	command.Env = []string{
		"PATH=" + p.bin + ":" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home, "KUBECONFIG=" + p.kubeconfig,
		"HELM_PLUGINS=" + helmPlugins(), "HELMFILE_UPGRADE_NOTICE_DISABLED=1",
		"PULUMI_BACKEND_URL=file://" + filepath.Join(p.dir, "state"), "PULUMI_CONFIG_PASSPHRASE=bench",
		"PULUMI_SKIP_UPDATE_CHECK=true", "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true",
	}
	var output bytes.Buffer
	command.Stdout, command.Stderr = &output, &output

	started := time.Now()
	err = command.Run()
	result := timing{wall: time.Since(started)}
	if err != nil || !strings.Contains(output.String(), expected) {
		return result, fmt.Errorf("%s: %w\n%.4000s", strings.Join(args, " "), cmp.Or(err, fmt.Errorf("it didn't print %q", expected)), &output)
	}
	if result.peak = command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss; runtime.GOOS == "linux" {
		result.peak <<= 10
	}
	log.Printf("%s on %d clusters: %s", strings.Join(args, " "), len(p.clusters), result.withMemory())
	return result, nil
}

// median times a command again and again, each time after a change on so many clusters.
func (p *project) median(changed int, expected string, args ...string) (timing, error) {
	var all []timing
	for range p.runs {
		if err := p.change(changed); err != nil {
			return timing{}, err
		}
		one, err := p.time(expected, args...)
		if err != nil {
			return timing{}, err
		}
		all = append(all, one)
	}
	return medianOf(all), nil
}

func medianOf(all []timing) timing {
	slices.SortFunc(all, func(a, b timing) int { return cmp.Compare(a.wall, b.wall) })
	return all[len(all)/2]
}
