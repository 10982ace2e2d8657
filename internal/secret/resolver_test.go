package secret

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func shell(dir, script string) Ref {
	return Ref{Exec: []string{"sh", "-c", script}, Dir: dir, Origin: "fleet.yaml:7"}
}

func TestResolve(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TOKEN", "from-env\n")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "crlf"), []byte("from-file\r\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "lines"), []byte("two-newlines\n\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "script"), []byte("#!/bin/sh\necho from-script\n"), 0o700))
	for want, ref := range map[string]Ref{
		"from-env\n":     {Env: "TOKEN"},
		"from-file":      {File: "crlf", Dir: dir},
		"two-newlines\n": {Exec: []string{"cat", "lines"}, Dir: dir},
		"from-script":    {Exec: []string{"./script"}, Dir: dir},
		"$TOKEN; *":      {Exec: []string{"echo", "$TOKEN; *"}, Dir: dir},
	} {
		r := NewResolver()
		got, err := r.Resolve(t.Context(), From(ref))
		require.NoError(t, err, ref)
		assert.Equal(t, want, got)
		assert.Equal(t, Mask, r.Redact(got))
	}
}

func TestALiteralIsNotTakenForASecret(t *testing.T) {
	r := NewResolver()
	got, err := r.Resolve(t.Context(), Literal("https://example.com"))
	require.NoError(t, err)
	assert.Equal(t, "https://example.com", r.Redact(got))
}

func TestTextNeverPrintsALiteral(t *testing.T) {
	holder := struct{ Password Text }{Literal("hunter22")}
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v %s", holder, holder, holder, holder), "hunter22")
	assert.Equal(t, "{$env: TOKEN}", From(Ref{Env: "TOKEN"}).String())
}

func TestAFailureNamesTheReferenceAndItsLine(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("EMPTY", "")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "empty"), []byte("\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "huge"), make([]byte, maxSize+1), 0o600))
	for _, test := range []struct {
		ref  Ref
		want string
	}{
		{Ref{Env: "FLEET_TEST_UNSET"}, "is not set"},
		{Ref{Env: "EMPTY"}, "variable is empty"},
		{Ref{File: "missing"}, "no such file"},
		{Ref{File: "empty"}, "file is empty"},
		{Ref{File: "huge"}, "larger than 1 MiB"},
		{Ref{Exec: []string{"cat", "huge"}}, "larger than 1 MiB"},
		{Ref{Exec: []string{"true"}}, "printed nothing"},
		{Ref{Exec: []string{"./missing"}}, "no such file"},
	} {
		test.ref.Dir, test.ref.Origin = dir, "fleet.yaml:7"
		_, err := NewResolver().Resolve(t.Context(), From(test.ref))
		assert.ErrorContains(t, err, "fleet.yaml:7: "+test.ref.String())
		assert.ErrorContains(t, err, test.want)
	}
}

func TestAFailedCommandShowsItsComplaintButNotItsOutput(t *testing.T) {
	t.Setenv("TOKEN", "half-a-secret")
	_, err := NewResolver().Resolve(t.Context(), From(shell(t.TempDir(), `echo $TOKEN; echo "denied: $TOKEN" >&2; exit 3`)))
	require.ErrorContains(t, err, "exit status 3: denied: (secret)")
	assert.NotContains(t, err.Error(), "half-a-secret")
}

func TestACommandTimesOut(t *testing.T) {
	r := NewResolver()
	r.timeout = 10 * time.Millisecond
	_, err := r.Resolve(t.Context(), From(Ref{Exec: []string{"sleep", "60"}}))
	assert.ErrorContains(t, err, "did not finish in 10ms")
}

func TestEachReferenceIsResolvedOnce(t *testing.T) {
	dir, r := t.TempDir(), NewResolver()
	var callers sync.WaitGroup
	for i := range 20 {
		callers.Go(func() {
			ref := shell(dir, "echo run >> log; echo token")
			ref.Origin = fmt.Sprint("fleet.yaml:", i)
			got, err := r.Fork().Resolve(t.Context(), From(ref))
			assert.NoError(t, err)
			assert.Equal(t, "token", got)
		})
	}
	callers.Wait()
	log, err := os.ReadFile(filepath.Join(dir, "log"))
	require.NoError(t, err)
	assert.Equal(t, 1, strings.Count(string(log), "run"))
}

func TestOneCallersCancellationFailsNoOther(t *testing.T) {
	r, text := NewResolver(), From(shell(t.TempDir(), "echo token"))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for range 10 {
		_, err := r.Resolve(cancelled, text)
		require.ErrorIs(t, err, context.Canceled)
	}
	got, err := r.Resolve(t.Context(), text)
	require.NoError(t, err)
	assert.Equal(t, "token", got)
}
