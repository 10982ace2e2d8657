package certmanager

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/utils/ptr"

	"fleet/internal/check"
	"fleet/internal/manifest"
	"fleet/internal/workload"
)

// options are what one of cert-manager's programs would run with, whichever chart values set them.
type options struct {
	gatewayAPI, listenerSets bool
	gates                    map[string]bool
	leaderElection           bool
	leaseNamespace           string
	// configFile is the path in the container of the file that the flags override.
	configFile string
	arguments  []string
}

// configFile is the part of a ControllerConfiguration or CAInjectorConfiguration that the checks need.
type configFile struct {
	GatewayAPI struct {
		Enabled           *bool `json:"enabled"`
		EnableListenerSet *bool `json:"enableListenerSet"`
	} `json:"gatewayAPI"`
	// These two are the older spelling of the above.
	EnableGatewayAPI            bool `json:"enableGatewayAPI"`
	EnableGatewayAPIListenerSet bool `json:"enableGatewayAPIListenerSet"`

	FeatureGates   map[string]bool `json:"featureGates"`
	LeaderElection struct {
		Enabled   *bool  `json:"enabled"`
		Namespace string `json:"namespace"`
	} `json:"leaderElectionConfig"`
}

// optionsOf follows cert-manager: it reads the flags to find the file, then the file, then the flags over it.
func optionsOf(ctx context.Context, v *check.Review, d *appsv1.Deployment) (options, error) {
	pod := d.Spec.Template.Spec
	if len(pod.Containers) == 0 {
		return options{}, nil
	}
	container := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return strings.HasSuffix(c.Name, componentOf(d)) })
	main := pod.Containers[max(container, 0)]
	arguments := argumentsOf(main, d.Namespace)
	text, err := mountedFile(ctx, v, d, main, parseOptions("", arguments).configFile)
	return parseOptions(text, arguments), err
}

// parseOptions ignores what it can't read: cert-manager's own complaint about that is the clearer one.
func parseOptions(config string, arguments []string) options {
	var file configFile
	_ = yaml.Unmarshal([]byte(config), &file)
	o := options{gates: file.FeatureGates, arguments: arguments}
	if o.gates == nil {
		o.gates = map[string]bool{}
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.StringVar(&o.configFile, "config", "", "")
	flags.BoolVar(&o.gatewayAPI, "enable-gateway-api", ptr.Deref(file.GatewayAPI.Enabled, file.EnableGatewayAPI), "")
	flags.BoolVar(&o.listenerSets, "enable-gateway-api-listenerset", ptr.Deref(file.GatewayAPI.EnableListenerSet, file.EnableGatewayAPIListenerSet), "")
	flags.BoolVar(&o.leaderElection, "leader-elect", ptr.Deref(file.LeaderElection.Enabled, true), "")
	flags.StringVar(&o.leaseNamespace, "leader-election-namespace", cmp.Or(file.LeaderElection.Namespace, metav1.NamespaceSystem), "")
	gates := flags.StringSlice("feature-gates", nil, "")
	_ = flags.Parse(arguments)
	for _, gate := range *gates {
		name, value, _ := strings.Cut(gate, "=")
		o.gates[strings.TrimSpace(name)], _ = strconv.ParseBool(strings.TrimSpace(value))
	}
	return o
}

// featureGate tells whether a feature gate is on. Its stage's gate, AllAlpha or AllBeta, stands in for one that isn't named.
func (o options) featureGate(name, stage string, byDefault bool) bool {
	for _, gate := range []string{name, stage} {
		if on, named := o.gates[gate]; named {
			return on
		}
	}
	return byDefault
}

// timesGiven counts a flag among the arguments.
func (o options) timesGiven(flag string) (times int) {
	for _, argument := range o.arguments {
		if name, _, _ := strings.Cut(argument, "="); name == "--"+flag {
			times++
		}
	}
	return times
}

// argumentsOf fills in, as the kubelet does, the variables that the pod's own spec gives.
func argumentsOf(container corev1.Container, namespace string) []string {
	var pairs []string
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from == nil {
			pairs = append(pairs, "$("+variable.Name+")", variable.Value)
		} else if from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace" {
			pairs = append(pairs, "$("+variable.Name+")", namespace)
		}
	}
	replacer := strings.NewReplacer(pairs...)
	arguments := slices.Concat(container.Command, container.Args)
	for i, argument := range arguments {
		arguments[i] = replacer.Replace(argument)
	}
	return arguments
}

// mountedFile returns a file that a container has from a ConfigMap, the release's or the cluster's, or else "".
func mountedFile(ctx context.Context, v *check.Review, d *appsv1.Deployment, container corev1.Container, file string) (string, error) {
	for _, mount := range container.VolumeMounts {
		key, within := strings.CutPrefix(path.Clean(file)+"/", path.Clean(mount.MountPath)+"/")
		source := workload.First(d.Spec.Template.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name }).ConfigMap
		if !within || source == nil {
			continue
		}
		key = path.Join(mount.SubPath, key)
		key = cmp.Or(workload.First(source.Items, func(item corev1.KeyToPath) bool { return item.Path == key }).Key, key)
		if own := v.Objects.Find("ConfigMap", source.Name); own != nil {
			content, err := own.Content()
			return manifest.StringsAt(content, "data")[key], err
		}
		if v.Client == nil {
			break
		}
		live, err := v.Client.Typed().CoreV1().ConfigMaps(d.Namespace).Get(ctx, source.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			break
		}
		if err != nil {
			return "", fmt.Errorf("reading ConfigMap %s/%s: %w", d.Namespace, source.Name, err)
		}
		return live.Data[key], nil
	}
	return "", nil
}
