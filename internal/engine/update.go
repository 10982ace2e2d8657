package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optpreview"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"fleet/internal/record"
	"fleet/internal/scratch"
	"fleet/stacks"
	"fleet/stacks/helmopts"
)

// Truth is what a cluster was seen to hold.
type Truth struct {
	Stack, ClusterID string
	// Releases has nil for an add-on with no release. Add-ons that it leaves out stay as they are.
	Releases map[string]*record.ReleaseStatus
}

// Update is one run of the engine. It leaves alone the add-ons that have no step.
type Update struct {
	Truth
	// Proxy is the address at which the provider reaches the cluster.
	Proxy string
	Steps []Step
	Log   io.Writer

	around func(write func() error) error
}

// Step installs or upgrades one add-on, and then applies the objects that go beside it.
type Step struct {
	Addon string
	// Release is nil to leave the release as it is. Its Chart is a file name for Archive.
	// The engine reads it only when the release's turn comes.
	Release *helmopts.Options
	Archive []byte
	Objects []stacks.Object
}

func (e *Engine) up(ctx context.Context, update Update) error {
	state, _, err := e.corrected(ctx, update.Truth)
	if err != nil {
		return err
	}
	for _, step := range update.Steps {
		for _, object := range step.Objects {
			// Without an entry it is applied again, whatever the provider remembers of it.
			state.drop(state.childURN(step.Addon, stacks.ObjectType(object), object.Name))
		}
	}
	return e.change(ctx, state, update, func(stack auto.Stack) error {
		_, err := stack.Up(ctx, optup.Exclude(leftOut(state, update)), optup.SuppressOutputs(), optup.SuppressProgress())
		return err
	})
}

// Destroy uninstalls the releases of the update's steps.
func (e *Engine) Destroy(ctx context.Context, update Update) error {
	state, _, err := e.corrected(ctx, update.Truth)
	if err != nil {
		return err
	}
	var components []string
	for _, step := range update.Steps {
		if release := state.find(state.releaseURN(step.Addon)); release != nil {
			release.Protect = false
			components = append(components, string(release.Parent))
		}
	}
	if len(components) == 0 {
		return nil // no target would mean everything
	}
	return e.change(ctx, state, update, func(stack auto.Stack) error {
		_, err := stack.Destroy(ctx, optdestroy.Target(components), optdestroy.TargetDependents(), optdestroy.SuppressOutputs())
		return err
	})
}

func (e *Engine) change(ctx context.Context, state *checkpoint, update Update, operate func(auto.Stack) error) error {
	if err := e.save(ctx, state); err != nil {
		return err
	}
	err := e.run(ctx, state, update, operate)
	return errors.Join(err, e.prune(context.WithoutCancel(ctx), e.historyPrefix(state.stack), 2*keptHistory)) // two files an update
}

// Preview runs the engine's own preview on a scratch copy of the stack.
func (e *Engine) Preview(ctx context.Context, update Update) (map[string]string, error) {
	state, err := e.load(ctx, update.Stack)
	if err != nil {
		return nil, err
	}
	dir, remove, err := scratch.Dir("preview")
	if err != nil {
		return nil, err
	}
	defer remove()
	copied, err := Open(ctx, Options{Project: e.Project, Backend: "file://" + dir})
	if err != nil {
		return nil, err
	}
	if copied.phrase = e.phrase; state.SecretsProviders == nil {
		phrase := rand.Text()
		copied.phrase = func() (string, error) { return phrase, nil }
		state.SecretsProviders, err = copied.newSecretsProvider()
	} else {
		err = e.unlock(state.SecretsProviders)
	}
	if err != nil {
		return nil, err
	}
	if _, err := state.agreeWith(update.Truth); err != nil {
		return nil, err
	}
	if err := copied.save(ctx, state); err != nil {
		return nil, err
	}

	verdicts := map[string]string{}
	for _, step := range update.Steps {
		verdicts[step.Addon] = "same"
	}
	return verdicts, copied.run(ctx, state, update, func(stack auto.Stack) error {
		result, err := stack.Preview(ctx, optpreview.Exclude(leftOut(state, update)), optpreview.SuppressOutputs())
		// Read from the display: an event stream is never closed if the engine dies early.
		for _, line := range regexp.MustCompile(regexp.QuoteMeta(releaseType)+` +(\S+) +(create|update|replace)`).FindAllStringSubmatch(result.StdOut, -1) {
			verdicts[line[1]] = line[2]
		}
		return err
	})
}

