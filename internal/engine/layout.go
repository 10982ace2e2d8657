package engine

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"
)

// The layout of a self-managed backend, and fleet's own folder beside it.

const metaKey = ".pulumi/meta.yaml"

func (e *Engine) stacksPrefix() string              { return ".pulumi/stacks/" + e.Project + "/" }
func (e *Engine) checkpointKey(stack string) string { return e.stacksPrefix() + stack + ".json" }
func (e *Engine) locksPrefix() string               { return ".pulumi/locks/organization/" + e.Project + "/" }
func (e *Engine) historyPrefix(stack string) string {
	return ".pulumi/history/" + e.Project + "/" + stack + "/"
}
func (e *Engine) ownKey(parts ...string) string {
	return path.Join(".fleet", e.Project, path.Join(parts...))
}

func (e *Engine) checkLayout(ctx context.Context) error {
	data, err := e.read(ctx, metaKey)
	if err != nil {
		return err
	}
	if data == nil {
		// Pulumi takes a bucket with no such file and stacks at the top for its old layout, and so must fleet.
		keys, err := e.list(ctx, ".pulumi/stacks/")
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(keys, func(key string) bool { return path.Dir(key) == ".pulumi/stacks" }) {
			return e.write(ctx, metaKey, []byte("version: 1\n"))
		}
	}
	var meta struct{ Version int }
	if err := yaml.Unmarshal(data, &meta); err != nil || meta.Version != 1 {
		return fmt.Errorf("the state backend %s doesn't have Pulumi's project layout; run `pulumi state upgrade` on it, or use another prefix", e.shown())
	}
	return nil
}

// makeLocalDir creates a file backend. The default one, with its key, is kept out of git.
func (e *Engine) makeLocalDir() error {
	if e.localDir == "" {
		return nil
	}
	err := os.MkdirAll(e.localDir, 0o700)
	if err == nil && e.Backend == "" {
		err = os.WriteFile(filepath.Join(filepath.Dir(e.localDir), ".gitignore"), []byte("*\n"), 0o600)
	}
	if err != nil {
		return fmt.Errorf("state backend %s: %w", e.shown(), err)
	}
	return nil
}
