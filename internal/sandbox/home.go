package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// home is the absolute path of a sandbox's directory, which may hold the user's files too.
type home string

var errInUse = errors.New("a sandbox is already running there; stop it with `fleet sandbox down`")

func homeAt(dir string) (home, error) {
	if dir == "" {
		return "", errors.New("the sandbox needs a directory")
	}
	abs, err := filepath.Abs(dir)
	return home(abs), err
}

func (h home) kubeconfig() string { return filepath.Join(string(h), "kubeconfig") }

// private also marks the kubeconfig and the charts beside it as the sandbox's.
func (h home) private() string { return filepath.Join(string(h), ".fleet-sandbox") }

// madeMark exists when the directory itself is the sandbox's to remove.
func (h home) madeMark() string { return filepath.Join(h.private(), "made-directory") }

// run holds what lasts for one run: etcd's data, keys, sockets and logs.
func (h home) run() string { return filepath.Join(h.private(), "run") }

// lock takes the directory until the file is closed or the process dies.
func (h home) lock() (*os.File, error) {
	dir, err := os.Open(string(h))
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = dir.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = errInUse
		}
		return nil, fmt.Errorf("%s: %w", h, err)
	}
	return dir, nil
}

// mark makes the directory a sandbox's, unless that would overwrite a file of the user's.
func (h home) mark() error {
	if exists(h.private()) {
		return nil
	}
	if exists(h.kubeconfig()) {
		return notOurs(h.kubeconfig())
	}
	if err := checkChartsAreOurs(string(h)); err != nil {
		return err
	}
	made := !exists(string(h))
	if err := os.MkdirAll(h.private(), 0o700); err != nil || !made {
		return err
	}
	return os.WriteFile(h.madeMark(), nil, 0o600)
}

// clear removes what a sandbox made. The caller holds the lock.
func (h home) clear() error {
	if !exists(h.private()) {
		return nil
	}
	made := exists(h.madeMark())
	if err := errors.Join(os.RemoveAll(h.kubeconfig()), removeCharts(string(h))); err != nil {
		return err
	}
	if err := os.RemoveAll(h.private()); err != nil {
		return err
	}
	if made {
		_ = os.Remove(string(h)) // It stays if the user has put something there.
	}
	return nil
}

// viaShortPath calls use with a path to a Unix socket in the run directory that
// fits a socket address's 104 bytes, however deep that directory lies.
func viaShortPath[T any](h home, socket string, use func(path string) (T, error)) (T, error) {
	var none T
	dir, err := os.MkdirTemp("/tmp", "fleet-")
	if err != nil {
		return none, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	link := filepath.Join(dir, "run")
	if err := os.Symlink(h.run(), link); err != nil {
		return none, err
	}
	return use(filepath.Join(link, socket))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func notOurs(path string) error {
	return fmt.Errorf("%s exists and isn't the sandbox's: move it, or choose another directory", path)
}
