// Package kubeconfig writes the sandbox's kubeconfig files.
package kubeconfig

import (
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// Write writes a private kubeconfig with a context for each name. It
// has no current context, so that nothing reaches a cluster by accident.
func Write(path string, contexts map[string]*rest.Config) error {
	return clientcmd.WriteToFile(*build(contexts), path)
}

// WriteCurrent writes a kubeconfig for a server that can't be told which context to use.
func WriteCurrent(path string, config *rest.Config) error {
	file := build(map[string]*rest.Config{"sandbox": config})
	file.CurrentContext = "sandbox"
	return clientcmd.WriteToFile(*file, path)
}

func build(contexts map[string]*rest.Config) *api.Config {
	file := api.NewConfig()
	for name, config := range contexts {
		file.Clusters[name] = &api.Cluster{
			Server:                   config.Host,
			TLSServerName:            config.ServerName,
			InsecureSkipTLSVerify:    config.Insecure,
			CertificateAuthority:     config.CAFile,
			CertificateAuthorityData: config.CAData,
		}
		file.AuthInfos[name] = &api.AuthInfo{
			Token:                 config.BearerToken,
			TokenFile:             config.BearerTokenFile,
			Username:              config.Username,
			Password:              config.Password,
			ClientCertificateData: config.CertData,
			ClientKeyData:         config.KeyData,
			Impersonate:           config.Impersonate.UserName,
			ImpersonateGroups:     config.Impersonate.Groups,
			Exec:                  config.ExecProvider,
		}
		file.Contexts[name] = &api.Context{Cluster: name, AuthInfo: name}
	}
	return file
}
