package survey

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// image is a container image's name in the parts that the charts take.
type image struct{ repository, tag, digest string }

func imageOf(name string) image {
	var i image
	i.repository, i.digest, _ = strings.Cut(name, "@")
	if colon := strings.LastIndex(i.repository, ":"); colon > strings.LastIndex(i.repository, "/") {
		i.repository, i.tag = i.repository[:colon], i.repository[colon+1:]
	}
	return i
}

// keepScheduling sets what both charts spell as a pod does. prefix is a component's, with its dot.
func keepScheduling(s settings, prefix string, pod corev1.PodSpec) {
	s.set(prefix+"affinity", pod.Affinity)
	s.set(prefix+"tolerations", pod.Tolerations)
	s.set(prefix+"topologySpreadConstraints", pod.TopologySpreadConstraints)
}

// chosen returns the labels or annotations that somebody chose: those that
// no tool keeps for itself, and that start with none of the other prefixes.
func chosen(all map[string]string, others ...string) map[string]string {
	prefixes := append(others, "kubectl.kubernetes.io/", "meta.helm.sh/", "objectset.rio.cattle.io/", "argocd.argoproj.io/",
		"kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/", "checksum/", "app.kubernetes.io/managed-by", chartLabel, versionLabel)
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, func(key, _ string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	return kept
}
