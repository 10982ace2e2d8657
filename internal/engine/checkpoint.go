package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"k8s.io/apimachinery/pkg/runtime"

	"fleet/internal/addon/helmchart"
	"fleet/internal/addon/spec"
	"fleet/internal/plan"
	"fleet/internal/record"
	"fleet/stacks"
)

const (
	providerType = "pulumi:providers:kubernetes"
	releaseType  = "kubernetes:helm.sh/v3:Release"
)

var errNewerCheckpoint = errors.New("a newer Pulumi wrote it; upgrade fleet")

// checkpoint is a stack's state as stored. Its secrets stay encrypted throughout.
type checkpoint struct {
	addons spec.Kinds
	apitype.DeploymentV3
	project, stack string
	version        int
	features       []string
}

func decodeCheckpoint(o Options, stack string, data []byte) (*checkpoint, error) {
	c := &checkpoint{addons: o.Addons, project: o.Project, stack: stack, version: apitype.DeploymentSchemaVersionCurrent}
	if data == nil {
		return c, nil
	}
	var versioned apitype.VersionedCheckpoint
	var stored apitype.CheckpointV3
	if err := json.Unmarshal(data, &versioned); err != nil {
		return nil, err
	}
	if versioned.Version > apitype.DeploymentSchemaVersionLatest {
		return nil, errNewerCheckpoint
	}
	if versioned.Version < c.version {
		return nil, fmt.Errorf("it has the unknown version %d", versioned.Version)
	}
	if err := json.Unmarshal(versioned.Checkpoint, &stored); err != nil {
		return nil, err
	}
	c.version, c.features = versioned.Version, versioned.Features
	if stored.Latest != nil {
		c.DeploymentV3 = *stored.Latest
	}
	if slices.ContainsFunc(c.Resources, func(r apitype.ResourceV3) bool { return !r.URN.IsValid() }) {
		return nil, errors.New("a resource has no valid URN")
	}
	return c, nil
}

func (c *checkpoint) encode() ([]byte, error) {
	c.Manifest.Time = time.Now()
	stored, err := json.Marshal(apitype.CheckpointV3{
		Stack: tokens.QName("organization/" + c.project + "/" + c.stack), Latest: &c.DeploymentV3,
	})
	if err != nil {
		return nil, err
	}
	return json.MarshalIndent(apitype.VersionedCheckpoint{Version: c.version, Features: c.features, Checkpoint: stored}, "", "  ")
}

// The URNs are stored by users: they never change.

func (c *checkpoint) urn(parent, kind, name string) resource.URN {
	return resource.NewURN(tokens.QName(c.stack), tokens.PackageName(c.project), tokens.Type(parent), tokens.Type(kind), name)
}

func (c *checkpoint) rootURN() resource.URN {
	return resource.DefaultRootStackURN(tokens.QName(c.stack), tokens.PackageName(c.project))
}

func (c *checkpoint) providerURN() resource.URN { return c.urn("", providerType, stacks.ProviderName) }

func (c *checkpoint) componentURN(key string) resource.URN {
	return c.urn("", c.componentType(key), key)
}

func (c *checkpoint) childURN(key, kind, name string) resource.URN {
	return c.urn(c.componentType(key), kind, name)
}

func (c *checkpoint) releaseURN(key string) resource.URN { return c.childURN(key, releaseType, key) }

func (c *checkpoint) componentType(key string) string {
	if kind, builtIn := c.addons.Named(key); builtIn {
		return kind.Component
	}
	return helmchart.Kind(key).Component
}

// find returns a pointer that is good until resources are added or dropped.
func (c *checkpoint) find(urn resource.URN) *apitype.ResourceV3 {
	if i := slices.IndexFunc(c.Resources, func(r apitype.ResourceV3) bool { return r.URN == urn }); i >= 0 {
		return &c.Resources[i]
	}
	return nil
}

func (c *checkpoint) ensure(entry apitype.ResourceV3) *apitype.ResourceV3 {
	if c.find(entry.URN) == nil {
		entry.Type = entry.URN.Type()
		c.Resources = append(c.Resources, entry)
	}
	return c.find(entry.URN)
}

