package export

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
)

const programFile = "Pulumi.yaml"

// sign puts a checksum on the first line, by which a later export knows the file for its own and unedited.
func sign(body []byte) []byte {
	return fmt.Appendf(nil, "# Written by `fleet export`, which won't overwrite it once it is edited. %.8x\n%s", sha256.Sum256(body), body)
}

func signed(text []byte) bool {
	_, body, _ := bytes.Cut(text, []byte("\n"))
	return bytes.Equal(text, sign(body))
}

type file struct {
	path    string
	content []byte
}

// Write writes the programs with their charts, or nothing if a file that export didn't make is in the way.
func Write(programs []*Program) error {
	var changed []file
	for _, p := range programs {
		for _, f := range p.files() {
			current, err := f.current()
			if err != nil {
				return err
			}
			if !current {
				changed = append(changed, f)
			}
		}
	}
	for _, f := range changed {
		if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
			return err
		}
		if err := atomic.WriteFile(f.path, bytes.NewReader(f.content)); err != nil {
			return fmt.Errorf("writing %s: %w", f.path, err)
		}
	}
	return nil
}

// files puts the program last, so that it never names a chart that isn't there.
func (p *Program) files() (files []file) {
	for name, archive := range p.charts {
		files = append(files, file{filepath.Join(p.Dir, name), archive})
	}
	return append(files, file{filepath.Join(p.Dir, programFile), p.text})
}

// current tells whether the file is as it should be, and fails if it isn't and may not be replaced.
func (f file) current() (bool, error) {
	info, err := os.Lstat(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if info.Mode().IsRegular() {
		found, err := os.ReadFile(f.path)
		if same := bytes.Equal(found, f.content); err != nil || same || signed(found) {
			return same, err
		}
	}
	return false, fmt.Errorf("%s was edited, or is not from `fleet export`; move it away, or name another --dir", f.path)
}
