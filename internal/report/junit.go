package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"fleet/internal/plan"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitRun struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Time   string       `xml:"time,attr"`
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitOutcome `xml:"failure"`
	Error   *junitOutcome `xml:"error"`
	Skipped *junitOutcome `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// writeJUnit makes a suite of each environment and a case of each cluster. The
// run itself is a case too, where it has errors or warnings.
func writeJUnit(w io.Writer, r *Report, _ Style) error {
	fleet := cmp.Or(r.Fleet, "fleet")
	var cases []junitCase
	if len(r.Errors)+len(r.Warnings) > 0 {
		run := junitCase{Class: oneLine(fleet), Name: oneLine("fleet " + r.Command), Time: junitTime(0), Output: Clean(strings.Join(r.Warnings, "\n"))}
		if len(r.Errors) > 0 {
			run.Error = junitOutcomeOf(strings.Join(r.Errors, "\n"))
		}
		cases = append(cases, run)
	}
	for i := range r.Clusters {
		cases = append(cases, junitCaseOf(fleet, &r.Clusters[i]))
	}
	run := junitRun{Name: oneLine(title(r)), junitCounts: countCases(cases), Time: junitTime(r.Seconds)}
	for _, same := range groupBy(cases, func(c junitCase) string { return c.Class }) {
		run.Suites = append(run.Suites, junitSuite{same[0].Class, countCases(same), same})
	}
	text, err := xml.MarshalIndent(run, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}

func junitCaseOf(fleet string, c *Cluster) junitCase {
	test := junitCase{Class: oneLine(join(".", fleet, c.Env)), Name: oneLine(c.Name), Time: junitTime(c.Seconds)}
	outcome := join(": ", resultWords(c.Result), c.Reason)
	switch {
	case c.Result == plan.ResultUnreachable:
		test.Error = junitOutcomeOf(outcome)
	case c.Result.IsFailure():
		test.Failure = junitOutcomeOf(outcome)
	case c.Result == plan.ResultSkipped:
		test.Skipped = junitOutcomeOf(outcome)
	}
	lines := append([]string{outcome}, each(c.Holds, describeHold)...)
	for _, r := range releasesOf(c) {
		lines = append(lines, r.addon+": "+describeRelease(r))
		for _, f := range r.Findings {
			lines = append(lines, describeFinding(r.addon, f))
		}
		if r.Health != nil {
			lines = append(lines, r.Health.Problems...)
		}
	}
	test.Output = Clean(strings.Join(lines, "\n"))
	return test
}

func junitOutcomeOf(text string) *junitOutcome {
	return &junitOutcome{oneLine(splitLines(text)[0]), Clean(text)}
}

func countCases(cases []junitCase) junitCounts {
	counts := junitCounts{Tests: len(cases)}
	for _, c := range cases {
		switch {
		case c.Failure != nil:
			counts.Failures++
		case c.Error != nil:
			counts.Errors++
		case c.Skipped != nil:
			counts.Skipped++
		}
	}
	return counts
}

func junitTime(seconds float64) string { return fmt.Sprintf("%.3f", seconds) }
