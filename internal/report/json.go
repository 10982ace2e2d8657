package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// maxReportBytes bounds what Read takes in.
const maxReportBytes = 256 << 20

func writeJSON(w io.Writer, r *Report, _ Style) error {
	// Readers can range over clusters and add-ons without minding null.
	whole := *r
	whole.Clusters = append([]Cluster{}, r.Clusters...)
	for i := range whole.Clusters {
		if whole.Clusters[i].Addons == nil {
			whole.Clusters[i].Addons = map[string]*Addon{}
		}
	}
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(whole); err != nil {
		return err
	}
	// encoding/json lets C1 and bidirectional controls through, and JSON is read in terminals too.
	_, err := io.WriteString(w, replaceControls(b.String(), unicodeEscape))
	return err
}

// Read parses a report that was written as JSON, of at most 256 MiB.
func Read(r io.Reader) (*Report, error) { return read(r, maxReportBytes) }

func read(r io.Reader, limit int64) (*Report, error) {
	const advice = "write one with -o json or --report FILE.json"
	limited := &io.LimitedReader{R: r, N: limit + 1}
	decoder := json.NewDecoder(limited)
	var report Report
	err := decoder.Decode(&report)
	if err == nil {
		if _, end := decoder.Token(); !errors.Is(end, io.EOF) {
			err = errors.New("more text follows the first document")
		}
	}
	switch {
	case limited.N == 0:
		return nil, fmt.Errorf("the report is larger than %d MiB: split the run with --shard, or leave out --full", limit>>20)
	case errors.Is(err, io.EOF):
		return nil, errors.New("the report is empty: " + advice)
	case err != nil:
		return nil, fmt.Errorf("not a JSON report (%w): %s", err, advice)
	case report.APIVersion != APIVersion:
		return nil, fmt.Errorf("the report's apiVersion is %.40q, and this fleet reads %q: %s", report.APIVersion, APIVersion, advice)
	case report.Command == "":
		return nil, errors.New("the report names no command: " + advice)
	}
	return &report, nil
}
