package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fleet/internal/addon/spec"
	"fleet/internal/plan"
)

// holdAnnotation, on fleet's namespace, holds the cluster; with ".ADDON" after it, one add-on.
// Its value is the reason, after an optional "until 2027-01-02T15:04:05Z: ".
const holdAnnotation = "fleet/hold"

// Holds returns the holds in force.
func (c *Client) Holds(ctx context.Context, addons spec.Kinds, now time.Time) ([]plan.Hold, error) {
	annotations, err := c.holdAnnotations(ctx)
	var holds []plan.Hold
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if hold := parseHold(addons, key, annotations[key]); hold.Until.IsZero() || hold.Until.After(now) {
			holds = append(holds, hold)
		}
	}
	return holds, err
}

func (c *Client) holdAnnotations(ctx context.Context) (map[string]string, error) {
	namespace, err := found(c.Typed().CoreV1().Namespaces().Get(ctx, Namespace, metav1.GetOptions{}))
	if err != nil {
		return nil, fmt.Errorf("looking for holds: %w", err)
	}
	if namespace == nil {
		return nil, nil
	}
	maps.DeleteFunc(namespace.Annotations, func(key, _ string) bool { return !strings.HasPrefix(key, holdAnnotation) })
	return namespace.Annotations, nil
}

// parseHold errs towards holding: a misspelt add-on holds the whole cluster, and a misspelt time never ends.
func parseHold(addons spec.Kinds, key, value string) plan.Hold {
	hold := plan.Hold{Reason: value}
	if held, ok := addons.Named(strings.TrimPrefix(key, holdAnnotation+".")); ok {
		hold.Addon = held.Key
	}
	if rest, ok := strings.CutPrefix(value, "until "); ok {
		stamp, reason, _ := strings.Cut(rest, " ")
		if until, err := time.Parse(time.RFC3339, strings.TrimSuffix(stamp, ":")); err == nil {
			hold.Until, hold.Reason = until, reason
		}
	}
	return hold
}

// Hold sets a hold, in place of any earlier one on the same thing.
func (c *Client) Hold(ctx context.Context, hold plan.Hold) error {
	if err := c.EnsureNamespace(ctx, Namespace); err != nil {
		return err
	}
	key, value := holdAnnotation, hold.Reason
	if hold.Addon != "" {
		key += "." + hold.Addon
	}
	if !hold.Until.IsZero() {
		value = "until " + hold.Until.UTC().Format(time.RFC3339) + ": " + value
	}
	return c.annotate(ctx, map[string]*string{key: &value})
}

// Unhold lifts the hold on one add-on, or all holds for "". It tells whether there was any.
func (c *Client) Unhold(ctx context.Context, addons spec.Kinds, addon string) (bool, error) {
	annotations, err := c.holdAnnotations(ctx)
	lifted := map[string]*string{}
	for key, value := range annotations {
		if addon == "" || parseHold(addons, key, value).Addon == addon {
			lifted[key] = nil
		}
	}
	if len(lifted) == 0 {
		return false, err
	}
	return true, c.annotate(ctx, lifted)
}

func (c *Client) annotate(ctx context.Context, annotations map[string]*string) error {
	patch, err := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"annotations": annotations}})
	if err != nil {
		return err
	}
	_, err = c.Typed().CoreV1().Namespaces().Patch(ctx, Namespace, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
