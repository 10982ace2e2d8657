package helmopts

import (
	"time"

	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/util/validation"

	"fleet/internal/values"
)

// Validate returns every refusal as one error.
func (o Options) Validate() error {
	var all []values.Problem
	for _, p := range o.Problems() {
		all = append(all, values.Problem{Path: p.Path, Message: p.Message})
	}
	return values.Join(all)
}

// Problem is an option that fleet refuses, and why.
type Problem struct{ Path, Message string }

// Problems lists the options that fleet refuses, each by its dotted path within helmOptions.
// Some concern two options, so ask once the layers are merged.
func (o Options) Problems() []Problem {
	const (
		output  = "is an output of a release and can't be set; remove it, and use `fleet render` to see the manifests"
		history = "would make the result depend on earlier revisions and not on the file; remove it, and write the values that you want to keep"
	)
	repo := o.RepositoryOpts
	var problems []Problem
	for _, rule := range []struct {
		broken        bool
		path, message string
	}{
		{o.Manifest != nil, "manifest", output},
		{o.ResourceNames != nil, "resourceNames", output},
		{On(o.ReuseValues), "reuseValues", "true " + history},
		{o.ResetValues != nil && !*o.ResetValues, "resetValues", "false " + history},
		{o.HistoryLimit() < 0, "maxHistory", "can't be negative; use 0 to keep every revision"},
		{o.WaitLimit() < time.Second, "timeout", "must be at least 1s"},
		{o.Name != "" && chartutil.ValidateReleaseName(o.Name) != nil, "name", "is not a release name; use at most 53 lower-case letters, digits, '-' and '.'"},
		{o.Namespace != "" && len(validation.IsDNS1123Label(o.Namespace)) > 0, "namespace", "is not a namespace's name; use at most 63 lower-case letters, digits and '-'"},
		{repo.CertFile != "" && repo.KeyFile == "", "repositoryOpts.certFile", "needs repositoryOpts.keyFile too"},
		{repo.KeyFile != "" && repo.CertFile == "", "repositoryOpts.keyFile", "needs repositoryOpts.certFile too"},
	} {
		if rule.broken {
			problems = append(problems, Problem{Path: rule.path, Message: rule.message})
		}
	}
	return problems
}
