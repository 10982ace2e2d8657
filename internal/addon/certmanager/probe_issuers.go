package certmanager

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/probe"
	"fleet/internal/workload"
)

const (
	// unreadyLimit is how long an issuer may say Ready=False, as it does while an ACME account is being registered.
	unreadyLimit = 20 * time.Second
	// secretSettling gives cert-manager time to notice a changed Secret. The issuer's generation
	// stays the same then, so its status can't show whether it is from before the change.
	secretSettling = 2 * time.Second
)

// awaitIssuers waits for each issuer and Certificate that the change wrote, and for each issuer whose Secret it wrote.
func awaitIssuers(ctx context.Context, c *kube.Client, t probe.Target) error {
	written := t.WrittenObjects()
	return probe.All(ofKinds(t.Beside, clusterIssuerKind, "Issuer", "Certificate"), func(object *manifest.Object) error {
		content, _ := object.Content() // only a CRD can fail to decode by now
		secrets, newSecret := secretsOf(content["spec"]), false
		if object.Kind != "Certificate" {
			newSecret = slices.ContainsFunc(written.OfKind("Secret"), func(secret *manifest.Object) bool { return slices.Contains(secrets, secret.Name) })
			// A CA issuer is not ready until its root has been issued, and that is no fault of its own.
			for _, root := range ofKinds(written, "Certificate") {
				if content, _ := root.Content(); workload.Overlap(secretsOf(content["spec"]), secrets) {
					if err := awaitReady(ctx, c, t, root); err != nil {
						return err
					}
					newSecret = true
				}
			}
		}
		if !newSecret && !slices.Contains(written, object) {
			return nil
		}
		if newSecret {
			select {
			case <-time.After(secretSettling):
			case <-ctx.Done():
			}
		}
		return awaitReady(ctx, c, t, object)
	})
}

// ofKinds returns the objects that are of some of cert-manager's kinds.
func ofKinds(objects manifest.Set, kinds ...string) manifest.Set {
	return slices.DeleteFunc(slices.Clone(objects), func(o *manifest.Object) bool {
		return o.GVK().Group != certManagerGroup || !slices.Contains(kinds, o.Kind)
	})
}

func awaitReady(ctx context.Context, c *kube.Client, t probe.Target, object *manifest.Object) error {
	watch, timeout := issuerWatch{target: t}, t.Timeout(probeTimeout)
	if object.Kind == "Certificate" {
		timeout = max(timeout, t.Limit) // an ACME order takes minutes
	}
	return probe.Retry(ctx, timeout, func(ctx context.Context) error {
		live, err := c.Get(ctx, object.Ref, t.Namespace)
		if err != nil {
			return probe.Unchecked(err)
		}
		if live == nil {
			return fmt.Errorf("waiting for %s to exist", object)
		}
		return watch.judge(ctx, live, time.Now())
	})
}

// issuerWatch follows one issuer's or Certificate's Ready condition over time.
type issuerWatch struct {
	target probe.Target
	// unreadySince is zero unless the issuer said Ready=False at the last look.
	unreadySince time.Time
}

func (w *issuerWatch) judge(ctx context.Context, live *unstructured.Unstructured, now time.Time) error {
	ready := workload.ConditionOf(live, "Ready")
	current := ready["observedGeneration"] == live.GetGeneration()
	if !current || ready["status"] != "False" {
		w.unreadySince = time.Time{}
		if current && ready.Holds() {
			return nil
		}
		return fmt.Errorf("waiting for cert-manager to check %s", manifest.RefOf(live))
	}
	if w.unreadySince.IsZero() {
		w.unreadySince = now
	}
	reason := w.target.Quote(ctx, reasonOf(ready), "run `kubectl describe` on it")
	err := fmt.Errorf("%s is not ready: %s", manifest.RefOf(live), reason)
	if live.GetKind() != "Certificate" && now.Sub(w.unreadySince) >= w.target.Timeout(unreadyLimit) {
		return probe.Final(err)
	}
	return err
}

// secretsOf returns the Secrets that part of an issuer's spec names. cert-manager writes
// a reference as secretName, or as a map with a name under a key such as apiTokenSecretRef.
func secretsOf(value any) (names []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			names = append(names, secretsOf(item)...)
		}
	case map[string]any:
		for key, field := range value {
			if name, ok := field.(string); ok && key == "secretName" {
				names = append(names, name)
			}
			reference, _ := field.(map[string]any)
			if name, ok := reference["name"].(string); ok && strings.HasSuffix(key, "Ref") && key != "serviceAccountRef" {
				names = append(names, name)
			}
			names = append(names, secretsOf(field)...)
		}
	}
	return names
}
