package certmanager

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"fleet/internal/check"
	"fleet/internal/manifest"
	"fleet/internal/memo"
	"fleet/internal/secret"
)

const clusterIssuerKind = "ClusterIssuer"

// issuerSchema judges a ClusterIssuer with the API server's own code.
type issuerSchema struct {
	structure *structuralschema.Structural
	validator validation.SchemaValidator
}

// issuerSchemas spares each cluster the decoding of a large CRD.
var issuerSchemas = memo.New[*manifest.Object, *issuerSchema](8)

func checkIssuers(v *check.Review) {
	crd := v.Objects.Find(crdKind, crdName(clusterIssuers))
	if crd == nil || len(v.Beside.OfKind(clusterIssuerKind)) == 0 {
		return
	}
	schema, err := issuerSchemas.Get(crd, func() (*issuerSchema, error) {
		content, err := crd.Content()
		if err != nil {
			return nil, err
		}
		return newIssuerSchema(content)
	})
	if err != nil {
		v.Add(check.MalformedObject, nil, fmt.Sprintf("%s: %v", crd.Ref, err), "Use a chart whose CRDs are intact.")
		return
	}
	addInvalidIssuers(v, schema)
}

func checkIssuersLive(ctx context.Context, v *check.Review) error {
	if len(v.Beside.OfKind(clusterIssuerKind)) == 0 {
		return nil
	}
	ref := manifest.Ref{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: crdKind, Name: crdName(clusterIssuers)}
	crd, err := v.Client.Get(ctx, ref, "")
	if err != nil {
		return err
	}
	if crd == nil {
		v.Add(crdsMissing, crdSettings, "clusterIssuers are set, but the cluster has no CRD for them", "Apply all of cert-manager's CRDs first.")
		return nil
	}
	schema, err := newIssuerSchema(crd.Object)
	if err != nil {
		return fmt.Errorf("%s: %w", ref, err)
	}
	addInvalidIssuers(v, schema)
	return nil
}

func addInvalidIssuers(v *check.Review, schema *issuerSchema) {
	for _, issuer := range v.Beside.OfKind(clusterIssuerKind) {
		content, _ := issuer.Content() // only a CRD is left to decode by now
		if faults := schema.faults(content); len(faults) > 0 {
			v.Add(invalidIssuer, check.Settings{"clusterIssuers." + issuer.Name},
				fmt.Sprintf("ClusterIssuer %s doesn't fit its CRD: %s", issuer.Name, strings.Join(faults, "; ")),
				"Correct it; `kubectl explain clusterissuer.spec` lists the fields.")
		}
	}
}

func newIssuerSchema(content map[string]any) (*issuerSchema, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, &crd); err != nil {
		return nil, err
	}
	served, err := apihelpers.GetSchemaForVersion(&crd, clusterIssuers.Version)
	if err != nil {
		return nil, err
	}
	if served == nil || served.OpenAPIV3Schema == nil {
		return nil, fmt.Errorf("it has no schema for %s", clusterIssuers.Version)
	}
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(served.OpenAPIV3Schema, &props, nil); err != nil {
		return nil, err
	}
	schema := &issuerSchema{}
	if schema.structure, err = structuralschema.NewStructural(&props); err != nil {
		return nil, err
	}
	schema.validator, _, err = validation.NewSchemaValidator(&props)
	return schema, err
}

// faults names fields and never their values, which may be secret.
func (s *issuerSchema) faults(content map[string]any) []string {
	content = runtime.DeepCopyJSON(content)
	var faults []string
	for _, path := range pruning.PruneWithOptions(content, s.structure, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}) {
		faults = append(faults, path+" is not a known field")
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(content, s.structure)
	defaulting.Default(content, s.structure)
	for _, err := range validation.ValidateCustomResource(nil, content, s.validator) {
		if text, _ := err.BadValue.(string); secret.HasPlaceholder(text) {
			continue
		}
		// The detail reads `PATH in body RULE: "VALUE"`, or lists the supported values.
		_, rule, _ := strings.Cut(err.Detail, " in body ")
		rule, _, _ = strings.Cut(rule, `: "`)
		switch {
		case err.Type == field.ErrorTypeRequired:
			rule = "is required"
		case err.Type == field.ErrorTypeNotSupported:
			rule = "is not one of the " + err.Detail
		case rule == "":
			rule = "is invalid"
		}
		faults = append(faults, err.Field+" "+rule)
	}
	slices.Sort(faults)
	return slices.Compact(faults)
}
