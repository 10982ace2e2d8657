// Package survey finds out what a cluster already runs, who manages it, and which
// settings would keep it as it is. It only reads.
package survey

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/addon"
	"fleet/internal/kube"
)

// Found is an add-on that a cluster already runs.
type Found struct {
	// Release is zero for plain objects.
	Release kube.Release
	// Objects make up the add-on. For a release they are only enough to ask Manager.
	Objects []*unstructured.Unstructured
	// Suggested is the part of a fleet.yaml, from addons: on, that keeps the add-on as it is.
	Suggested string
}

// Existing returns the add-on that a cluster runs, or nil.
func Existing(ctx context.Context, c *kube.Client, kind *addon.Addon, reveal bool) (*Found, error) {
	return nil, errors.ErrUnsupported
}
