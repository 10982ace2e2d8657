package engine

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/pkg/v3/secrets/cloud"
	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
)

const (
	hashKeyFile = "hash-key.json"
	// settling is how long a new hash key is left for another shard's to overwrite, so that both then read the same one.
	settling = time.Second
)

// sealedKey is the hash key as the backend holds it: encrypted like any secret in the state.
type sealedKey struct {
	Provider   apitype.SecretsProvidersV1 `json:"provider"`
	Ciphertext string                     `json:"ciphertext"`
}

// HashKey returns the key of the hashes by which runs tell each other that two clusters get the same
// secret. Without it, whoever can read the backend could test guesses of that secret against them.
// With create it makes one where there is none. Otherwise it writes nothing, and may return "".
func (e *Engine) HashKey(ctx context.Context, create bool) (string, error) {
	key, err := e.readHashKey(ctx)
	lost := e.usesOwnKey() && errors.Is(err, passphrase.ErrIncorrectPassphrase)
	if !create || key != "" || err != nil && !lost {
		return key, err
	}
	provider, err := e.prepare()
	if err != nil {
		return "", err
	}
	manager, err := e.managerOf(provider)
	if err != nil {
		return "", err
	}
	sealed := sealedKey{Provider: *provider}
	if sealed.Ciphertext, err = manager.Encrypter().EncryptValue(ctx, rand.Text()+rand.Text()); err != nil {
		return "", err
	}
	// Unlocking takes a while, in which another shard may have made the key.
	if key, err := e.readHashKey(ctx); key != "" {
		return key, err
	}
	if err := e.writeJSON(ctx, e.ownKey(hashKeyFile), sealed); err != nil {
		return "", err
	}
	if e.Backend != "" {
		time.Sleep(settling)
	}
	return e.readHashKey(ctx)
}

func (e *Engine) readHashKey(ctx context.Context) (string, error) {
	data, err := e.read(ctx, e.ownKey(hashKeyFile))
	if data == nil || err != nil {
		return "", err
	}
	var sealed sealedKey
	if err := json.Unmarshal(data, &sealed); err != nil {
		return "", fmt.Errorf("%s in the state backend is corrupt; delete it and fleet makes another: %w", e.ownKey(hashKeyFile), err)
	}
	if e.keyLost(ctx, &sealed.Provider) {
		return "", passphrase.ErrIncorrectPassphrase
	}
	manager, err := e.managerOf(&sealed.Provider)
	if err != nil {
		return "", err
	}
	return manager.Decrypter().DecryptValue(ctx, sealed.Ciphertext)
}

func (e *Engine) managerOf(provider *apitype.SecretsProvidersV1) (secrets.Manager, error) {
	if err := e.unlock(provider); err != nil {
		return nil, err
	}
	if provider.Type == cloud.Type {
		return cloud.NewCloudSecretsManagerFromState(provider.State)
	}
	phrase, err := e.phrase()
	if err != nil {
		return nil, err
	}
	return passphrase.GetPassphraseSecretsManager(phrase, saltOf(provider))
}
