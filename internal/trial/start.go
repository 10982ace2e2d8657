package trial

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"

	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/probe"
	"fleet/internal/workload"
)

// Spec says which pod to run.
type Spec struct {
	// Role is part of the pod's name.
	Role     string
	Template corev1.PodTemplateSpec
	// Objects are the release that the template is part of. The pod gets copies of its ConfigMaps, Secrets and NetworkPolicies.
	Objects manifest.Set
	// Account, if set, takes the place of the template's service account.
	Account string
	// Asks lets the pod reach any other, whatever the NetworkPolicies say of its labels.
	Asks bool
}

// Start makes a pod and all that it needs. Its error is a *Failure, an *Obstacle or unchecked.
func (s *Site) Start(ctx context.Context, spec Spec) (*Pod, error) {
	if slices.ContainsFunc(spec.Template.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil }) {
		return nil, &Obstacle{"the pods have a persistent volume, which it would have to share with them"}
	}
	p := &Pod{site: s, wanted: podOf("fleet-"+spec.Role+"-"+rand.String(5), spec.Template, s.avoid)}
	err := s.copyConfig(ctx, p.wanted, spec.Objects)
	if err == nil {
		err = s.copyPolicies(ctx, p.wanted, spec)
	}
	if err != nil {
		return nil, s.hindered(ctx, err)
	}
	if err := s.admit(ctx, p.wanted.DeepCopy(), spec); err != nil {
		return nil, err
	}
	if spec.Account != "" {
		p.wanted.Spec.ServiceAccountName, p.wanted.Spec.DeprecatedServiceAccount = spec.Account, ""
	}
	return p, p.create(ctx)
}

// admit asks the API server about the priority class and the account, which the pod that runs may do without.
func (s *Site) admit(ctx context.Context, pod *corev1.Pod, spec Spec) error {
	if spec.Template.Spec.PriorityClassName == "" && spec.Account == "" {
		return nil
	}
	if name := spec.Template.Spec.PriorityClassName; spec.Objects.Find("PriorityClass", name) == nil {
		pod.Spec.PriorityClassName = name
	}
	if spec.Objects.Find("ServiceAccount", pod.Spec.ServiceAccountName) != nil {
		pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount = spec.Account, ""
	}
	_, err := s.client.Typed().CoreV1().Pods(s.target.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if isOverQuota(err) {
		return nil // the quota of a priority class is none of its business
	}
	return s.refusal(ctx, err)
}

// isOverQuota goes by the message, since the API server gives a quota's refusal no reason of its own.
func isOverQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}

// refusal sorts the error of making a pod. A rollout has room in a quota where a trial has none, since it ends an old pod first.
func (s *Site) refusal(ctx context.Context, err error) error {
	switch {
	case err == nil, apierrors.IsAlreadyExists(err): // a request that was sent twice
		return nil
	case isOverQuota(err):
		return &Obstacle{err.Error()}
	case kube.IsRefusal(err):
		return &Failure{"the API server refuses its pod: " + s.quote(ctx, err.Error())}
	}
	return probe.Unchecked(err)
}

// copyConfig makes the pod's own ConfigMaps and Secrets, and points the pod at them.
func (s *Site) copyConfig(ctx context.Context, pod *corev1.Pod, objects manifest.Set) error {
	copies := map[*manifest.Object]string{}
	for _, reference := range workload.References(&pod.Spec) {
		object := objects.Find(reference.Kind, *reference.Name)
		if object == nil {
			continue
		}
		if copies[object] == "" {
			copies[object] = fmt.Sprint(pod.Name, "-", len(copies))
			copied, err := s.asWritten(ctx, object)
			if err != nil {
				return err
			}
			copied.SetName(copies[object])
			copied.SetLabels(labels.Set{Label: pod.Name})
			resource := configMaps
			if object.Kind == "Secret" {
				resource = secrets
			}
			_, err = s.client.Dynamic.Resource(resource).Namespace(s.target.Namespace).Create(ctx, copied, metav1.CreateOptions{FieldManager: kube.Manager})
			if err != nil && !apierrors.IsAlreadyExists(err) {
				return err
			}
		}
		*reference.Name = copies[object]
	}
	return nil
}

// asWritten returns a ConfigMap's or a Secret's data as Helm would leave it: with the keys that somebody else has added.
func (s *Site) asWritten(ctx context.Context, object *manifest.Object) (*unstructured.Unstructured, error) {
	live, err := s.client.Get(ctx, object.Ref, s.target.Namespace)
	if err != nil {
		return nil, err
	}
	content, _ := object.Content() // only a CRD is left to decode by now
	var before map[string]any
	if earlier := s.target.Before.Find(object.Kind, object.Name); earlier != nil {
		before, _ = earlier.Content()
	}
	copied := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": object.Kind}}
	for _, field := range []string{"data", "binaryData"} {
		data := map[string]string{}
		if live != nil {
			maps.Copy(data, manifest.StringsAt(live.Object, field))
		}
		for _, own := range workload.DataFields {
			for key := range manifest.StringsAt(before, own) {
				delete(data, key)
			}
		}
		maps.Copy(data, manifest.StringsAt(content, field))
		if field == "data" {
			for key, text := range manifest.StringsAt(content, "stringData") {
				data[key] = base64.StdEncoding.EncodeToString([]byte(text))
			}
		}
		if len(data) > 0 {
			_ = unstructured.SetNestedStringMap(copied.Object, data, field) // it fails only below a value that is no map
		}
	}
	return copied, nil
}

// copyPolicies gives the pod the NetworkPolicies that it would have with all of its template's labels.
func (s *Site) copyPolicies(ctx context.Context, pod *corev1.Pod, spec Spec) error {
	selects := func(policy networkingv1.NetworkPolicy, set labels.Set) bool {
		selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
		return err == nil && selector.Matches(set)
	}
	var rules []networkingv1.NetworkPolicySpec
	for _, policy := range s.policies {
		if spec.Objects.Find("NetworkPolicy", policy.Name) == nil && selects(policy, spec.Template.Labels) && !selects(policy, pod.Labels) {
			rules = append(rules, policy.Spec)
		}
	}
	for _, object := range spec.Objects.OfKind("NetworkPolicy") {
		if policy := (networkingv1.NetworkPolicy{}); object.Into(&policy) == nil && selects(policy, spec.Template.Labels) {
			rules = append(rules, policy.Spec)
		}
	}
	if spec.Asks && len(s.policies)+len(s.target.Objects.OfKind("NetworkPolicy")) > 0 {
		rules = []networkingv1.NetworkPolicySpec{{
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeEgress}, Egress: []networkingv1.NetworkPolicyEgressRule{{}},
		}}
	}
	own := map[string]string{Label: pod.Name}
	for i, rule := range rules {
		rule.PodSelector = metav1.LabelSelector{MatchLabels: own}
		_, err := s.client.Typed().NetworkingV1().NetworkPolicies(s.target.Namespace).Create(ctx, &networkingv1.NetworkPolicy{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(pod.Name, "-", i), Labels: own}, Spec: rule,
		}, metav1.CreateOptions{FieldManager: kube.Manager})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}
