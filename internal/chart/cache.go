package chart

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// cache is the directory that keeps downloaded archives, each under its digest,
// and a note of the digest that each version had. It only saves downloads, so a
// missing, damaged or read-only cache is never an error.
type cache string

func userCache() cache {
	dir := os.Getenv("FLEET_CACHE_DIR")
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return ""
		}
		dir = filepath.Join(base, "fleet")
	}
	return cache(filepath.Join(dir, "charts"))
}

// get returns the archive with that digest or, without one, the source's version.
func (c cache) get(source Source, digest string) (bundle, bool) {
	if c == "" {
		return bundle{}, false
	}
	if path, ok := c.notePath(source); ok && digest == "" {
		note, _ := os.ReadFile(path)
		digest = string(note)
	}
	if !isDigest(digest) {
		return bundle{}, false
	}
	cached, err := readBundle(c.archivePath(digest))
	return cached, err == nil && cached.digest() == digest
}

func (c cache) put(source Source, b bundle) {
	if c == "" || b.write(c.archivePath(b.digest())) != nil {
		return
	}
	if path, ok := c.notePath(source); ok {
		_ = writeFile(path, []byte(b.digest()))
	}
}

func (c cache) archivePath(digest string) string {
	return filepath.Join(string(c), strings.Replace(digest, ":", "-", 1)+".tgz")
}

// notePath is false where the source's public name doesn't settle its content:
// a URL may serve anything tomorrow, and a query may pick another repository.
func (c cache) notePath(source Source) (string, bool) {
	name := fmt.Sprintf("%x", sha256.Sum256([]byte(source.String())))
	return filepath.Join(string(c), "versions", name), !source.isOneArchive() && source.address().RawQuery == ""
}

func isDigest(text string) bool {
	hex, ok := strings.CutPrefix(text, "sha256:")
	return ok && len(hex) == 2*sha256.Size && strings.Trim(hex, "0123456789abcdef") == ""
}
