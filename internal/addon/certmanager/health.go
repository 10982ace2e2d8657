package certmanager

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"

	"fleet/internal/kube"
	"fleet/internal/plan"
	"fleet/internal/probe"
	"fleet/internal/workload"
)

const expiresSoon = 14 * 24 * time.Hour

// judgedCertificate has no problem if it needs no attention.
type judgedCertificate struct {
	plan.Certificate
	problem string
}

// Health reports the issuers that aren't ready, and the Certificates that aren't or will soon expire.
func (certManager) Health(ctx context.Context, c *kube.Client, now time.Time, health *plan.Health) error {
	var judged []judgedCertificate
	unready := make([][]string, len(usersOwn))
	err := probe.All(usersOwn, func(resource schema.GroupVersionResource) error {
		own := &unready[slices.Index(usersOwn, resource)]
		return eachObject(ctx, c, resource, func(object *unstructured.Unstructured) {
			if resource == certificates {
				judged = append(judged, judgeCertificate(object, now))
			} else if ready := workload.ConditionOf(object, "Ready"); !ready.Holds() {
				*own = append(*own, fmt.Sprintf("%s %s is not ready: %s", object.GetKind(), workload.NameOf(object), reasonOf(ready)))
			}
		})
	})
	if err != nil {
		return err
	}
	health.Problems = append(health.Problems, slices.Concat(unready...)...)

	// Those never issued come first, then the rest by expiry, so the cut falls on the least urgent.
	slices.SortStableFunc(judged, func(a, b judgedCertificate) int { return a.NotAfter.Compare(b.NotAfter) })
	next := slices.IndexFunc(judged, func(j judgedCertificate) bool { return !j.NotAfter.IsZero() })
	for i, j := range judged {
		if j.problem != "" {
			health.Problems = append(health.Problems, j.problem)
		}
		if i == next || j.problem != "" && len(health.Certificates) < probe.MaxListed {
			health.Certificates = append(health.Certificates, j.Certificate)
		}
	}
	return nil
}

func judgeCertificate(object *unstructured.Unstructured, now time.Time) judgedCertificate {
	timeOf := func(field string) time.Time {
		text, _, _ := unstructured.NestedString(object.Object, "status", field)
		at, _ := time.Parse(time.RFC3339, text) // zero until it is issued
		return at
	}
	ready, notAfter, renewal := workload.ConditionOf(object, "Ready"), timeOf("notAfter"), timeOf("renewalTime")
	j := judgedCertificate{Certificate: plan.Certificate{Namespace: object.GetNamespace(), Name: object.GetName(), Ready: ready.Holds(), NotAfter: notAfter}}
	name, day := "Certificate "+workload.NameOf(object), notAfter.UTC().Format(time.DateOnly)
	switch {
	case !ready.Holds():
		j.problem = fmt.Sprintf("%s is not ready: %s", name, reasonOf(ready))
	case notAfter.IsZero():
	case notAfter.Before(now):
		j.problem = fmt.Sprintf("%s expired on %s", name, day)
	case !renewal.IsZero() && renewal.Before(now):
		j.problem = fmt.Sprintf("%s is past its renewal time, and expires on %s", name, day)
	case notAfter.Sub(now) < expiresSoon:
		j.problem = fmt.Sprintf("%s expires on %s", name, day)
	}
	return j
}

// eachObject visits a resource's objects in all namespaces, a page at a time. Without its CRD there are none.
func eachObject(ctx context.Context, c *kube.Client, resource schema.GroupVersionResource, visit func(*unstructured.Unstructured)) error {
	err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.Dynamic.Resource(resource).List(ctx, options)
	}).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		visit(item.(*unstructured.Unstructured))
		return nil
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("listing %s: %w", resource.Resource, err)
	}
	return nil
}

func reasonOf(c workload.Condition) string {
	return cmp.Or(c.String(), "cert-manager has given no reason")
}
