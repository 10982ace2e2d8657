package kube

import (
	"cmp"
	"errors"
	"net"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
)

// inCluster uses the pod's service account. Unlike rest.InClusterConfig it lets
// FLEET_SERVICE_ACCOUNT_DIR name a token that is projected somewhere else.
func inCluster() (*rest.Config, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil, errors.New("--delegate works only in a pod: KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set")
	}
	dir := cmp.Or(os.Getenv("FLEET_SERVICE_ACCOUNT_DIR"), "/var/run/secrets/kubernetes.io/serviceaccount")
	return &rest.Config{
		Host:            "https://" + net.JoinHostPort(host, port),
		BearerTokenFile: filepath.Join(dir, "token"),
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(dir, "ca.crt")},
	}, nil
}
