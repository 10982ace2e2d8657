package certmanager

import (
	"context"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fleet/internal/check"
)

const (
	crdKind          = "CustomResourceDefinition"
	certManagerGroup = "cert-manager.io"
)

var (
	certificates   = schema.GroupVersionResource{Group: certManagerGroup, Version: "v1", Resource: "certificates"}
	issuers        = certificates.GroupVersion().WithResource("issuers")
	clusterIssuers = certificates.GroupVersion().WithResource("clusterissuers")

	// usersOwn are the resources that people write; cert-manager can make the others again.
	usersOwn = []schema.GroupVersionResource{certificates, issuers, clusterIssuers}

	crdSettings = check.Settings{"crds.enabled", "installCRDs"}
)

func crdName(resource schema.GroupVersionResource) string { return resource.GroupResource().String() }

func checkCRDsKept(v *check.Review) {
	if crd := v.Objects.Find(crdKind, crdName(certificates)); crd != nil && !crd.Kept() {
		v.Add(crdsNotKept, check.Settings{"crds.keep"}, "uninstalling this release would delete the CRDs, and every Certificate and Issuer with them", "Set crds.keep to true.")
	}
}

// readCRD returns a live CRD's metadata, or nil.
func readCRD(ctx context.Context, v *check.Review, name string) (*metav1.PartialObjectMetadata, error) {
	crd, err := v.Client.Metadata.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading CRD %s: %w", name, err)
	}
	return crd, nil
}

// checkForeignCRDs is for a release that leaves the CRDs to something else.
func checkForeignCRDs(ctx context.Context, v *check.Review) error {
	if v.Objects.Find(crdKind, crdName(certificates)) != nil {
		return nil
	}
	live, err := readCRD(ctx, v, crdName(certificates))
	if err != nil {
		return err
	}
	if live == nil && v.WillServe(certificates.GroupVersion().WithKind("Certificate")) {
		return nil
	}
	stored := v.Deployed.Find(crdKind, crdName(certificates))
	if live == nil || stored != nil && !check.IsKept(live) {
		v.Add(crdsMissing, crdSettings, "the release has no CRDs and the cluster would have none, so cert-manager could not start",
			"Set crds.enabled to true, or apply the CRDs first.")
		return nil
	}
	return checkIssuersLive(ctx, v)
}
