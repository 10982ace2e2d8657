package newaddon

import (
	"context"
	"errors"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleet/internal/addon"
	"fleet/internal/addon/spec"
	"fleet/internal/addon/translate"
	"fleet/internal/check"
	"fleet/internal/kube"
	"fleet/internal/plan"
	"fleet/internal/probe"
)

// greeter is a whole add-on, with a setting, a check and a probe of its own.
type greeter struct{ addon.Default }

type settings struct {
	Greeting string `json:"greeting,omitzero"`
}

func newGreeter() addon.Addon {
	return greeter{addon.Default{Spec: &spec.Kind{
		Key: "greeter", Component: "test:addons:Greeter",
		Release: "greeter", Namespace: "greetings", Chart: "greeter", Version: "1.0.0",
		Settings: reflect.TypeFor[settings](), Translator: translate.Verbatim{},
	}}}
}

const shouting = "shouting"

func (greeter) Checks() check.Checks {
	return check.Checks{Severities: map[string]plan.Severity{shouting: plan.Block}, Static: []func(*check.Review){checkVolume}}
}

func checkVolume(v *check.Review) {
	if greeting, _ := v.Values["greeting"].(string); strings.HasSuffix(greeting, "!") {
		v.Add(shouting, check.Settings{"greeting"}, "the greeting is too loud", "Remove the exclamation mark.")
	}
}

func (greeter) ProbeNeeds(t probe.Target, needs *kube.Needs) {
	needs.Add("", "configmaps", t.Namespace, "get")
}

func (greeter) Probe(ctx context.Context, c *kube.Client, t probe.Target) error {
	live, err := c.Typed().CoreV1().ConfigMaps(t.Namespace).Get(ctx, "greeter", metav1.GetOptions{})
	if err != nil {
		return probe.Unchecked(err)
	}
	if live.Data["greeting"] == "goodbye" {
		return errors.New("the greeter sends its visitors away")
	}
	return nil
}
