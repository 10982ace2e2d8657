package adopt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
	serverinfo "k8s.io/apimachinery/pkg/version"

	"fleet/internal/addon/spec"
	"fleet/internal/config"
	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/platform"
)

const (
	lookTimeout = 20 * time.Second
	// nodesSampled is how many nodes are read for a sign that a platform puts on all of its own.
	nodesSampled = 5
)

// sighting is what a short look at a cluster shows.
type sighting struct {
	// uid is empty for a cluster that wasn't reached.
	uid          string
	distribution string
	kubernetes   *version.Version
	// running has the main object of each add-on that is there.
	running map[*spec.Kind]*unstructured.Unstructured
	// managers has what reconciles those.
	managers map[*spec.Kind]*Managed
	// autoMode is set for EKS Auto Mode, whose nodes answer DNS themselves.
	autoMode bool
	err      error
}

func (s *sighting) look(ctx context.Context, connector *kube.Connector, addons []Addon, name string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, lookTimeout, fmt.Errorf("no answer in %s", lookTimeout))
	defer cancel()
	c, err := connector.Connect(ctx, config.Connection{Context: name})
	if err != nil {
		return err
	}
	defer c.Close()
	if s.uid, err = c.Identify(ctx); err != nil {
		return err
	}

	var server serverinfo.Info
	answer, err := c.Typed().Discovery().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(answer, &server)
	}
	if err == nil {
		s.kubernetes, err = version.ParseGeneric(server.GitVersion)
	}
	if err != nil {
		return fmt.Errorf("reading the Kubernetes version: %w", err)
	}
	if s.distribution, err = distributionOf(ctx, c, server.GitVersion); err != nil {
		return err
	}

	if s.autoMode, err = (platform.Cluster{Client: c, APIVersions: c.APIVersions}).IsAutoMode(ctx); err != nil {
		return err
	}

	deployments, err := listDeployments(ctx, c)
	if err != nil {
		return err
	}
	s.running, s.managers = map[*spec.Kind]*unstructured.Unstructured{}, map[*spec.Kind]*Managed{}
	for _, a := range addons {
		var failure error
		kind := a.Kind()
		s.running[kind], failure = locate(ctx, c, a, deployments)
		if main := s.running[kind]; main != nil {
			s.managers[kind], failure = FirstManaged(ctx, c, a, main)
		}
		err = errors.Join(err, failure)
	}
	return err
}

// distributionOf returns "" for a cluster that shows none of the known signs.
func distributionOf(ctx context.Context, c *kube.Client, gitVersion string) (string, error) {
	for _, name := range []string{"eks", "gke", "k3s", "rke2", "k0s"} {
		if strings.Contains(gitVersion, "-"+name) || strings.Contains(gitVersion, "+"+name) {
			return name, nil
		}
	}
	nodes, err := c.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).List(ctx, metav1.ListOptions{Limit: nodesSampled})
	if err != nil && !apierrors.IsForbidden(err) {
		return "", fmt.Errorf("listing nodes: %w", err)
	}
	if err == nil {
		for _, sign := range [][2]string{
			{"aks", "kubernetes.azure.com/cluster"}, {"gke", "cloud.google.com/gke-nodepool"}, {"doks", "doks.digitalocean.com/node-id"},
			{"kops", "kops.k8s.io/instancegroup"}, {"microk8s", "microk8s.io/cluster"},
		} {
			if slices.ContainsFunc(nodes.Items, func(node metav1.PartialObjectMetadata) bool { return metav1.HasLabel(node.ObjectMeta, sign[1]) }) {
				return sign[0], nil
			}
		}
	}
	for _, sign := range []struct {
		name   string
		object manifest.Ref
	}{
		{"openshift", manifest.Ref{APIVersion: "v1", Kind: "Namespace", Name: "openshift-dns"}},
		{"kubeadm", manifest.Ref{APIVersion: "v1", Kind: "ConfigMap", Name: "kubeadm-config"}},
	} {
		object, err := c.Get(ctx, sign.object, metav1.NamespaceSystem)
		if object != nil {
			return sign.name, nil
		}
		if err != nil && !apierrors.IsForbidden(err) {
			return "", err
		}
	}
	return "", nil
}

// Cluster is what a short look at a cluster shows an add-on. It is zero where there was no look.
type Cluster struct {
	// Distribution is as in "eks" or "kubeadm", and empty where no sign of one was seen.
	Distribution string
	Kubernetes   *version.Version
	// AutoMode is set for EKS Auto Mode.
	AutoMode bool
	// Main is the add-on's main object, or nil if the cluster doesn't run it.
	Main *unstructured.Unstructured
}

// Advice is what a starter file says of one add-on on one cluster.
type Advice struct {
	Comment string
	// Off disables the add-on, and Version pins its chart.
	Off     bool
	Version string
}

func (s *sighting) advise(a Addon, cluster string) (advice Advice) {
	kind := a.Kind()
	if s.running[kind] != nil {
		command := fmt.Sprintf("`fleet adopt -c %s --addon %s --dry-run`", cluster, kind.Key)
		advice.Comment = fmt.Sprintf("%s is already here. %s shows how to take it over.", kind.Key, command)
		if manager := s.managers[kind]; manager != nil {
			advice = Advice{Comment: fmt.Sprintf("%s is managed by %s. To take it over, enable it and see %s.", kind.Key, manager.Name, command), Off: true}
		}
	}
	if own := a.Adoption().Advise; own != nil {
		return own(Cluster{s.distribution, s.kubernetes, s.autoMode, s.running[kind]}, advice)
	}
	return advice
}
