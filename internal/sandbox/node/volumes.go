package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

var errCantMount = errors.New("can't mount a volume")

// mountedFiles returns the files that a container gets from ConfigMaps, Secrets and its pod's annotations, by their paths.
func (n *Node) mountedFiles(ctx context.Context, pod *corev1.Pod, container corev1.Container) (map[string]string, error) {
	files := map[string]string{}
	for _, mount := range container.VolumeMounts {
		volume, err := n.readVolume(ctx, pod, volumeOf(pod, mount))
		if err != nil {
			return nil, err
		}
		for name, text := range volume {
			switch mount.SubPath {
			case "":
				files[path.Join("/", mount.MountPath, name)] = text
			case name:
				files[path.Join("/", mount.MountPath)] = text
			}
		}
	}
	return files, nil
}

func volumeOf(pod *corev1.Pod, mount corev1.VolumeMount) corev1.Volume {
	// The API server has checked that it exists.
	return pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
}

func (n *Node) readVolume(ctx context.Context, pod *corev1.Pod, volume corev1.Volume) (map[string]string, error) {
	if source := volume.ConfigMap; source != nil {
		configMap, err := n.client.CoreV1().ConfigMaps(pod.Namespace).Get(ctx, source.Name, metav1.GetOptions{})
		return project(configMap.Data, err, source.Items, source.Optional)
	}
	if source := volume.Secret; source != nil {
		secret, err := n.client.CoreV1().Secrets(pod.Namespace).Get(ctx, source.SecretName, metav1.GetOptions{})
		return project(secret.Data, err, source.Items, source.Optional)
	}
	files := map[string]string{}
	for _, item := range ptr.Deref(volume.DownwardAPI, corev1.DownwardAPIVolumeSource{}).Items {
		for key, value := range pod.Annotations {
			if item.FieldRef != nil && item.FieldRef.FieldPath == "metadata.annotations['"+key+"']" {
				files[item.Path] = value
			}
		}
	}
	return files, nil
}

// project turns the outcome of reading a ConfigMap or a Secret into a volume's files.
func project[T string | []byte](data map[string]T, err error, items []corev1.KeyToPath, optional *bool) (map[string]string, error) {
	required := optional == nil || !*optional
	if apierrors.IsNotFound(err) && required {
		return nil, fmt.Errorf("%w: %w", errCantMount, err)
	} else if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	if len(items) == 0 {
		for key := range data {
			items = append(items, corev1.KeyToPath{Key: key, Path: key})
		}
	}
	files := map[string]string{}
	for _, item := range items {
		if text, ok := data[item.Key]; ok {
			files[item.Path] = string(text)
		} else if required {
			return nil, fmt.Errorf("%w: it has no key %q", errCantMount, item.Key)
		}
	}
	return files, nil
}

// replaceFile writes a file so that a process that reads it meanwhile never sees half of it.
func replaceFile(name, text string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(name+"~", []byte(text), 0o600); err != nil {
		return err
	}
	return os.Rename(name+"~", name)
}
