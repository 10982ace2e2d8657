package chart

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	helm "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
)

// files is a chart's content by path, its subcharts' included.
type files map[string][]byte

func filesOf(chart *helm.Chart) files {
	content := make(files, len(chart.Raw))
	for _, file := range chart.Raw {
		content[file.Name] = file.Data
	}
	return content
}

func (f files) names() []string { return slices.Sorted(maps.Keys(f)) }

func (f files) digest() string {
	var listing []byte
	for _, name := range f.names() {
		listing = fmt.Appendf(listing, "%x %q\n", sha256.Sum256(f[name]), name)
	}
	return digestOf(listing)
}

func (f files) load() (*helm.Chart, error) {
	var buffered []*loader.BufferedFile
	for _, name := range f.names() {
		buffered = append(buffered, &loader.BufferedFile{Name: name, Data: f[name]})
	}
	return loader.LoadFiles(buffered)
}

// pack makes a chart archive. Helm's own packaging stamps the time on every
// file, so the same content would never give the same bytes twice.
func (f files) pack(chart string) ([]byte, error) {
	var archive bytes.Buffer
	zipped, err := gzip.NewWriterLevel(&archive, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	tarred := tar.NewWriter(zipped)
	for _, name := range f.names() {
		header := &tar.Header{Name: path.Join(chart, name), Mode: 0o600, Size: int64(len(f[name]))}
		if err := tarred.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := tarred.Write(f[name]); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(tarred.Close(), zipped.Close()); err != nil {
		return nil, err
	}
	return archive.Bytes(), nil
}
