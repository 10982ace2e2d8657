package workload

import (
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"fleet/internal/manifest"
)

// Reference is a place where a pod names a ConfigMap or a Secret.
type Reference struct {
	Kind string
	Name *string
}

// References returns each place where a pod names one.
func References(pod *corev1.PodSpec) (all []Reference) {
	configMap := func(name *string) { all = append(all, Reference{"ConfigMap", name}) }
	secret := func(name *string) { all = append(all, Reference{"Secret", name}) }
	for _, volume := range pod.Volumes {
		switch {
		case volume.ConfigMap != nil:
			configMap(&volume.ConfigMap.Name)
		case volume.Secret != nil:
			secret(&volume.Secret.SecretName)
		case volume.Projected != nil:
			for _, source := range volume.Projected.Sources {
				if source.ConfigMap != nil {
					configMap(&source.ConfigMap.Name)
				} else if source.Secret != nil {
					secret(&source.Secret.Name)
				}
			}
		}
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, source := range container.EnvFrom {
			if source.ConfigMapRef != nil {
				configMap(&source.ConfigMapRef.Name)
			} else if source.SecretRef != nil {
				secret(&source.SecretRef.Name)
			}
		}
		for _, variable := range container.Env {
			if from := variable.ValueFrom; from != nil && from.ConfigMapKeyRef != nil {
				configMap(&from.ConfigMapKeyRef.Name)
			} else if from != nil && from.SecretKeyRef != nil {
				secret(&from.SecretKeyRef.Name)
			}
		}
	}
	return all
}

// ConfigOf returns the ConfigMaps and Secrets among a release's objects that a Deployment's pods read.
func ConfigOf(d *appsv1.Deployment, objects manifest.Set) (config manifest.Set) {
	for _, reference := range References(&d.Spec.Template.Spec) {
		if object := objects.Counterpart(manifest.Ref{APIVersion: "v1", Kind: reference.Kind, Name: *reference.Name}, d.Namespace); object != nil && !slices.Contains(config, object) {
			config = append(config, object)
		}
	}
	return config
}

// Reads tells whether a Deployment's pods read one of some objects, each of which names its namespace.
func Reads(d *appsv1.Deployment, objects []manifest.Ref) bool {
	return slices.ContainsFunc(References(&d.Spec.Template.Spec), func(reference Reference) bool {
		return slices.Contains(objects, manifest.Ref{APIVersion: "v1", Kind: reference.Kind, Namespace: d.Namespace, Name: *reference.Name})
	})
}

// DataFields are the fields of a ConfigMap or a Secret that reach a pod.
var DataFields = []string{"data", "binaryData", "stringData"}

// ConfigDiffers tells whether a Deployment's pods would read other data from the objects than from those before.
func ConfigDiffers(d *appsv1.Deployment, before, objects manifest.Set) bool {
	return slices.ContainsFunc(ConfigOf(d, objects), func(object *manifest.Object) bool {
		earlier := before.Counterpart(object.Ref, d.Namespace)
		if earlier == nil {
			return true
		}
		was, _ := earlier.Content() // only a CRD is left to decode by now
		is, _ := object.Content()
		return slices.ContainsFunc(DataFields, func(field string) bool { return !reflect.DeepEqual(was[field], is[field]) })
	})
}
