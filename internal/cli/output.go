package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"fleet/internal/report"
)

func (a *app) format() report.Format {
	format, _ := report.ParseFormat(a.flags.output) // settleFlags has checked it
	return format
}

// checkReportFiles refuses before the run what would fail after it.
func (a *app) checkReportFiles(paths []string) error {
	// Whoever may read a report must get through the directories made for it. Nothing else makes files yet.
	defer syscall.Umask(syscall.Umask(a.umask))
	for _, path := range paths {
		if _, err := report.FormatOf(path); err != nil {
			return fmt.Errorf("--report: %w", err)
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return fmt.Errorf("--report: %w", err)
		}
	}
	return nil
}

// publish draws the report on stdout and in each file.
func (a *app) publish(result *report.Report, paths []string) error {
	if result.Clusters == nil {
		result.Clusters = []report.Cluster{}
	}
	var problems []error
	for _, path := range paths {
		format, _ := report.FormatOf(path)
		problems = append(problems, a.writeReport(path, result, format, a.umask))
	}
	a.reported = true
	// Text has nothing to add to an error that stopped the run, or to a plan that was just declined.
	if a.format() != report.Text || !a.declined && (len(result.Errors) == 0 || len(result.Clusters) > 0) {
		problems = append(problems, a.draw(a.out, result, a.format(), styleOf(a.out)))
	}
	return errors.Join(problems...)
}

// writeReport replaces a file whole, so that a collector never reads half of one.
func (a *app) writeReport(path string, result *report.Report, format report.Format, umask int) error {
	var drawn bytes.Buffer
	if err := a.draw(&drawn, result, format, report.Style{}); err != nil {
		return err
	}
	if err := replaceFile(path, drawn.Bytes(), fs.FileMode(0o666&^umask)); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

func replaceFile(path string, data []byte, mode fs.FileMode) error {
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_ = draft.Chmod(mode) // some mounted volumes have no modes, and the report is still wanted there
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

func readReport(path string) (*report.Report, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	result, err := report.Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return result, nil
}

// show prints a result that is not a report: as JSON, or as text draws it.
func show[T any](a *app, result T, text func() error) error {
	switch a.format() {
	case report.Text:
		return text()
	case report.JSON:
		a.reported = true
		encoder := json.NewEncoder(a.out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(result)
	}
	return fmt.Errorf("this command prints text or json, not %s", a.format())
}

func (a *app) table(header []string, rows [][]string) error {
	return report.Table(a.out, header, rows, styleOf(a.out))
}

// print writes a document as it is, except to a terminal, which gets no control characters.
func (a *app) print(document string) error {
	if isTerminal(a.out) {
		document = report.Clean(document)
	}
	_, err := io.WriteString(a.out, document)
	return err
}

// draw writes a report with its add-ons in the order of installation.
func (a *app) draw(w io.Writer, result *report.Report, format report.Format, style report.Style) error {
	style.Addons = a.kinds.Keys()
	return report.Write(w, result, format, style)
}
