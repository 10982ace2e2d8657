package export

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"fleet/internal/addon/spec"
	"fleet/internal/config"
	"fleet/internal/inspect"
	"fleet/internal/memo"
	"fleet/internal/workload"
)

// Image is one image that the clusters pull.
type Image struct {
	Source string `json:"source"`
	// Destination is where imageRegistry moves it, if it does.
	Destination string `json:"destination,omitempty"`
	// Unmirrored tells that a cluster has an imageRegistry, and would pull the image from its source all the same.
	Unmirrored bool `json:"unmirrored,omitempty"`
}

// Images lists the distinct images of the add-ons that covers accepts, in order.
func Images(ctx context.Context, inspector *inspect.Inspector, clusters []*config.Cluster, covers func(*config.Addon) bool) ([]Image, error) {
	lister := imageLister{inspector, memo.New[[sha256.Size]byte, []string](0)}
	found, err := perCluster(ctx, clusters, func(ctx context.Context, cluster *config.Cluster) (all []Image, err error) {
		for _, a := range inUse(cluster) {
			if !covers(a) {
				continue
			}
			images, err := lister.list(ctx, a)
			if err != nil {
				return nil, err
			}
			all = append(all, images...)
		}
		return all, nil
	})
	if err != nil {
		return nil, err
	}
	images := append([]Image{}, slices.Concat(found...)...)
	slices.SortFunc(images, func(a, b Image) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Destination, b.Destination), cmp.Compare(fmt.Sprint(b.Unmirrored), fmt.Sprint(a.Unmirrored)))
	})
	return slices.CompactFunc(images, func(a, b Image) bool { return a.Source == b.Source && a.Destination == b.Destination }), nil
}

type imageLister struct {
	inspector *inspect.Inspector
	rendered  *memo.Cache[[sha256.Size]byte, []string]
}

// list renders a release with its mirror and without, and pairs the images by their place.
func (l imageLister) list(ctx context.Context, a *config.Addon) ([]Image, error) {
	wanted, err := l.inspector.Want(ctx, a)
	if err != nil {
		return nil, err
	}
	pulled, err := l.pulled(ctx, wanted)
	if err != nil {
		return nil, err
	}
	unmirrored, err := a.Unmirrored(wanted.Chart.ForValues())
	if err != nil {
		return nil, err
	}
	original, sources := *wanted, pulled
	if err := original.Use(unmirrored); err != nil {
		return nil, err
	}
	if !reflect.DeepEqual(original.Values, wanted.Values) || original.Beside.String() != wanted.Beside.String() {
		if sources, err = l.pulled(ctx, &original); err != nil {
			return nil, err
		}
	}
	if len(sources) != len(pulled) {
		return nil, fmt.Errorf("%s: %s has other containers with imageRegistry than without, so their sources are unknown; `fleet render` shows them", a.Origin, a.Kind.Key)
	}
	images := make([]Image, len(sources))
	for i, source := range sources {
		if images[i].Source = source; pulled[i] != source {
			images[i].Destination = pulled[i]
		}
		images[i].Unmirrored = !wanted.Settings.IsMirrored(pulled[i])
	}
	return images, nil
}

// pulled renders once for all the releases that differ only in what names no image.
func (l imageLister) pulled(ctx context.Context, wanted *inspect.Wanted) ([]string, error) {
	deciding := wanted.Values
	if wanted.Helm.Postrender == "" { // a post-renderer may act on anything
		deciding = withoutImageless(wanted.Kind, deciding)
	}
	key, err := json.Marshal([]any{wanted.Chart.Digest, wanted.Options(), wanted.Helm.Postrender, deciding, workload.Images(wanted.Beside)})
	if err != nil {
		return nil, err
	}
	return l.rendered.Get(sha256.Sum256(key), func() (images []string, err error) {
		rendered, err := wanted.RenderAnywhere(ctx)
		if err != nil {
			return nil, err
		}
		for _, image := range workload.Images(wanted.All(rendered)) {
			images = append(images, image.Name)
		}
		return images, nil
	})
}

// withoutImageless leaves out the values that commonly differ on every cluster and choose no image.
func withoutImageless(kind *spec.Kind, all map[string]any) map[string]any {
	rest := maps.Clone(all)
	for key, value := range all {
		lower := strings.ToLower(key)
		if strings.HasSuffix(lower, "annotations") || strings.HasSuffix(lower, "labels") ||
			slices.Contains([]string{"clusterIP", "nodeSelector", "http_proxy", "https_proxy", "no_proxy"}, key) || slices.Contains(kind.Imageless, key) ||
			key == "resources" && kind.IsBuiltIn() { // in some charts those are whole manifests
			delete(rest, key)
		} else if below, ok := value.(map[string]any); ok {
			rest[key] = withoutImageless(kind, below)
		}
	}
	return rest
}
