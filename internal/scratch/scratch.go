// Package scratch makes temporary directories that don't pile up when fleet is killed. A run
// holds a lock on each of its own, which the kernel lets go however the run ends, so
// a later run can tell which ones nobody uses.
package scratch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"
)

// unlockedAge is when a directory that was made without a lock, as by an older fleet, is surely out of use.
const unlockedAge = 24 * time.Hour

var (
	locked   = regexp.MustCompile(`^fleet-[a-z]+-\d+\.locked$`)
	unlocked = regexp.MustCompile(`^fleet-(stack|preview|chart)-\d+$`)
)

// Dir makes a private directory whose name starts with fleet-PURPOSE-. The purpose is one lower-case word.
func Dir(purpose string) (path string, remove func(), err error) {
	for {
		if path, err = os.MkdirTemp("", "fleet-"+purpose+"-*.locked"); err != nil {
			return "", nil, err
		}
		dir, err := os.Open(path)
		if err == nil {
			// On a file system with no locks, Sweep gets none either, and so removes nothing.
			_ = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX)
			if _, err = os.Stat(path); err == nil {
				return path, func() { _ = os.RemoveAll(path); _ = dir.Close() }, nil
			}
			_ = dir.Close()
		}
		// If it is gone, another run swept it away just before it was locked.
		if !errors.Is(err, fs.ErrNotExist) {
			return "", nil, err
		}
	}
}

// Is tells whether Dir made a path for that purpose.
func Is(path, purpose string) bool {
	name := filepath.Base(path)
	return locked.MatchString(name) && strings.HasPrefix(name, "fleet-"+purpose+"-")
}

// Sweep removes the directories that this user's dead runs left. What it can't remove is left to the next run.
func Sweep() {
	entries, _ := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		hasLock := locked.MatchString(entry.Name())
		if !hasLock && !unlocked.MatchString(entry.Name()) {
			continue
		}
		info, err := entry.Info()
		if err != nil || !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
			continue
		}
		if hasLock || time.Since(info.ModTime()) > unlockedAge {
			removeUnlessLocked(filepath.Join(os.TempDir(), entry.Name()))
		}
	}
}

func removeUnlessLocked(path string) {
	dir, err := os.Open(path)
	if err != nil {
		return
	}
	defer func() { _ = dir.Close() }()
	if syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
		_ = os.RemoveAll(path)
	}
}