// leftOut lists the resources that the update's program doesn't register, which the engine would
// otherwise delete. Targeting the others won't do: a targeted provider takes its resources with it.
func leftOut(state *checkpoint, update Update) (urns []string) {
	registered := map[resource.URN]bool{state.rootURN(): true, state.providerURN(): true}
	for _, step := range update.Steps {
		registered[state.componentURN(step.Addon)] = true
		registered[state.releaseURN(step.Addon)] = step.Release != nil
		for _, object := range step.Objects {
			registered[state.childURN(step.Addon, stacks.ObjectType(object), object.Name)] = true
		}
	}
	for _, entry := range state.Resources {
		if !registered[entry.URN] {
			urns = append(urns, string(entry.URN))
		}
	}
	return urns
}

// run gives the stack a workspace of its own for one operation: they are not safe to share.
func (e *Engine) run(ctx context.Context, state *checkpoint, update Update, operate func(auto.Stack) error) error {
	dir, remove, err := scratch.Dir(workspacePurpose)
	if err != nil {
		return err
	}
	defer remove()

	program := stacks.Cluster{ID: update.ClusterID, Outputs: state.find(state.rootURN()).Outputs, Around: update.around}
	for _, step := range update.Steps {
		program.Steps = append(program.Steps,
			stacks.Step{Addon: step.Addon, Component: state.componentType(step.Addon), Release: step.Release, Objects: step.Objects})
		if step.Release != nil {
			if err := os.WriteFile(filepath.Join(dir, step.Release.Chart), step.Archive, 0o600); err != nil {
				return err
			}
		}
	}
	variables, err := e.variables(state, dir, update.Proxy)
	if err != nil {
		return err
	}
	settings, err := stackSettings(state.SecretsProviders)
	if err != nil {
		return err
	}
	command := &command{log: update.Log}
	space, err := auto.NewLocalWorkspace(ctx,
		auto.WorkDir(dir), auto.PulumiHome(filepath.Join(dir, "home")), auto.Pulumi(command), auto.EnvVars(variables),
		auto.Project(workspace.Project{Name: tokens.PackageName(e.Project), Runtime: workspace.NewProjectRuntimeInfo("go", nil)}),
		auto.Stacks(map[string]workspace.ProjectStack{state.stack: *settings}),
		auto.Program(program.Run))
	if err != nil {
		return err
	}
	stack, err := auto.SelectStack(ctx, state.stack, space)
	if err != nil {
		return err
	}
	if err = operate(stack); command.failure != nil {
		return command.failure // the Automation API's own error holds all that the engine printed
	}
	return err
}

// variables returns the engine's environment, and writes the kubeconfig that it names.
func (e *Engine) variables(state *checkpoint, dir, proxy string) (map[string]string, error) {
	variables := map[string]string{
		"GOGC":               cmp.Or(os.Getenv("GOGC"), "400"), // set from outside, it covers package init too
		"KUBECONFIG":         filepath.Join(dir, "kubeconfig"),
		"PULUMI_BACKEND_URL": e.url,
		"TMPDIR":             dir, // so that what Pulumi and Helm leave when they are killed goes with the workspace

		"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION":   "true",
		"PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS": "true",
		"PULUMI_DIY_BACKEND_NO_LEGACY_WARNING":          "true", // looking for legacy stacks lists the whole backend
		"PULUMI_IGNORE_AMBIENT_PLUGINS":                 "true",
		"PULUMI_K8S_CLIENT_BURST":                       "1000",
		"PULUMI_K8S_CLIENT_QPS":                         "1000",
		"PULUMI_K8S_ENABLE_PATCH_FORCE":                 "true",
		"PULUMI_SKIP_UPDATE_CHECK":                      "true",
	}
	if state.SecretsProviders.Type == passphrase.Type {
		phrase, err := e.phrase()
		if err != nil {
			return nil, err
		}
		variables["PULUMI_CONFIG_PASSPHRASE"] = phrase
	}
	return variables, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{stacks.ProviderName: {Server: proxy}},
		Contexts:       map[string]*clientcmdapi.Context{stacks.ProviderName: {Cluster: stacks.ProviderName}},
		CurrentContext: stacks.ProviderName,
	}, variables["KUBECONFIG"])
}
