package check

import (
	"fmt"
	"slices"

	"fleet/internal/workload"
)

// These checks find a setting of fleet's own that would have no effect.

// Mirrored finds the images that imageRegistry hasn't moved.
func Mirrored(v *Review) {
	if v.IsMirrored == nil {
		return
	}
	for _, image := range workload.Images(slices.Concat(v.Objects, v.Hooks, v.Beside)) {
		if !v.IsMirrored(image.Name) {
			v.Add(UnmirroredImage, nil, fmt.Sprintf("imageRegistry doesn't reach the image %s, which %s would pull from its source", image.Name, image.In),
				"Name the mirror's copy with the chart's own value for that image, under helmOptions.values.")
		}
	}
}

// checkConditions finds a probe.ready that would pass because it is about no object.
func checkConditions(v *Review) {
	for i, condition := range v.Ready {
		if len(condition.Subjects(slices.Concat(v.Objects, v.Beside), v.Namespace)) == 0 {
			v.note(NothingToProbe, v.ReadySources[i], "probe.ready fits none of the add-on's objects, as it has no such "+condition.Of.Kind,
				"Correct its kind or name. For an object that something else makes, give its apiVersion and its name.")
		}
	}
}
