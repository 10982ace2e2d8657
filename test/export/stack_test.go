package export_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3"
	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
	"fleet/internal/record"
	"fleet/internal/sandbox/sandboxtest"
)

const (
	project = "acme.io"
	// name is that of each test's cluster, and so of its stack.
	name           = "eu-1"
	checkpointFile = ".fleet/state/.pulumi/stacks/" + project + "/" + name + ".json"
)

func TestMain(m *testing.M) { os.Exit(sandboxtest.Main(m)) }

// engine stands in for the pulumi command: Pulumi's own up and preview and the
// Kubernetes provider, as they are linked into fleet. It has no stack commands.
type engine struct{ *fleettest.Project }

func (engine) Version() semver.Version { return sdk.Version }

func (e engine) Run(ctx context.Context, dir string, _ io.Reader, _, _ []io.Writer, variables []string, args ...string) (string, string, int, error) {
	if args[0] == "stack" {
		if args[1] == "history" {
			return "[]", "", 0, nil
		}
		return "{}", "", 0, nil
	}
	command := exec.CommandContext(ctx, fleettest.Binary(e.T), append(args, "--skip-plugin-pre-install")...)
	command.Args[0], command.Dir, command.Env = "fleet-engine", dir, append(e.Command().Env, variables...)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var output bytes.Buffer
	command.Stdout, command.Stderr = &output, &output
	if _, err := command.StdinPipe(); err != nil { // the engine ends when its stdin closes
		return "", "", -1, err
	}
	err := command.Run()
	return output.String(), "", command.ProcessState.ExitCode(), err
}

// stack is a stack in the project's default backend.
type stack struct {
	auto.Stack
	*fleettest.Project
}

// openStack does what `pulumi stack select --create` and `pulumi config set --secret` would in dir.
func openStack(p *fleettest.Project, dir string, secrets map[string]string, program pulumi.RunFunc) stack {
	t := p.T
	if _, err := os.Stat(p.Path(checkpointFile)); err != nil {
		p.WriteFile(".fleet/key", "a passphrase")
		p.WriteFile(".fleet/state/.pulumi/meta.yaml", "version: 1\n")
		p.WriteFile(checkpointFile, fmt.Sprintf(`{"version": 3, "checkpoint": {"stack": "organization/%s/%s"}}`, project, name))
	}
	salt, manager, err := passphrase.NewPassphraseSecretsManager(string(bytes.TrimSpace([]byte(p.ReadFile(".fleet/key")))))
	require.NoError(t, err)
	settings := workspace.ProjectStack{EncryptionSalt: salt, Config: config.Map{}}
	for key, value := range secrets {
		encrypted, err := manager.Encrypter().EncryptValue(t.Context(), value)
		require.NoError(t, err)
		settings.Config[config.MustMakeKey(project, key)] = config.NewSecureValue(encrypted)
	}
	require.NoError(t, settings.Save(filepath.Join(dir, "Pulumi."+name+".yaml")))

	space, err := auto.NewLocalWorkspace(t.Context(), auto.WorkDir(dir), auto.PulumiHome(t.TempDir()), auto.Pulumi(engine{p}), auto.Program(program),
		auto.EnvVars(map[string]string{
			"PULUMI_BACKEND_URL":                          "file://" + p.Path(".fleet/state"),
			"PULUMI_CONFIG_PASSPHRASE_FILE":               p.Path(".fleet/key"),
			"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
			"PULUMI_SKIP_UPDATE_CHECK":                    "true",
		}))
	require.NoError(t, err)
	selected, err := auto.SelectStack(t.Context(), name, space)
	require.NoError(t, err)
	return stack{selected, p}
}

// up returns what the engine printed.
func (s stack) up() string {
	s.T.Helper()
	result, err := s.Up(s.T.Context())
	require.NoError(s.T, err)
	return result.StdOut
}

func resources(p *fleettest.Project) []apitype.ResourceV3 {
	var stored struct{ Checkpoint apitype.CheckpointV3 }
	require.NoError(p.T, json.Unmarshal([]byte(p.ReadFile(checkpointFile)), &stored))
	return stored.Checkpoint.Latest.Resources
}

// requireOutputs compares the stack's outputs, which must be plain, with Helm's own record.
func (s stack) requireOutputs(revision int, keys ...string) {
	s.T.Helper()
	text, err := json.Marshal(resources(s.Project)[0].Outputs)
	require.NoError(s.T, err)
	var outputs map[string]*record.ReleaseStatus
	require.NoError(s.T, json.Unmarshal(text, &outputs))
	require.Len(s.T, outputs, len(keys))
	for _, key := range keys {
		live := s.Clusters[name].Release(key)
		require.Equal(s.T, live, outputs[key], string(text))
		require.Equal(s.T, []any{"deployed", revision}, []any{live.Status, live.Revision}, key)
	}
}

func assertHidden(t testing.TB, text string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		for _, form := range []string{secret, base64.StdEncoding.EncodeToString([]byte(secret))} {
			assert.False(t, bytes.Contains([]byte(text), []byte(form)), "%s is there in plain text", form)
		}
	}
}
