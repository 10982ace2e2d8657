package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
)

const latency = 50 * time.Millisecond

// sizes times fleet alone on few and many real API servers, near and far.
func (b *bench) sizes() error {
	header := []string{"job"}
	var rows [][]string
	for _, size := range []struct {
		count int
		far   bool
	}{{1, false}, {1, true}, {8, false}, {8, true}, {40, false}} {
		cells, err := b.size(size.count, size.far)
		if err != nil {
			return err
		}
		header = append(header, strconv.Itoa(size.count)+map[bool]string{true: ", " + latency.String() + " away"}[size.far])
		for i, cell := range cells {
			if i == len(rows) {
				rows = append(rows, []string{cell[0]})
			}
			rows[i] = append(rows[i], cell[1])
		}
	}
	printTable(header, rows)
	return nil
}

func (b *bench) size(count int, far bool) (cells [][2]string, err error) {
	servers, p, err := b.clusters(count)
	if err != nil {
		return nil, err
	}
	defer servers.Stop()
	if far {
		stop, err := p.moveAway()
		if err != nil {
			return nil, err
		}
		defer stop()
	}
	if err := p.change(0); err != nil {
		return nil, err
	}
	every := func(result string) string { return fmt.Sprintf("%d %s", count, result) }
	for _, step := range []struct {
		title    string
		once     bool
		changed  int
		expected string
		args     []string
	}{
		{"first install (one run)", true, 0, every("changed"), []string{"up"}},
		{"`up`, nothing changed", false, 0, every("unchanged"), []string{"up"}},
		{"`status`", false, 0, fmt.Sprintf("%d inSync", 2*count), []string{"status"}},
		{"`preview` of one value", false, count, every("pending"), []string{"preview"}},
		{"`up`, one value (one run)", true, 0, every("changed"), []string{"up"}},
		{"`outputs`", false, 0, "deployed", []string{"outputs"}},
		{"`render`", false, 0, "kind: Deployment", []string{"render", p.clusters[0]}},
		{"`values`", false, 0, "replicaCount", []string{"values", p.clusters[0], "coredns"}},
		{"`destroy` (one run)", true, 0, every("changed"), []string{"destroy", "--all", "--yes", "--remove-dns"}},
	} {
		var result timing
		if args := append([]string{"fleet"}, step.args...); step.once {
			result, err = p.time(step.expected, args...)
		} else {
			result, err = p.median(step.changed, step.expected, args...)
		}
		if err != nil {
			return nil, err
		}
		cells = append(cells, [2]string{step.title, result.String()})
	}
	return cells, nil
}

// moveAway points the project at relays that add the latency.
func (p *project) moveAway() (stop func(), err error) {
	kubeconfig, err := clientcmd.LoadFromFile(p.kubeconfig)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(p.ctx)
	for _, cluster := range kubeconfig.Clusters {
		address, err := relay(ctx, strings.TrimPrefix(cluster.Server, "https://"), latency/2)
		if err != nil {
			stop()
			return nil, err
		}
		cluster.Server = "https://" + address
	}
	p.kubeconfig = filepath.Join(p.dir, "far")
	return stop, clientcmd.WriteToFile(*kubeconfig, p.kubeconfig)
}

// validate times `fleet validate` where each cluster has its own CoreDNS values and one of 20 cert-manager variants.
func (b *bench) validate() error {
	var rows [][]string
	for _, count := range []int{1000, 10000} {
		p, err := b.newProject(count)
		if err != nil {
			return err
		}
		var entries []object
		for i, name := range p.clusters {
			entries = append(entries, object{"name": name, "context": name, "addons": object{
				"coredns":     object{"stubDomains": object{name + ".example": []string{"192.0.2.53"}}},
				"certManager": object{"replicaCount": 1 + i%20},
			}})
		}
		addons := object{}
		for key, chart := range p.charts {
			addons[key] = object{"helmOptions": object{"chart": chart}}
		}
		if err := p.write("large.yaml", object{"apiVersion": "fleet/v1", "name": "bench", "addons": addons, "clusters": entries}); err != nil {
			return err
		}
		result, err := p.median(0, "releases: valid", "fleet", "validate", "-f", "large.yaml")
		if err != nil {
			return err
		}
		rows = append(rows, []string{strconv.Itoa(count), result.withMemory()})
	}
	printTable([]string{"clusters", "`validate`"}, rows)
	return nil
}
