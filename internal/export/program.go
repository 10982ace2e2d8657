package export

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v2"

	"fleet/internal/chart"
	"fleet/internal/config"
	"fleet/internal/inspect"
	"fleet/internal/manifest"
	"fleet/stacks/helmopts"
)

const (
	// providerName and providerVersion are those of the provider in fleet's own stacks.
	providerName    = "cluster"
	providerVersion = "4.32.0"

	releaseType = "kubernetes:helm.sh/v3:Release"
	secretType  = "kubernetes:core/v1:Secret"
	groupType   = "kubernetes:yaml/v2:ConfigGroup"
	chartType   = "kubernetes:helm.sh/v4:Chart"
)

// Program is one cluster's stack, as a directory that Pulumi can run.
type Program struct {
	Cluster string `json:"cluster"`
	Dir     string `json:"dir"`
	// Config is what must be set before the program runs.
	Config []Setting `json:"config"`

	text   []byte
	charts map[string][]byte
}

// Programs works out each cluster's program, for a directory of the cluster's name in dir. It writes nothing.
func Programs(ctx context.Context, inspector *inspect.Inspector, fleet *config.Fleet, clusters []*config.Cluster, dir string) ([]*Program, error) {
	return perCluster(ctx, clusters, func(ctx context.Context, cluster *config.Cluster) (*Program, error) {
		program := &Program{Cluster: cluster.Name, Dir: filepath.Join(dir, cluster.Name), charts: map[string][]byte{}}
		home, err := filepath.Abs(program.Dir)
		if err != nil {
			return nil, err
		}
		d := &draft{Program: program, fleet: fleet, home: home, settings: map[string]string{}}
		d.addProvider(cluster.Connection)
		var after []string
		for _, a := range inUse(cluster) {
			wanted, err := inspector.Want(ctx, a)
			if err != nil {
				return nil, err
			}
			if after, err = d.addAddon(ctx, wanted, after); err != nil {
				return nil, fmt.Errorf("%s: %s: %w", a.Origin, a.Kind.Key, err)
			}
		}
		return program, d.finish()
	})
}

// draft is a program in the making.
type draft struct {
	*Program
	fleet *config.Fleet
	// home is Dir as an absolute path.
	home               string
	resources, outputs yaml.MapSlice
	// settings say, by name, what each secret of the config stands for.
	settings map[string]string
	// discovered tells that a resource so far has had the provider look up the cluster's kinds.
	discovered bool
}

type resource struct {
	Type       string  `yaml:"type"`
	Name       string  `yaml:"name,omitempty"`
	Properties any     `yaml:"properties"`
	Options    options `yaml:"options"`
}

type options struct {
	Version        string   `yaml:"version,omitempty"`
	Provider       string   `yaml:"provider,omitempty"`
	DependsOn      []string `yaml:"dependsOn,omitempty"`
	Protect        bool     `yaml:"protect,omitempty"`
	RetainOnDelete bool     `yaml:"retainOnDelete,omitempty"`
	IgnoreChanges  []string `yaml:"ignoreChanges,omitempty"`
	Aliases        []string `yaml:"aliases,omitempty"`
}

func (d *draft) add(key string, r resource) string {
	d.resources = append(d.resources, yaml.MapItem{Key: key, Value: r})
	return reference(key)
}

// inPlaceOf gives the options of a resource that fleet's own stack knows by this chain of types and this name.
func (d *draft) inPlaceOf(name string, types ...string) options {
	urn := "urn:pulumi:" + strings.Join([]string{d.Cluster, d.fleet.Name, strings.Join(types, "$"), name}, "::")
	return options{Version: providerVersion, Provider: reference(providerName), Aliases: []string{urn}}
}

// relative rewrites an absolute path, so that the program moves with the repository that it is in.
func (d *draft) relative(path string) string {
	if relative, err := filepath.Rel(d.home, path); err == nil {
		return "./" + relative
	}
	return path
}

// addProvider names the cluster outright: like fleet, the program never falls back to the current context.
func (d *draft) addProvider(c config.Connection) {
	properties := map[string]any{"enableServerSideApply": true, "enableSecretMutable": true}
	if c.Context == "" {
		properties["kubeconfig"] = literal(d.setting("kubeconfig", "the text of a kubeconfig whose current context is this cluster"))
	} else {
		properties["context"] = literal(c.Context)
	}
	if c.Kubeconfig != "" {
		properties["kubeconfig"] = literal(d.relative(c.Kubeconfig))
	}
	d.add(providerName, resource{
		Type: "pulumi:providers:kubernetes", Properties: properties,
		// On fleet's stack this keeps the cluster's UID, with which a new address replaces nothing.
		Options: options{Version: providerVersion, IgnoreChanges: []string{"clusterIdentifier"}},
	})
}

