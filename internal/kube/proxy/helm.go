package proxy

import (
	"helm.sh/helm/v3/pkg/action"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Helm returns Helm's configuration for the releases in a namespace.
func (p *Proxy) Helm(namespace string) (*action.Configuration, error) {
	config := &rest.Config{Host: p.URL, QPS: -1, WarningHandler: rest.NoWarnings{}}
	discoverer, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	helm := &action.Configuration{}
	return helm, helm.Init(&helmAccess{config, memory.NewMemCacheClient(discoverer), namespace}, namespace, "secret", func(string, ...any) {})
}

// helmAccess is Helm's way to a cluster. Its stock one reads the user's kubeconfig and caches on disk.
type helmAccess struct {
	config    *rest.Config
	discovery discovery.CachedDiscoveryInterface
	namespace string
}

func (h *helmAccess) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(h.config), nil }

func (h *helmAccess) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return h.discovery, nil
}

func (h *helmAccess) ToRESTMapper() (meta.RESTMapper, error) {
	return restmapper.NewDeferredDiscoveryRESTMapper(h.discovery), nil
}

func (h *helmAccess) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{},
		&clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: h.namespace}})
}
