package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"

	"fleet/internal/kube"
	"fleet/internal/manifest"
	"fleet/internal/memo"
)

// Condition is one of the file's probe.ready.
type Condition struct {
	// Of has what an object must fit. Only its Kind is always set.
	Of manifest.Ref
	// Expression is CEL.
	Expression string
}

// fields are an object's top-level keys that an expression may start from. It has the whole object as self.
var fields = []string{"apiVersion", "kind", "metadata", "spec", "status", "data"}

// costLimit ends an expression that would run for seconds. It is what the API server gives a CRD's rule.
const costLimit = 1_000_000

var (
	environment = sync.OnceValues(func() (*cel.Env, error) {
		options := []cel.EnvOption{cel.Variable("self", cel.DynType), cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(), ext.Strings()}
		for _, field := range fields {
			options = append(options, cel.Variable(field, cel.DynType))
		}
		return cel.NewEnv(options...)
	})
	programs = memo.New[string, cel.Program](256)
)

// CheckExpression returns what is wrong with an expression, or nil.
func CheckExpression(expression string) error {
	_, err := compile(expression)
	return err
}

func compile(expression string) (cel.Program, error) {
	return programs.Get(expression, func() (cel.Program, error) {
		env, err := environment()
		if err != nil {
			return nil, err
		}
		tree, issues := env.Compile(expression)
		if issues.Err() != nil {
			return nil, errors.New(strings.TrimSuffix(issues.Errors()[0].Message, " (in container '')"))
		}
		if gives := tree.OutputType(); !gives.IsExactType(cel.BoolType) && !gives.IsExactType(cel.DynType) {
			return nil, fmt.Errorf("it gives a value of type %s, and not true or false", gives)
		}
		return env.Program(tree, cel.CostLimit(costLimit))
	})
}

// Subjects returns the objects that a condition is about.
func (c Condition) Subjects(objects manifest.Set, namespace string) (refs []manifest.Ref) {
	fits := func(wanted, has string) bool { return wanted == "" || wanted == has }
	for _, o := range objects {
		if strings.EqualFold(c.Of.Kind, o.Kind) && fits(c.Of.APIVersion, o.APIVersion) && fits(c.Of.Name, o.Name) &&
			(fits(c.Of.Namespace, o.Namespace) || o.Namespace == "" && c.Of.Namespace == namespace) {
			refs = append(refs, o.Ref)
		}
	}
	if refs == nil && c.Of.APIVersion != "" && c.Of.Name != "" {
		return []manifest.Ref{c.Of}
	}
	return refs
}

// awaitConditions waits until all of the file's conditions hold at once.
func awaitConditions(ctx context.Context, c *kube.Client, t Target) error {
	var checks []func(context.Context) error
	for _, condition := range t.Ready {
		for _, ref := range condition.Subjects(slices.Concat(t.Objects, t.Beside), t.Namespace) {
			checks = append(checks, func(ctx context.Context) error { return condition.check(ctx, c, t, ref) })
		}
	}
	return pollAll(ctx, checks)
}

func (c Condition) check(ctx context.Context, client *kube.Client, t Target, ref manifest.Ref) error {
	program, err := compile(c.Expression)
	if err != nil {
		return Final(Unchecked(err))
	}
	live, err := client.Get(ctx, ref, t.Namespace)
	if err != nil {
		return Unchecked(err)
	}
	if live == nil {
		return fmt.Errorf("waiting for %s to exist", ref)
	}
	scope := map[string]any{"self": live.Object}
	for _, field := range fields {
		if scope[field] = live.Object[field]; scope[field] == nil {
			scope[field] = map[string]any{}
		}
	}
	waiting := fmt.Sprintf("waiting for %s to meet %s", ref, c.Expression)
	switch result, _, err := program.Eval(scope); {
	case err != nil: // as for a field that its controller is yet to write
		return errors.New(waiting + ": " + t.Quote(ctx, err.Error(), describing(ref.Kind, live.GetNamespace(), ref.Name)))
	case result.Value() != true:
		return errors.New(waiting)
	case isStale(live):
		return fmt.Errorf("waiting for %s to be seen by its controller", ref)
	}
	return nil
}