// addAddon returns what the next add-on waits for.
func (d *draft) addAddon(ctx context.Context, wanted *inspect.Wanted, after []string) ([]string, error) {
	key := wanted.Kind.Key
	values, objects := wanted.Settings.Fill(d.standIn)
	archive, digest, values, err := wanted.Chart.ForProvider(values)
	if err != nil {
		return nil, err
	}
	// The provider knows a local chart by its path alone, so the path holds the digest.
	file := key + "-" + strings.TrimPrefix(digest, "sha256:")[:16] + ".tgz"
	d.charts[file] = archive

	properties, err := d.releaseProperties(wanted, file, values)
	if err != nil {
		return nil, err
	}
	rendered := &chart.Rendered{}
	if slices.ContainsFunc(wanted.Early(rendered), (*manifest.Object).IsCustom) { // only a render tells whether the chart brings their kinds
		if rendered, err = wanted.RenderAnywhere(ctx); err != nil {
			return nil, err
		}
	}
	early, late := besidesOf(wanted, objects, wanted.Early(rendered))
	release, variable := resource{Type: releaseType, Properties: properties, Options: d.inPlaceOf(key, wanted.Kind.Component, releaseType)}, key
	if release.Options.DependsOn, err = d.addEarly(wanted, early, after); err != nil {
		return nil, err
	}
	if release.Options.Protect = true; key == providerName || key == "pulumi" {
		release.Name, variable = key, key+"Release"
	}
	d.outputs = append(d.outputs, yaml.MapItem{Key: key, Value: reference(variable + ".status")})
	after = []string{d.add(variable, release)}
	group, err := d.addObjects(wanted, late, variable)
	if len(late) > 0 {
		after = append(after, group)
	}
	return after, err
}

// releaseProperties leave to Helm what fleet does itself: waiting, going back, the namespace and validation.
func (d *draft) releaseProperties(wanted *inspect.Wanted, chart string, values map[string]any) (map[string]any, error) {
	o, written := wanted.Options(), wanted.Helm
	o.Chart, o.Postrender, o.CreateNamespace = chart, d.relative(written.Postrender), new(written.CreatesNamespace())
	o.Atomic, o.SkipAwait, o.WaitForJobs = written.Atomic, written.SkipAwait, written.WaitForJobs
	o.Lint, o.Replace, o.DisableOpenapiValidation = written.Lint, written.Replace, written.DisableOpenapiValidation
	o.DisableCRDHooks = o.DisableWebhooks // the provider honours one on install and the other on upgrade
	o.ResetValues = new(true)             // or removing the last value keeps the old ones
	properties, err := asProperties(o)
	if err != nil {
		return nil, err
	}
	escaped, err := escape(values)
	maps.Copy(properties, map[string]any{
		"timeout":         int(math.Ceil(written.WaitLimit().Seconds())),
		"allowNullValues": true, // or the provider drops empty lists
		// All of the values are secret: the provider copies them to other properties of its state.
		"values": map[string]any{"fn::secret": escaped},
	})
	return properties, err
}

// asProperties relies on the options having the names of the provider's inputs.
func asProperties(o helmopts.Options) (properties map[string]any, err error) {
	text, err := json.Marshal(o)
	if err == nil {
		err = json.Unmarshal(text, &properties)
	}
	if err != nil {
		return nil, err
	}
	return escapeMap(properties)
}

func (d *draft) finish() error {
	d.Config = d.listSettings()
	config := map[string]any{}
	for _, setting := range d.Config {
		config[d.qualified(setting.Name)] = map[string]any{"type": "string", "secret": true}
	}
	body, err := yaml.Marshal(struct {
		Name      string         `yaml:"name"`
		Runtime   string         `yaml:"runtime"`
		Config    map[string]any `yaml:"config,omitempty"`
		Resources yaml.MapSlice  `yaml:"resources"`
		Outputs   yaml.MapSlice  `yaml:"outputs,omitempty"`
	}{d.fleet.Name, "yaml", config, d.resources, d.outputs})
	d.text = sign(append([]byte(d.preface()), body...))
	return err
}

func (d *draft) preface() string {
	text := "#\n# The stack " + d.Cluster + ". Each alias is a resource's name in fleet's own stack, which this program can take over.\n"
	if len(d.Config) > 0 {
		text += "#\n# Set these first. Each command asks for its value, or reads it from stdin.\n"
	}
	for _, setting := range d.Config {
		text += fmt.Sprintf("#   %s  # %s\n", setting.Command, setting.From)
	}
	return text + "\n"
}
