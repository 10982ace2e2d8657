package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"fleet/internal/fleettest"
	"fleet/internal/kube"
	"fleet/internal/manifest"
)

func TestGitHubActions(t *testing.T) {
	t.Parallel()
	repository := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(repository, ".git"), 0o700))
	require.NoError(t, os.CopyFS(filepath.Join(repository, ".github"), os.DirFS(filepath.Join(fleettest.Root(), "examples", "github-actions"))))
	lint := exec.CommandContext(t.Context(), "actionlint")
	lint.Dir = repository
	output, err := lint.CombinedOutput()
	assert.NoError(t, err, string(output))
}

// Only GitLab has a linter for it, so this checks that the jobs fit together.
func TestGitLab(t *testing.T) {
	t.Parallel()
	type job struct {
		Stage, When string
		Script      []string
		Artifacts   struct{ Paths []string }
	}
	var pipeline struct {
		Stages            []string
		Reconcile, Report job
	}
	require.NoError(t, yaml.Unmarshal([]byte(read(t, "examples/gitlab/gitlab-ci.yml")), &pipeline))
	assert.Equal(t, []string{pipeline.Reconcile.Stage, pipeline.Report.Stage}, pipeline.Stages)
	assert.Contains(t, pipeline.Report.Script[0], pipeline.Reconcile.Artifacts.Paths[0])
	assert.Equal(t, "always", pipeline.Report.When)
}

func TestIndexedCronJob(t *testing.T) {
	t.Parallel()
	p := fleettest.New(t, fleettest.StandIns, "a")
	client := p.Clusters["a"].Client
	for _, namespace := range []string{kube.Namespace, "cert-manager"} {
		require.NoError(t, client.EnsureNamespace(t.Context(), namespace))
	}
	objects, err := manifest.Parse(read(t, "examples/rbac/write.yaml") + "---\n" + read(t, "examples/kubernetes/indexed-cronjob.yaml"))
	require.NoError(t, err)
	for _, object := range objects {
		content, err := object.Content()
		require.NoError(t, err)
		at, err := client.Locate(t.Context(), object.Ref, "")
		require.NoError(t, err)
		_, err = client.In(at).Create(t.Context(), &unstructured.Unstructured{Object: content},
			metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict})
		assert.NoError(t, err, object.Ref)
	}

	var cron batchv1.CronJob
	require.NoError(t, objects.OfKind("CronJob")[0].Into(&cron))
	job := cron.Spec.JobTemplate.Spec
	assert.NotNil(t, objects.Find("ServiceAccount", job.Template.Spec.ServiceAccountName))

	// The first pod's command, expanded as the kubelet would, with a fleet that only echoes.
	p.WriteFile("bin/fleet", "#!/bin/sh\necho \"$@\"\n")
	require.NoError(t, os.Chmod(p.Path("bin/fleet"), 0o700))
	container := job.Template.Spec.Containers[0]
	pod := exec.CommandContext(t.Context(), container.Command[0], container.Command[1], strings.ReplaceAll(container.Args[0], "$$", "$"))
	pod.Env = []string{"PATH=" + p.Path("bin"), "JOB_COMPLETION_INDEX=0"}
	output, err := pod.Output()
	require.NoError(t, err)
	assert.Contains(t, string(output), "--shard 1/4")
	assert.EqualValues(t, 4, *job.Completions)
}
