package adopt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"fleet/internal/config"
	"fleet/internal/kube"
)

const concurrentLooks = 32

// candidate is a context that may become a cluster of the file.
type candidate struct {
	context string
	// address tells clusters apart where they can't be asked.
	address string
	// aliases are the other contexts that reach the same cluster.
	aliases []string
	sighting
}

// Starter writes a first fleet.yaml from the contexts of the user's kubeconfig. Unless
// offline, it looks at each cluster for what a first run needs. The notes are for the user.
func Starter[A Addon](ctx context.Context, connector *kube.Connector, addons []A, name string, offline bool) (file []byte, notes []string, err error) {
	s := &starter{}
	for _, a := range addons {
		s.addons = append(s.addons, a)
		s.unseen = strings.TrimRight(s.unseen+" "+a.Adoption().Unseen, " ")
	}
	kubeconfig, err := connector.Kubeconfig("")
	if err != nil {
		return nil, nil, err
	}
	candidates := candidatesOf(kubeconfig)
	if len(candidates) == 0 {
		return nil, nil, errors.New("the kubeconfig (KUBECONFIG, else ~/.kube/config) has no contexts; " +
			"point KUBECONFIG at one that has, or add one with your provider's tool, such as `aws eks update-kubeconfig`")
	}
	if !offline {
		var group errgroup.Group
		group.SetLimit(concurrentLooks)
		for _, c := range candidates {
			group.Go(func() error {
				c.err = c.look(ctx, connector, s.addons, c.context)
				return ctx.Err()
			})
		}
		if err := group.Wait(); err != nil {
			return nil, nil, err
		}
	}

	s.writeTop(safeName(name, "fleet"), offline)
	clusters := distinct(candidates)
	contexts := make([]string, len(clusters))
	for i, c := range clusters {
		contexts[i] = c.context
	}
	for i, name := range clusterNames(contexts) {
		s.writeCluster(name, clusters[i])
	}
	return []byte(s.file.String()), s.notes, nil
}

func candidatesOf(kubeconfig *clientcmdapi.Config) []*candidate {
	var candidates []*candidate
	for _, name := range slices.Sorted(maps.Keys(kubeconfig.Contexts)) {
		c := &candidate{context: name, address: name}
		if cluster := kubeconfig.Clusters[kubeconfig.Contexts[name].Cluster]; cluster != nil {
			c.address = fmt.Sprintln(strings.TrimSuffix(cluster.Server, "/"), cluster.TLSServerName, cluster.ProxyURL)
		}
		if name != "" {
			candidates = append(candidates, c)
		}
	}
	return candidates
}

// distinct keeps one context a cluster, and prefers one that works. An address counts
// only where a cluster wasn't reached, as a gateway has one address for many.
func distinct(candidates []*candidate) []*candidate {
	trouble := func(c *candidate) int { return slices.Index([]bool{c.err == nil, c.uid != "", true}, true) }
	slices.SortStableFunc(candidates, func(a, b *candidate) int { return trouble(a) - trouble(b) })
	var clusters []*candidate
	byUID, byAddress := map[string]*candidate{}, map[string]*candidate{}
	for _, c := range candidates {
		first := byUID[c.uid]
		if c.uid == "" {
			first = byAddress[c.address]
		}
		if first == nil {
			first, clusters = c, append(clusters, c)
		} else {
			first.aliases = append(first.aliases, c.context)
		}
		byUID[c.uid], byAddress[c.address] = first, first
	}
	slices.SortFunc(clusters, func(a, b *candidate) int { return strings.Compare(a.context, b.context) })
	return clusters
}

type starter struct {
	addons []Addon
	// unseen is the add-ons' advice for a cluster that wasn't looked at, with a space before it.
	unseen string
	file   strings.Builder
	notes  []string
}

func (s *starter) line(format string, args ...any) { fmt.Fprintf(&s.file, format+"\n", args...) }

func (s *starter) writeTop(name string, offline bool) {
	s.line("# `fleet preview` shows what this file would change, and `fleet up` makes it so.")
	s.line("apiVersion: %s", config.APIVersion)
	s.line("name: %s", quoted(name))
	s.line("")
	s.line("# These go on every cluster. A chart's own values go beside helmOptions, as in replicaCount: 3.")
	s.line("addons:")
	for _, a := range s.addons {
		s.line("  %s:", a.Kind().Key)
		s.line("    helmOptions: {version: %s}", a.Kind().Version)
	}
	s.line("")
	s.line("# To change staging before production, declare both, and give each cluster an env.")
	s.line("# environments:")
	s.line("#   staging: {}")
	s.line("#   prod: {production: true, after: staging}")
	s.line("")
	s.line("# Remove the clusters that fleet shouldn't manage. A cluster's own addons beat those above.")
	if offline {
		s.line("# None was contacted.%s", s.unseen)
	}
	s.line("clusters:")
}

func (s *starter) writeCluster(name string, c *candidate) {
	s.line("  - name: %s", quoted(name))
	s.line("    context: %s", quoted(literal(c.context)))
	for _, alias := range c.aliases {
		s.line("    # The context %q leads to the same cluster.", alias)
		s.notes = append(s.notes, fmt.Sprintf("%s: the context %q leads to the same cluster, and is left out", name, alias))
	}
	if c.err != nil {
		// The error itself stays out of a file that is meant for git.
		problem := "couldn't be reached"
		if c.uid != "" {
			problem = "couldn't be read in full"
		}
		s.line("    # This cluster %s.%s", problem, s.unseen)
		s.notes = append(s.notes, fmt.Sprintf("%s %s: %v", name, problem, c.err))
	}
	if c.distribution != "" {
		s.line("    labels: {distribution: %s}", c.distribution)
	}

	var entries []string
	for _, addon := range s.addons {
		a := c.advise(addon, name)
		if a.Comment != "" {
			s.line("    # %s", a.Comment)
			s.notes = append(s.notes, name+": "+a.Comment)
		}
		var fields []string
		if a.Off {
			fields = append(fields, "enabled: false")
		}
		if a.Version != "" {
			fields = append(fields, "helmOptions: {version: "+a.Version+"}")
		}
		if len(fields) > 0 {
			entries = append(entries, fmt.Sprintf("      %s: {%s}", addon.Kind().Key, strings.Join(fields, ", ")))
		}
	}
	if len(entries) > 0 {
		s.line("    addons:\n%s", strings.Join(entries, "\n"))
	}
}

// quoted writes a text as one line of YAML. Go's escapes are all YAML's too.
func quoted(text string) string {
	if regexp.MustCompile(`^[a-zA-Z]([\w.@/:-]*\w)?$`).MatchString(text) && !regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`).MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}
