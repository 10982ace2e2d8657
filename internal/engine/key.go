package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
)

// With the default backend and no passphrase, fleet makes a key of its own, .fleet/key. Nobody else
// has a copy, so state that has lost that key is lost state, and is rebuilt from the clusters.
// That happens when .fleet is deleted in mid-run, and the run goes on to write checkpoints.

func (e *Engine) usesOwnKey() bool {
	return e.Backend == "" && os.Getenv("PULUMI_CONFIG_PASSPHRASE")+os.Getenv("PULUMI_CONFIG_PASSPHRASE_FILE") == ""
}

func (e *Engine) keyFile() string { return filepath.Join(filepath.Dir(e.localDir), "key") }

// keyLost tells whether a stack was encrypted with a key of fleet's own that is gone. It writes
// nothing, and spends no time on deriving a key while the stack has the backend's own provider.
func (e *Engine) keyLost(ctx context.Context, provider *apitype.SecretsProvidersV1) bool {
	if !e.usesOwnKey() || provider == nil || provider.Type != passphrase.Type {
		return false
	}
	chosen, err := e.readChoice(ctx)
	if err != nil || chosen != nil && !chosen.OwnKey {
		return false // the user has a passphrase, and has only forgotten to set it
	}
	if _, err := os.Stat(e.keyFile()); errors.Is(err, fs.ErrNotExist) {
		return true
	}
	if chosen != nil && saltOf(&chosen.SecretsProvidersV1) == saltOf(provider) {
		return false
	}
	return errors.Is(e.unlock(provider), passphrase.ErrIncorrectPassphrase)
}

func saltOf(provider *apitype.SecretsProvidersV1) string {
	settings, err := stackSettings(provider)
	if err != nil {
		return ""
	}
	return settings.EncryptionSalt
}

// createKey links a finished file into place, so that neither a kill nor a second run leaves half a key.
func createKey(file string) error {
	if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	draft := file + "." + rand.Text()
	defer func() { _ = os.Remove(draft) }()
	if err := os.WriteFile(draft, []byte(rand.Text()+rand.Text()+"\n"), 0o600); err != nil {
		return err
	}
	if err := os.Link(draft, file); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
