package adopt

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Image is a container image's name in the parts that the charts take.
type Image struct{ Repository, Tag, Digest string }

// ImageOf splits an image's name.
func ImageOf(name string) Image {
	var i Image
	i.Repository, i.Digest, _ = strings.Cut(name, "@")
	if colon := strings.LastIndex(i.Repository, ":"); colon > strings.LastIndex(i.Repository, "/") {
		i.Repository, i.Tag = i.Repository[:colon], i.Repository[colon+1:]
	}
	return i
}

// KeepScheduling sets the scheduling settings, which charts spell as a pod does. prefix is a component's, with its dot.
func KeepScheduling(s Settings, prefix string, pod corev1.PodSpec) {
	s.Set(prefix+"affinity", pod.Affinity)
	s.Set(prefix+"tolerations", pod.Tolerations)
	s.Set(prefix+"topologySpreadConstraints", pod.TopologySpreadConstraints)
}

// Chosen returns the labels or annotations that somebody chose: those that
// no tool keeps for itself, and that start with none of the other prefixes.
func Chosen(all map[string]string, others ...string) map[string]string {
	prefixes := append(others, "kubectl.kubernetes.io/", "meta.helm.sh/", "objectset.rio.cattle.io/", "argocd.argoproj.io/",
		"kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/", "checksum/", "app.kubernetes.io/managed-by", chartLabel, VersionLabel)
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, func(key, _ string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	return kept
}

// MadeBy tells whether an object was rendered from a chart of that name.
func MadeBy(object metav1.Object, chart string) bool {
	version, ok := strings.CutPrefix(object.GetLabels()[chartLabel], chart+"-")
	return ok && regexp.MustCompile(`^v?\d`).MatchString(version)
}
