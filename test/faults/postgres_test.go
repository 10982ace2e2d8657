package faults

import (
	"database/sql"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	_ "github.com/lib/pq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/fleettest"
)

// newPostgres runs a real PostgreSQL on loopback, and returns its address for each account, and the owner's connection.
func newPostgres(t *testing.T) (as func(account string) string, owner *sql.DB) {
	dir, err := os.MkdirTemp("", "postgres-") // only the test's own user can enter a t.TempDir
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	var account *syscall.Credential
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		const nobody = 65534
		account = &syscall.Credential{Uid: nobody, Gid: nobody}
		require.NoError(t, os.Chown(dir, nobody, nobody))
	}
	command := func(program string, args ...string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), program, append(args, "-D", dir)...)
		command.Dir, command.SysProcAttr = dir, &syscall.SysProcAttr{Credential: account}
		command.Cancel = func() error { return command.Process.Signal(syscall.SIGQUIT) }
		return command
	}
	said, err := command("initdb", "--username=owner", "--auth=trust", "--no-sync", "--no-locale").CombinedOutput()
	require.NoError(t, err, string(said))

	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	var log output
	server := command("postgres", "-F", "-h", "127.0.0.1", "-p", fmt.Sprint(free.Addr().(*net.TCPAddr).Port), "-k", "")
	server.Stderr = &log
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })

	as = func(account string) string {
		return fmt.Sprintf("postgres://%s@%s/postgres?sslmode=disable", account, free.Addr())
	}
	owner, err = sql.Open("postgres", as("owner"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, owner.Close()) })
	require.Eventually(t, func() bool { return owner.PingContext(t.Context()) == nil }, waitLimit, 50*time.Millisecond, &log)
	return as, owner
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	s := newScene(t, fleettest.StandIns)
	as, db := newPostgres(t)
	execute := func(statement string) {
		_, err := db.ExecContext(t.Context(), statement)
		require.NoError(t, err)
	}
	count := func(pattern string) (rows int) {
		require.NoError(t, db.QueryRowContext(t.Context(), "SELECT count(*) FROM pulumi_state WHERE key ~ $1", pattern).Scan(&rows))
		return rows
	}
	execute("CREATE ROLE reader LOGIN; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader")
	reader, owner := "--state-backend="+as("reader"), "--state-backend="+as("owner")
	s.Env = []string{"PULUMI_CONFIG_PASSPHRASE=shared"}

	t.Log("an account that can only read, before there is a table and after")
	s.JSON(0, "preview", reader).Requires("a pending")
	s.requireRefused("permission denied", reader)
	s.JSON(0, "up", owner).Requires("a changed")
	assert.Positive(t, count("history/test/a/"), "the engine used the same table")
	s.JSON(0, "preview", reader).Requires("a unchanged")
	assert.Equal(t, s.a.Release("coredns"), s.JSON(0, "outputs", reader).Addon("a", "coredns").Status)

	t.Log("every stack is listed, and a _ in a name is no wildcard")
	execute(`INSERT INTO pulumi_state SELECT 'postgres/.pulumi/stacks/test/old_' || n || '.json', '{}' FROM generate_series(1, 1200) n;
INSERT INTO pulumi_state VALUES ('postgres/.pulumi/history/test/old-1/kept', '{}')`)
	assert.Len(t, s.JSON(0, "preview", reader).LeftBehind, 1200)
	s.JSON(0, "forget", "-c", "old_1", "--yes", owner).Requires("old_1 changed")
	assert.Equal(t, 1, count("old-1/kept"))

	s.JSON(0, "destroy", "--all", "--yes", "--remove-dns", owner).Requires("a changed")
	assert.Zero(t, count(`/test/a[./]`))
}
