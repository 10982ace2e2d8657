package kube

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // a kubeconfig's auth-provider
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/retry"

	"fleet/internal/config"
	"fleet/internal/secret"
	"fleet/internal/tether"
)

// kubeconfigFiles is held while one is read or written, since client-go rewrites them in place.
var kubeconfigFiles sync.Mutex

// Kubeconfig reads the file at path, or for "" those in KUBECONFIG, or ~/.kube/config.
func (c *Connector) Kubeconfig(path string) (*clientcmdapi.Config, error) {
	return c.kubeconfigs.Get(path, func() (*clientcmdapi.Config, error) {
		kubeconfigFiles.Lock()
		defer kubeconfigFiles.Unlock()
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.ExplicitPath, rules.MigrationRules = path, nil
		kubeconfig, err := rules.Load()
		if err != nil {
			return nil, fmt.Errorf("reading the kubeconfig: %w", err)
		}
		return kubeconfig, nil
	})
}

func (c *Connector) fromContext(path, name string) (*rest.Config, error) {
	kubeconfig, err := c.Kubeconfig(path)
	if err != nil {
		return nil, err
	}
	if kubeconfig.Contexts[name] == nil {
		err := fmt.Errorf("there is no context %q in %s", name, cmp.Or(path, "the kubeconfig (KUBECONFIG, else ~/.kube/config)"))
		if nearest := config.Nearest(name, slices.Sorted(maps.Keys(kubeconfig.Contexts))); nearest != "" {
			err = fmt.Errorf("%w; the nearest is %q", err, nearest)
		}
		return nil, err
	}
	credentials, err := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	switch user := kubeconfig.Contexts[name].AuthInfo; {
	case err != nil:
	case credentials.AuthProvider != nil:
		err = c.shareAuthProvider(credentials, kubeconfig.AuthInfos[user].LocationOfOrigin, user)
	case credentials.ExecProvider != nil:
		err = tetherPlugin(credentials)
	}
	if err != nil {
		return nil, fmt.Errorf("context %q: %w", name, err)
	}
	return credentials, nil
}

// shareAuthProvider gives all of a user's contexts one provider, which saves its tokens in the kubeconfig.
// Client-go keeps one for each server, and all but the first would then present a refresh token that is spent.
func (c *Connector) shareAuthProvider(credentials *rest.Config, file, user string) error {
	file, err := filepath.Abs(file)
	if err != nil {
		return err
	}
	if resolved, err := filepath.EvalSymlinks(file); err == nil { // a pipe has no such name
		file = resolved
	}
	saver := &tokenSaver{file: file, user: user, saved: credentials.AuthProvider.Config["refresh-token"], secrets: c.secrets}
	saver.hide(credentials.AuthProvider.Config)
	// Client-go uses the server's address only to tell its providers apart.
	provider, err := rest.GetAuthProvider(file+"\x00"+user, credentials.AuthProvider, saver)
	if err != nil {
		return err
	}
	credentials.AuthProvider = nil
	credentials.Wrap(provider.WrapTransport)
	return nil
}

// tokenSaver writes renewed tokens to the file that defines a user, as kubectl does.
type tokenSaver struct {
	file, user string
	// saved is the refresh token that the file has.
	saved   string
	secrets *secret.Resolver
}

func (s *tokenSaver) hide(settings map[string]string) {
	s.secrets.Add(settings["id-token"], settings["refresh-token"], settings["client-secret"])
}

// Persist is called by the provider, under its lock, after each renewal.
func (s *tokenSaver) Persist(settings map[string]string) error {
	s.hide(settings)
	kubeconfigFiles.Lock()
	defer kubeconfigFiles.Unlock()
	// Client-go fails at once while another program holds the file's lock.
	isLocked := func(err error) bool { return errors.Is(err, fs.ErrExist) }
	err := retry.OnError(wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 7}, isLocked, func() error {
		return clientcmd.PersisterForUser(&clientcmd.ClientConfigLoadingRules{ExplicitPath: s.file}, s.user).Persist(settings)
	})
	if err != nil && settings["refresh-token"] != s.saved {
		return fmt.Errorf("the issuer has replaced the refresh token; make %s writable, and log in again: %w", s.file, err)
	}
	// A read-only kubeconfig loses nothing while its refresh token stays good.
	s.saved = settings["refresh-token"]
	return nil
}

// tetherPlugin bounds an exec plugin's life. Client-go starts it with no deadline, and gives no way to stop it.
func tetherPlugin(credentials *rest.Config) (err error) {
	plugin := *credentials.ExecProvider
	if _, missing := exec.LookPath(plugin.Command); missing == nil { // client-go explains a missing one, with its installHint
		plugin.Command, plugin.Args, err = tether.Command(loginTimeout, plugin.Command, plugin.Args)
		credentials.ExecProvider = &plugin
	}
	return err
}

// blamePlugin names the plugin in an error of client-go's, which names its tether.
func blamePlugin(plugin *clientcmdapi.ExecConfig, err error) error {
	if plugin == nil || tether.Program(plugin.Args) == "" {
		return err
	}
	if before, after, found := strings.Cut(err.Error(), "executable "+plugin.Command); found {
		return errors.New(before + "executable " + tether.Program(plugin.Args) + after)
	}
	return err
}
