package kube

import (
	"context"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
)

// PatchTo writes just the fields in which edited differs from live, provided that
// live is still current. It returns what the server stored.
func (c *Client) PatchTo(ctx context.Context, at Collection, live *unstructured.Unstructured, edited map[string]any) (*unstructured.Unstructured, error) {
	before := live.DeepCopy()
	before.SetResourceVersion("") // so that the patch carries it
	return c.mergePatch(ctx, at, before, edited, nil)
}

// TryPatchTo returns what the server would store for PatchTo, and stores nothing. It doesn't
// ask that live be current, because a Deployment's status changes all through a rollout.
func (c *Client) TryPatchTo(ctx context.Context, at Collection, live *unstructured.Unstructured, edited map[string]any) (*unstructured.Unstructured, error) {
	return c.mergePatch(ctx, at, live, edited, []string{metav1.DryRunAll})
}

func (c *Client) mergePatch(ctx context.Context, at Collection, before *unstructured.Unstructured, after map[string]any, dryRun []string) (*unstructured.Unstructured, error) {
	from, err := json.Marshal(before.Object)
	if err != nil {
		return nil, err
	}
	to, err := json.Marshal(after)
	if err != nil {
		return nil, err
	}
	body, err := jsonpatch.CreateMergePatch(from, to)
	if err != nil {
		return nil, err
	}
	return c.In(at).Patch(ctx, before.GetName(), types.MergePatchType, body, metav1.PatchOptions{FieldManager: Manager, DryRun: dryRun})
}
