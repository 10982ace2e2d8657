package chart

import (
	"fmt"

	"helm.sh/helm/v3/pkg/chartutil"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/component-base/version"
)

// assumedKubeVersion is what templates see where no cluster is at hand: the newest version
// that client-go knows, or else the nearest one that the chart's kubeVersion allows.
// No cluster that could get the chart has any other, and its templates may fail on one.
func assumedKubeVersion(allowed string) string {
	const minorsTried, patchesTried = 30, 30
	newest := version.DefaultKubeBinaryVersion + ".0"
	if allowed == "" {
		return newest
	}
	known := int(utilversion.MustParse(newest).Minor())
	for distance := range minorsTried {
		for _, minor := range []int{known - distance, known + distance} {
			for patch := range patchesTried {
				if candidate := fmt.Sprintf("1.%d.%d", minor, patch); chartutil.IsCompatibleRange(allowed, candidate) {
					return candidate
				}
			}
		}
	}
	return newest
}
