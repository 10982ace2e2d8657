package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/pkg/v3/secrets/cloud"
	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

// Ready shows that the stack can be decrypted and the backend written.
func (e *Engine) Ready(ctx context.Context, stack string) error {
	if _, err := e.prepare(); err != nil {
		return err
	}
	state, err := e.load(ctx, stack)
	if err != nil || state.SecretsProviders == nil {
		return err
	}
	return e.unlock(state.SecretsProviders)
}

// prepareForWriting sets the backend up, and returns the secrets provider for new stacks.
// The first one chosen is kept in the backend: a fresh runner has no stack settings,
// and Pulumi would fall back to a passphrase with a new salt.
func (e *Engine) prepareForWriting(ctx context.Context) (*apitype.SecretsProvidersV1, error) {
	if err := e.makeLocalDir(); err != nil {
		return nil, err
	}
	if err := e.checkLayout(ctx); err != nil {
		return nil, err
	}
	chosen, err := e.readChoice(ctx)
	if err != nil {
		return nil, err
	}
	var provider *apitype.SecretsProvidersV1
	if chosen != nil {
		provider = &chosen.SecretsProvidersV1
		err = e.unlock(provider)
	}
	if chosen == nil || chosen.OwnKey && e.usesOwnKey() && errors.Is(err, passphrase.ErrIncorrectPassphrase) {
		provider, err = e.newSecretsProvider()
	}
	if err != nil {
		return nil, err
	}
	// Written every time, to find a full disk or a read-only account before a cluster is changed.
	data, err := json.Marshal(choice{*provider, provider.Type == passphrase.Type && e.usesOwnKey()})
	if err != nil {
		return nil, err
	}
	return provider, e.write(ctx, e.ownKey(choiceFile), data)
}

const choiceFile = "secrets-provider.json"

// choice is the secrets provider that the backend's new stacks get.
type choice struct {
	apitype.SecretsProvidersV1
	// OwnKey tells that the passphrase is the key that fleet made.
	OwnKey bool `json:"ownKey,omitempty"`
}

// readChoice returns nil for a backend that has none yet.
func (e *Engine) readChoice(ctx context.Context) (*choice, error) {
	data, err := e.read(ctx, e.ownKey(choiceFile))
	if data == nil || err != nil {
		return nil, err
	}
	chosen := &choice{}
	if err := json.Unmarshal(data, chosen); err != nil {
		return nil, fmt.Errorf("%s in the state backend is corrupt; restore it, or delete it and fleet writes it again: %w", e.ownKey(choiceFile), err)
	}
	return chosen, nil
}

func (e *Engine) newSecretsProvider() (*apitype.SecretsProvidersV1, error) {
	var manager secrets.Manager
	var err error
	if wanted := cmp.Or(e.wantedProvider(), passphrase.Type); wanted != passphrase.Type {
		manager, err = cloud.NewCloudSecretsManager(&workspace.ProjectStack{}, wanted, false)
	} else if phrase, phraseErr := e.phrase(); phraseErr != nil {
		return nil, phraseErr
	} else {
		_, manager, err = passphrase.NewPassphraseSecretsManager(phrase)
	}
	if err != nil {
		return nil, fmt.Errorf("state.secretsProvider: %w", err)
	}
	return &apitype.SecretsProvidersV1{Type: manager.Type(), State: manager.State()}, nil
}

func (e *Engine) wantedProvider() string {
	if e.SecretsProvider == "default" {
		return passphrase.Type
	}
	return e.SecretsProvider
}

// unlock shows that a secrets provider opens, once for all the stacks that share it.
func (e *Engine) unlock(provider *apitype.SecretsProvidersV1) error {
	settings, err := stackSettings(provider)
	if err != nil {
		return err
	}
	_, err = e.unlocked.Get(settings.EncryptionSalt+settings.EncryptedKey, func() (struct{}, error) {
		return struct{}{}, e.tryUnlocking(provider, settings)
	})
	return err
}

func (e *Engine) tryUnlocking(provider *apitype.SecretsProvidersV1, settings *workspace.ProjectStack) error {
	if chosen := cmp.Or(settings.SecretsProvider, passphrase.Type); e.wantedProvider() != "" && e.wantedProvider() != chosen {
		chosen, _, _ = strings.Cut(chosen, "?")
		return fmt.Errorf("the state is encrypted with %s, which is not the file's state.secretsProvider; "+
			"change the file back, or name an empty backend and `fleet up` rebuilds the state there", chosen)
	}
	if provider.Type == cloud.Type {
		if _, err := cloud.NewCloudSecretsManagerFromState(provider.State); err != nil {
			return fmt.Errorf("opening the state's secrets provider: %w", err)
		}
		return nil
	}
	phrase, err := e.phrase()
	if err != nil {
		return err
	}
	if _, err := passphrase.GetPassphraseSecretsManager(phrase, settings.EncryptionSalt); err != nil {
		return fmt.Errorf("the state in %s doesn't open: %w. Set the right PULUMI_CONFIG_PASSPHRASE; "+
			"if it is lost, delete the state and `fleet up` rebuilds it from the clusters", e.shown(), err)
	}
	return nil
}

// stackSettings is the Pulumi.<stack>.yaml that goes with a secrets provider.
func stackSettings(provider *apitype.SecretsProvidersV1) (*workspace.ProjectStack, error) {
	settings := &workspace.ProjectStack{}
	switch provider.Type {
	case passphrase.Type:
		return settings, passphrase.EditProjectStack(settings, provider.State)
	case cloud.Type:
		return settings, cloud.EditProjectStack(settings, provider.State)
	}
	return nil, fmt.Errorf("the state names a secrets provider of the unknown type %q", provider.Type)
}

func (e *Engine) passphrase() (string, error) {
	// CI systems turn a secret that was never set into an empty variable.
	if phrase := os.Getenv("PULUMI_CONFIG_PASSPHRASE"); phrase != "" {
		return phrase, nil
	}
	file := os.Getenv("PULUMI_CONFIG_PASSPHRASE_FILE")
	if file == "" && e.Backend != "" {
		return "", fmt.Errorf("the state backend %s needs a key for its secrets: set PULUMI_CONFIG_PASSPHRASE "+
			"or PULUMI_CONFIG_PASSPHRASE_FILE, or state.secretsProvider in fleet.yaml", e.shown())
	}
	if file == "" {
		file = e.keyFile()
		if err := createKey(file); err != nil {
			return "", fmt.Errorf("making a key for the state: %w", err)
		}
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("reading the state's passphrase: %w", err)
	}
	if phrase := strings.TrimSpace(string(data)); phrase != "" {
		return phrase, nil
	}
	return "", fmt.Errorf("the passphrase file %s is empty", file)
}
