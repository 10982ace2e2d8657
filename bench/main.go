// Command bench times whole commands side by side on real API servers, and prints
// the tables of docs/performance.md. `make bench` builds what it needs and runs it.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"fleet/internal/addon/builtin"
	"fleet/internal/charttest"
	"fleet/internal/sandbox"
)

// bench is what all the measurements share.
type bench struct {
	ctx    context.Context
	bin    string
	dir    string
	runs   int
	charts map[string]string
}

func main() {
	parts := flag.String("parts", "fleet,helmfile,textbook,sizes,simulated,validate", "what to measure")
	runs := flag.Int("runs", 3, "how many times to time each command; the median is reported")
	bin := flag.String("bin", "bin", "the folder with fleet, textbook, pulumi and pulumi-resource-kubernetes")
	flag.Parse()
	log.SetFlags(log.Ltime)
	if err := run(strings.Split(*parts, ","), *runs, *bin); err != nil {
		log.Fatal(err)
	}
}

func run(parts []string, runs int, bin string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	b := &bench{ctx: ctx, runs: runs, charts: map[string]string{}}
	if b.bin, err = filepath.Abs(bin); err != nil {
		return err
	}
	for _, kind := range builtin.List().Kinds() {
		if b.charts[kind.Key], err = charttest.Locate(kind.Chart, kind.Version); err != nil {
			return err
		}
	}
	if b.dir, err = os.MkdirTemp("", "fleet-bench-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(b.dir) }()

	fmt.Printf("%d cores, shared by the API servers and the command; medians of %d runs\n", runtime.NumCPU(), runs)
	if err := b.compare(b.tools(parts)); err != nil {
		return err
	}
	for _, part := range []struct {
		name    string
		measure func() error
	}{{"sizes", b.sizes}, {"simulated", b.simulated}, {"validate", b.validate}} {
		if slices.Contains(parts, part.name) {
			if err := part.measure(); err != nil {
				return err
			}
		}
	}
	return nil
}

// clusters starts API servers with no controllers or nodes, and returns a project for them.
func (b *bench) clusters(count int) (*sandbox.Sandbox, *project, error) {
	p, err := b.newProject(count)
	if err != nil {
		return nil, nil, err
	}
	servers, err := sandbox.Start(b.ctx, sandbox.Options{Dir: filepath.Join(p.dir, "sandbox"), Names: p.clusters, Bare: true})
	if err != nil {
		return nil, nil, err
	}
	p.kubeconfig = servers.Kubeconfig
	return servers, p, nil
}

func printTable(header []string, rows [][]string) {
	fmt.Printf("\n| %s |\n|%s\n", strings.Join(header, " | "), strings.Repeat("---|", len(header)))
	for _, row := range rows {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
	}
}
