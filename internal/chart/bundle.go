package chart

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
	"helm.sh/helm/v3/pkg/provenance"

	"fleet/internal/scratch"
)

const (
	maxArchive    = 20 << 20
	maxProvenance = 1 << 20
	maxIndex      = 64 << 20

	provenanceSuffix = ".prov"
)

// bundle is a chart archive with its provenance file, if it has one.
type bundle struct {
	archive, provenance []byte
	// signedAs is the archive's name in the provenance file, where that may not be the usual one.
	signedAs string
}

func (b bundle) digest() string { return digestOf(b.archive) }

// serves tells whether the bundle has all that the source needs.
func (b bundle) serves(source Source) bool { return !source.Verify || b.provenance != nil }

// open loads the chart, and checks that it is the one that the source asks for.
func (b bundle) open(source Source) (*Chart, error) {
	chart, err := fromArchive(b.archive)
	if err != nil {
		return nil, err
	}
	if source.Version != "" && !sameVersion(chart.Version, source.Version) {
		return nil, fmt.Errorf("the archive of version %s holds version %s", source.Version, chart.Version)
	}
	if source.Verify {
		if err := b.verify(cmp.Or(b.signedAs, archiveName(chart.Name, chart.Version)), source.Keyring); err != nil {
			return nil, fmt.Errorf("verify: %w", err)
		}
	}
	return chart, nil
}

func (b bundle) verify(name, keyring string) error {
	if b.provenance == nil {
		return errors.New("the chart has no provenance file: have it signed, or turn verify off")
	}
	if keyring == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return fmt.Errorf("set keyring: %w", err)
		}
		keyring = filepath.Join(cmp.Or(os.Getenv("GNUPGHOME"), filepath.Join(home, ".gnupg")), "pubring.gpg")
	}
	keys, err := provenance.NewFromKeyring(keyring, "")
	if err != nil {
		return fmt.Errorf("keyring %s must hold public keys as `gpg --export` writes them: %w", keyring, err)
	}
	// Helm verifies only files. A private copy holds the very bytes that were loaded.
	return inTempDir(func(dir string) error {
		path := filepath.Join(dir, name)
		if err := b.write(path); err != nil {
			return err
		}
		if _, err := keys.Verify(path, path+provenanceSuffix); err != nil {
			return fmt.Errorf("the signature doesn't hold against keyring %s: %w", keyring, err)
		}
		return nil
	})
}

func readBundle(path string) (bundle, error) {
	archive, err := readFile(path, maxArchive)
	if err != nil {
		return bundle{}, err
	}
	signature, err := readFile(path+provenanceSuffix, maxProvenance)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return bundle{}, err
	}
	return bundle{archive: archive, provenance: signature}, nil
}

func (b bundle) write(path string) error {
	if b.provenance != nil {
		if err := writeFile(path+provenanceSuffix, b.provenance); err != nil {
			return err
		}
	}
	return writeFile(path, b.archive)
}

func archiveName(chart, version string) string { return chart + "-" + version + ".tgz" }

func readFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return readAtMost(file, limit, path)
}

func readAtMost(r io.Reader, limit int64, name string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	if int64(len(data)) > limit {
		return nil, tooLarge(name, limit)
	}
	return data, nil
}

func tooLarge(name string, limit int64) error {
	return fmt.Errorf("%s is larger than the limit of %d MiB", name, limit>>20)
}

// writeFile replaces a file in one step, so that another process sees all of it or none. A new file is private.
func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(path, bytes.NewReader(data))
}

func inTempDir(work func(dir string) error) error {
	dir, remove, err := scratch.Dir("chart")
	if err != nil {
		return err
	}
	defer remove()
	return work(dir)
}