func (c *checkpoint) drop(urn resource.URN) {
	c.Resources = slices.DeleteFunc(c.Resources, func(r apitype.ResourceV3) bool { return r.URN == urn })
}

func (c *checkpoint) summary() plan.Stack {
	stack := plan.Stack{
		Outputs: map[string]record.ReleaseStatus{}, Releases: map[string]record.ReleaseStatus{},
		Rebuilt: map[string]bool{}, Objects: map[plan.StackObject]bool{},
		Interrupted: len(c.PendingOperations) > 0,
	}
	for _, entry := range c.Resources {
		switch {
		case entry.URN == c.rootURN():
			for key, output := range entry.Outputs {
				stack.Outputs[key] = statusFrom(output)
			}
		case entry.URN == c.providerURN():
			stack.ClusterID, _ = entry.Inputs["clusterIdentifier"].(string)
		case entry.Type == releaseType:
			stack.Releases[entry.URN.Name()] = statusFrom(entry.Outputs["status"])
			stack.Rebuilt[entry.URN.Name()] = entry.Inputs["chart"] == nil
		case entry.Custom:
			stack.Objects[objectOf(entry)] = true
		}
	}
	return stack
}

func objectOf(entry apitype.ResourceV3) (object plan.StackObject) {
	if object.Key = string(entry.Type.Name()) + "/" + entry.URN.Name(); entry.Parent.IsValid() {
		object.Addon = entry.Parent.Name()
	}
	return object
}

// statusFrom gives the zero status for anything else, which then agrees with no release.
func statusFrom(output any) (status record.ReleaseStatus) {
	if fields, ok := output.(map[string]any); ok {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status)
	}
	return status
}

// agreeWith makes the checkpoint agree with the cluster, and tells whether that changed it.
// The provider diffs inputs and never looks at the cluster, so an entry that is wrong
// is cut down to its ID and status: the next update then upgrades it in place. Importing
// the release instead would store its values in plain text.
func (c *checkpoint) agreeWith(truth Truth) (changed bool, err error) {
	before := c.summary()
	changed = before.Interrupted || before.ClusterID == ""
	c.PendingOperations = nil
	c.ensure(apitype.ResourceV3{URN: c.rootURN()})
	identity := map[string]any{"clusterIdentifier": truth.ClusterID, "context": stacks.ProviderName, "kubeconfig": ""}
	provider := c.ensure(apitype.ResourceV3{
		URN: c.providerURN(), Custom: true, ID: resource.ID(uuid.NewString()), Parent: c.rootURN(), Inputs: identity, Outputs: identity,
	})
	reference := string(provider.URN) + "::" + string(provider.ID)

	for _, key := range slices.Sorted(maps.Keys(truth.Releases)) {
		release := truth.Releases[key]
		if before.Agrees(key, release) {
			continue
		}
		changed = true
		if release == nil {
			c.drop(c.releaseURN(key))
			delete(c.find(c.rootURN()).Outputs, key)
			continue
		}
		status, err := runtime.DefaultUnstructuredConverter.ToUnstructured(release)
		if err != nil {
			return false, err
		}
		c.ensure(apitype.ResourceV3{URN: c.componentURN(key), Parent: c.rootURN()}).Outputs = map[string]any{"status": status}
		if before.Releases[key] != *release {
			c.drop(c.releaseURN(key))
			c.ensure(apitype.ResourceV3{
				URN: c.releaseURN(key), Custom: true, ID: resource.ID(release.Namespace + "/" + release.Name),
				Parent: c.componentURN(key), Provider: reference, Protect: true,
				Inputs:  map[string]any{"name": release.Name, "namespace": release.Namespace},
				Outputs: map[string]any{"name": release.Name, "namespace": release.Namespace, "status": status, "skipAwait": true},
			})
		}
		root := c.find(c.rootURN())
		if root.Outputs == nil {
			root.Outputs = map[string]any{}
		}
		root.Outputs[key] = status
	}
	return changed, nil
}
