package export

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"fleet/internal/config"
	"fleet/internal/inspect"
	"fleet/internal/kube"
	"fleet/internal/manifest"
)

type permission = authorizationv1.ResourceAttributes

// Roles returns a ServiceAccount with the least rights that fleet takes for the add-ons that covers accepts, on any
// of the clusters, and the namespaces that its Roles go in. The warnings say what it had to guess.
func Roles(ctx context.Context, inspector *inspect.Inspector, clusters []*config.Cluster, covers func(*config.Addon) bool, readOnly bool) (manifest.Set, []string, error) {
	var mu sync.Mutex
	granted, warnings, reserved := sets.New[permission](), sets.New[string](), map[string]reservation{}
	_, err := perCluster(ctx, clusters, func(ctx context.Context, cluster *config.Cluster) (struct{}, error) {
		r, err := rightsOn(ctx, inspector, cluster, covers)
		if err != nil {
			return struct{}{}, err
		}
		mu.Lock()
		defer mu.Unlock()
		if granted.Insert(r.read.All()...); !readOnly {
			granted.Insert(r.write.All()...)
		}
		warnings.Insert(r.warnings...)
		maps.Copy(reserved, r.reserved)
		return struct{}{}, nil
	})
	if err != nil {
		return nil, nil, err
	}

	account := "fleet-write"
	if readOnly {
		account = "fleet-read"
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	for _, object := range documentsFor(account, byNamespace(granted), reserved) {
		if err := encoder.Encode(object); err != nil {
			return nil, nil, err
		}
	}
	if err := encoder.Close(); err != nil {
		return nil, nil, err
	}
	objects, err := manifest.Parse(text.String())
	return objects, sets.List(warnings), err
}

// byNamespace leaves out each permission that a wider one covers. Those for the whole cluster are under "".
func byNamespace(granted sets.Set[permission]) map[string][]permission {
	all := sets.New[permission]()
	for p := range granted {
		if p.Resource == "namespaces" {
			p.Namespace = ""
		}
		all.Insert(p)
	}
	grouped := map[string][]permission{}
	for p := range all {
		anyName, anywhere, both := p, p, p
		anyName.Name, anywhere.Namespace, both.Name, both.Namespace = "", "", "", ""
		if !slices.ContainsFunc([]permission{anyName, anywhere, both}, func(wider permission) bool { return wider != p && all.Has(wider) }) {
			grouped[p.Namespace] = append(grouped[p.Namespace], p)
		}
	}
	return grouped
}

type document struct {
	APIVersion string   `yaml:"apiVersion"`
	Kind       string   `yaml:"kind"`
	Metadata   metadata `yaml:"metadata"`
	Rules      []rule   `yaml:"rules,omitempty"`
	RoleRef    party    `yaml:"roleRef,omitempty,flow"`
	Subjects   []party  `yaml:"subjects,omitempty,flow"`
}

type metadata struct {
	Name        string            `yaml:"name"`
	Namespace   string            `yaml:"namespace,omitempty"`
	Labels      map[string]string `yaml:"labels,omitempty"`
	Annotations map[string]string `yaml:"annotations,omitempty"`
}

type party struct {
	APIGroup  string `yaml:"apiGroup,omitempty"`
	Kind      string `yaml:"kind,omitempty"`
	Name      string `yaml:"name,omitempty"`
	Namespace string `yaml:"namespace,omitempty"`
}

type rule struct {
	APIGroups     []string `yaml:"apiGroups,flow"`
	Resources     []string `yaml:"resources,flow"`
	ResourceNames []string `yaml:"resourceNames,flow,omitempty"`
	Verbs         []string `yaml:"verbs,flow"`
}

func documentsFor(account string, permissions map[string][]permission, reserved map[string]reservation) (all []document) {
	namespaces := slices.Sorted(maps.Keys(permissions))
	for _, name := range namespaces {
		if name == "" || name == metav1.NamespaceDefault || name == metav1.NamespaceSystem {
			continue
		}
		var marks metav1.ObjectMeta
		if r, ok := reserved[name]; ok {
			if metav1.SetMetaDataAnnotation(&marks, inspect.ReservedFor, r.Kind.Key); r.inChart {
				r.Release().Mark(&marks)
			}
		}
		all = append(all, document{APIVersion: "v1", Kind: "Namespace", Metadata: metadata{Name: name, Labels: marks.Labels, Annotations: marks.Annotations}})
	}
	all = append(all, document{APIVersion: "v1", Kind: rbacv1.ServiceAccountKind, Metadata: metadata{Name: account, Namespace: kube.Namespace}})
	for _, namespace := range namespaces {
		kind, version, named := "Role", rbacv1.SchemeGroupVersion.String(), metadata{Name: account, Namespace: namespace}
		if namespace == "" {
			kind = "ClusterRole"
		}
		all = append(all, document{APIVersion: version, Kind: kind, Metadata: named, Rules: rulesOf(permissions[namespace])}, document{
			APIVersion: version, Kind: kind + "Binding", Metadata: named, RoleRef: party{APIGroup: rbacv1.GroupName, Kind: kind, Name: account},
			Subjects: []party{{Kind: rbacv1.ServiceAccountKind, Name: account, Namespace: kube.Namespace}},
		})
	}
	return all
}

// rulesOf makes a rule of each permission, and then joins the rules that differ in only one of their lists.
func rulesOf(permissions []permission) (rules []rule) {
	for _, p := range permissions {
		rules = append(rules, rule{[]string{p.Group}, []string{strings.TrimSuffix(p.Resource+"/"+p.Subresource, "/")}, slices.DeleteFunc([]string{p.Name}, func(name string) bool { return name == "" }), []string{p.Verb}})
	}
	for _, list := range []func(*rule) *[]string{
		func(r *rule) *[]string { return &r.Verbs }, func(r *rule) *[]string { return &r.ResourceNames }, func(r *rule) *[]string { return &r.Resources },
	} {
		joined := map[string]*rule{}
		for _, r := range rules {
			rest := r
			*list(&rest) = nil
			key := fmt.Sprintf("%q %t", rest, len(r.ResourceNames) > 0) // no name stands for every name
			if joined[key] == nil {
				joined[key] = &rest
			}
			*list(joined[key]) = slices.Sorted(slices.Values(append(*list(joined[key]), *list(&r)...)))
		}
		rules = rules[:0]
		for _, r := range joined {
			rules = append(rules, *r)
		}
	}
	slices.SortFunc(rules, func(a, b rule) int {
		return cmp.Or(slices.Compare(a.APIGroups, b.APIGroups), slices.Compare(a.Resources, b.Resources), slices.Compare(a.ResourceNames, b.ResourceNames))
	})
	return rules
}
