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

// awaitIssuers waits for each ClusterIssuer that the change wrote, or whose Secret it wrote.
func awaitIssuers(ctx context.Context, c *kube.Client, t probe.Target) error {
	return probe.All(t.Beside.OfKind(clusterIssuerKind), func(issuer *manifest.Object) error {
		content, _ := issuer.Content() // only a CRD can fail to decode by now
		newSecret := slices.ContainsFunc(secretsOf(content["spec"]), func(name string) bool {
			return slices.Contains(t.Written, manifest.Ref{Kind: "Secret", Name: name}.Key())
		})
		if !newSecret && !slices.Contains(t.Written, issuer.Key()) {
			return nil
		}
		if newSecret {
			select {
			case <-time.After(secretSettling):
			case <-ctx.Done():
			}
		}
		watch := issuerWatch{target: t}
		return probe.Retry(ctx, t.Timeout(probeTimeout), func(ctx context.Context) error {
			live, err := c.Get(ctx, issuer.Ref, "")
			if err != nil {
				return probe.Unchecked(err)
			}
			if live == nil {
				return fmt.Errorf("waiting for %s to exist", issuer)
			}
			return watch.judge(ctx, live, time.Now())
		})
	})
}

// issuerWatch follows one issuer's Ready condition over time.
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
		return fmt.Errorf("waiting for cert-manager to check ClusterIssuer %s", live.GetName())
	}
	if w.unreadySince.IsZero() {
		w.unreadySince = now
	}
	reason := w.target.Quote(ctx, reasonOf(ready), "run `kubectl describe clusterissuer "+live.GetName()+"`")
	err := fmt.Errorf("ClusterIssuer %s is not ready: %s", live.GetName(), reason)
	if now.Sub(w.unreadySince) >= w.target.Timeout(unreadyLimit) {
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
