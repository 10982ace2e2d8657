package sandbox_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"fleet/internal/sandbox"
	"fleet/internal/sandbox/sandboxtest"
)

func serveCommand(t *testing.T, dir string, apiServerArgs ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], apiServerArgs...)
	cmd.Env = append(os.Environ(), serveVariable+"="+dir)
	t.Cleanup(func() {
		if cmd.Process != nil {
			_ = cmd.Process.Kill()
		}
	})
	return cmd
}

func filesIn(t *testing.T, dir string) (files []string) {
	require.NoError(t, filepath.Walk(dir, func(path string, _ os.FileInfo, err error) error {
		files = append(files, "."+strings.TrimPrefix(path, dir))
		return err
	}))
	return files
}

func TestClustersAreSeparateAndSurviveARestart(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), strings.Repeat("deep", 30))
	s := sandboxtest.Start(t, sandbox.Options{Dir: dir, Names: []string{"prod-1", "prod-10"}})
	file, err := clientcmd.LoadFromFile(s.Kubeconfig)
	require.NoError(t, err)
	assert.Empty(t, file.CurrentContext)
	info, err := os.Stat(s.Kubeconfig)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	config, err := clientcmd.NewDefaultClientConfig(*file, &clientcmd.ConfigOverrides{CurrentContext: "prod-1"}).ClientConfig()
	require.NoError(t, err)
	config.ServerName = "localhost"
	client := kubernetes.NewForConfigOrDie(config)
	accounts := client.CoreV1().ServiceAccounts("default")
	_, err = accounts.Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "ci"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	_, err = kubernetes.NewForConfigOrDie(s.Clusters[1].Config).CoreV1().ServiceAccounts("default").Get(t.Context(), "ci", metav1.GetOptions{})
	assert.True(t, apierrors.IsNotFound(err), err)
	token, err := accounts.CreateToken(t.Context(), "ci", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	require.NoError(t, err)

	require.NoError(t, s.Clusters[0].RestartAPIServer(t.Context()))
	limited := rest.AnonymousClientConfig(config)
	limited.BearerToken = token.Status.Token
	_, err = kubernetes.NewForConfigOrDie(limited).CoreV1().Secrets("").List(t.Context(), metav1.ListOptions{})
	assert.ErrorContains(t, err, `User "system:serviceaccount:default:ci" cannot list`)
	create(t, s.Clusters[0], `{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}`)
	awaitPod(t, client, "app=a", isReady)

	s.Stop()
	assert.NoDirExists(t, dir)
	assert.ErrorContains(t, s.Clusters[0].RestartAPIServer(t.Context()), "stopped")
}

func TestUpAndDownLeaveOnlyTheUsersFiles(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, sandbox.Up(t.Context(), dir, serveCommand(t, dir)))
	names, running := sandbox.Running(dir)
	assert.True(t, running)
	assert.Equal(t, []string{"staging-1"}, names)
	assert.FileExists(t, filepath.Join(dir, "charts", "cert-manager", "templates", "_helpers.tpl"))
	assert.ErrorContains(t, sandbox.Up(t.Context(), dir, serveCommand(t, dir)), "already running")

	require.NoError(t, os.WriteFile(filepath.Join(dir, "charts", "notes.txt"), nil, 0o600))
	require.NoError(t, sandbox.Down(t.Context(), dir))
	_, running = sandbox.Running(dir)
	assert.False(t, running)
	assert.Equal(t, []string{".", "./charts", "./charts/notes.txt"}, filesIn(t, dir))
	assert.NoError(t, sandbox.Down(t.Context(), filepath.Join(dir, "never-there")))
}

func TestServersDieWithTheSandbox(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a death signal")
	}
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "sandbox")
	serve := serveCommand(t, dir)
	require.NoError(t, sandbox.Up(t.Context(), dir, serve))
	file, err := clientcmd.LoadFromFile(filepath.Join(dir, "kubeconfig"))
	require.NoError(t, err)

	require.NoError(t, serve.Process.Kill())
	eventually(t, func(c *assert.CollectT) {
		conn, err := net.Dial("tcp", strings.TrimPrefix(file.Clusters["staging-1"].Server, "https://"))
		if !assert.Error(c, err) {
			_ = conn.Close()
		}
	})
	require.NoError(t, sandbox.Down(t.Context(), dir))
	assert.NoDirExists(t, dir)
}

func TestUpGivesTheReasonForAFailure(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "sandbox")
	assert.ErrorContains(t, sandbox.Up(t.Context(), dir, serveCommand(t, dir, "--no-such-flag")), "unknown flag: --no-such-flag")
	assert.NoDirExists(t, dir)
}

func TestTheUsersFilesAreNotOverwritten(t *testing.T) {
	for _, name := range []string{"kubeconfig", "charts/coredns/Chart.yaml"} {
		dir := t.TempDir()
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte("mine"), 0o600))
		before := filesIn(t, dir)
		_, err := sandbox.Start(t.Context(), sandbox.Options{Dir: dir, Names: []string{"a"}})
		assert.ErrorContains(t, err, "isn't the sandbox's")
		assert.NoError(t, sandbox.Down(t.Context(), dir))
		assert.Equal(t, before, filesIn(t, dir))
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for want, names := range map[string][]string{
		"1 to 100 clusters": nil,
		`name "../up"`:      {"../up"},
		"given twice":       {"a", "a"},
	} {
		_, err := sandbox.Start(t.Context(), sandbox.Options{Dir: t.TempDir(), Names: names})
		assert.ErrorContains(t, err, want)
	}
}

func TestMissingServersSayWhatToInstall(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("PATH", dir)
	t.Setenv("FLEET_SANDBOX_BIN", dir)
	require.NoError(t, os.MkdirAll(".tools/bin", 0o700))
	require.NoError(t, os.WriteFile(".tools/bin/etcd", nil, 0o700))
	_, err := sandbox.Start(t.Context(), sandbox.Options{Dir: dir, Names: []string{"a"}})
	assert.ErrorContains(t, err, "can't find kube-apiserver, kube-controller-manager, coredns in")
	assert.ErrorContains(t, err, "run `make servers`")
}
