package proxy

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"fleet/internal/kube"
	"fleet/internal/manifest"
)

// Protection is what the proxy asks, at the moment of the write, before Helm takes something away.
// The zero value lets nothing be deleted or scaled down. Its functions are called concurrently.
type Protection struct {
	// Keep returns why an object must not be deleted, or "" if it may be.
	Keep func(ctx context.Context, live *unstructured.Unstructured) (reason string, err error)
	// MayShrink tells whether a workload may be given fewer replicas than it has.
	MayShrink func(live *unstructured.Unstructured) bool
}

// protector holds Helm's writes to a Protection.
type protector struct {
	// read returns the object at a path of the API, or nil.
	read func(ctx context.Context, at string) (*unstructured.Unstructured, error)

	mu    sync.Mutex
	rules Protection
	// hidden are the paths of the objects that were kept under the current rules.
	hidden map[string]bool
	kept   map[string]string
}

// Protect sets the rules for the next Helm operation through the proxy.
func (p *Proxy) Protect(rules Protection) {
	p.protector.mu.Lock()
	defer p.protector.mu.Unlock()
	p.protector.rules = rules
	clear(p.protector.hidden)
}

// Kept has a sentence for each object that Helm would have deleted, and the proxy has kept.
func (p *Proxy) Kept() []string {
	p.protector.mu.Lock()
	defer p.protector.mu.Unlock()
	return slices.Sorted(maps.Values(p.protector.kept))
}

func newProtector(read func(context.Context, string) (*unstructured.Unstructured, error)) *protector {
	return &protector{read: read, hidden: map[string]bool{}, kept: map[string]string{}}
}

func readPath(ctx context.Context, c *kube.Client, at string) (*unstructured.Unstructured, error) {
	data, err := c.Typed().Discovery().RESTClient().Get().AbsPath(at).DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", at, err)
	}
	live := &unstructured.Unstructured{}
	return live, live.UnmarshalJSON(data)
}

func (p *protector) current(at string) (rules Protection, hidden bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.rules, p.hidden[at]
}

// hides tells whether a request is to be answered with "not found". That is how an object
// is kept: Helm goes on as if it were gone, where a refusal would leave an uninstall stuck.
// Helm then waits for it to disappear, so later reads get the same answer.
func (p *protector) hides(ctx context.Context, method, at string) (bool, error) {
	rules, hidden := p.current(at)
	if hidden || method != http.MethodDelete || strings.Contains(at, "/secrets/sh.helm.release.v1.") {
		return hidden, nil
	}
	live, err := p.read(ctx, at)
	if err != nil || live == nil {
		return live == nil && err == nil, err
	}
	reason := "this step deletes nothing"
	if rules.Keep != nil {
		if reason, err = rules.Keep(ctx, live); err != nil {
			reason = "fleet couldn't tell whether it is safe to delete: " + err.Error()
		}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if reason == "" {
		delete(p.kept, at)
		return false, nil
	}
	p.hidden[at], p.kept[at] = err == nil, fmt.Sprintf("%s was kept: %s", manifest.RefOf(live), reason)
	return err == nil, err
}

// withReplicas keeps one of Helm's writes from scaling a workload down. Helm resets the count to
// the manifest's at every upgrade and rollback, and to one pod where a chart stops rendering it.
func (p *protector) withReplicas(ctx context.Context, method, contentType, at string, body []byte) ([]byte, error) {
	replaces := method == http.MethodPut
	merges := contentType == string(types.StrategicMergePatchType) || contentType == string(types.MergePatchType)
	if !strings.HasPrefix(at, "/apis/") || !replaces && !merges {
		return body, nil
	}
	var object map[string]any
	if err := json.Unmarshal(body, &object); err != nil {
		return nil, err
	}
	spec := field[map[string]any](object, "spec")
	written, named := spec["replicas"]
	if spec == nil || !replaces && !named {
		return body, nil
	}
	live, err := p.read(ctx, at)
	if err != nil || live == nil {
		return body, err
	}
	rules, _ := p.current(at)
	have := field[int64](live.Object, "spec", "replicas")
	want, counted := written.(int64)
	// No autoscaler wakes a workload that has no pods, so that one gets the server's default.
	if have == 0 || counted && (want >= have || rules.MayShrink != nil && rules.MayShrink(live)) {
		return body, nil
	}
	if replaces {
		spec["replicas"] = have // the body has a resourceVersion, so a count that has moved since is a conflict
	} else {
		delete(spec, "replicas")
	}
	return json.Marshal(object)
}
