// Package report draws a Report for people and machines, merges the
// reports of shards, and shows a run's progress.
//
// Text, Markdown and HTML draw the same outline, in which equal things are said
// once for the fleet. The outline holds users' text as it came; each format
// escapes it on the way out.
package report

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// Format is a way to draw a report.
type Format string

// The formats.
const (
	Text       Format = "text"
	JSON       Format = "json"
	Markdown   Format = "markdown"
	JUnit      Format = "junit"
	Prometheus Format = "prometheus"
	HTML       Format = "html"
)

var formats = []struct {
	name      Format
	extension string
	write     func(io.Writer, *Report, Style) error
}{
	{Text, ".txt", writeText},
	{JSON, ".json", writeJSON},
	{Markdown, ".md", writeMarkdown},
	{JUnit, ".xml", writeJUnit},
	{Prometheus, ".prom", writePrometheus},
	{HTML, ".html", writeHTML},
}

// Formats lists the names of the formats.
func Formats() []string {
	var names []string
	for _, f := range formats {
		names = append(names, string(f.name))
	}
	return names
}

// ParseFormat returns the format of that name. "md" stands for "markdown".
func ParseFormat(name string) (Format, error) {
	if name == "md" {
		return Markdown, nil
	}
	for _, f := range formats {
		if string(f.name) == name {
			return f.name, nil
		}
	}
	return "", unknownFormat(name)
}

// FormatOf returns the format that a file's extension stands for.
func FormatOf(path string) (Format, error) {
	var extensions []string
	for _, f := range formats {
		if strings.EqualFold(filepath.Ext(path), f.extension) {
			return f.name, nil
		}
		extensions = append(extensions, f.extension)
	}
	return "", fmt.Errorf("can't tell the format of %q: end its name with one of %s", path, strings.Join(extensions, ", "))
}

// Write draws the report. Only Text looks at the colour and the width, and only Text leaves
// out r.Errors, which belong on stderr.
func Write(w io.Writer, r *Report, f Format, s Style) error {
	ordered := *r
	ordered.Clusters = slices.Clone(r.Clusters)
	for i := range ordered.Clusters {
		ordered.Clusters[i].Order = s.Addons
	}
	for _, known := range formats {
		if known.name == f {
			return known.write(w, &ordered, s)
		}
	}
	return unknownFormat(string(f))
}

func unknownFormat(name string) error {
	return fmt.Errorf("unknown format %q: use one of %s", name, strings.Join(Formats(), ", "))
}
