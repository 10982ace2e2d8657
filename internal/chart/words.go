package chart

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	helm "helm.sh/helm/v3/pkg/chart"

	"fleet/internal/values"
)

// What a chart's templates may do shows in their words. That can only err towards yes, which costs a render or a request.

// varying are the template functions whose results the values don't settle.
var varying = []string{
	"lookup", "now", "ago", "uuidv4", "shuffle", "randAlpha", "randAlphaNum", "randAscii", "randBytes", "randInt", "randNumeric",
	"genPrivateKey", "genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey",
	"bcrypt", "htpasswd", "encryptAES",
}

// Mentions tells whether the templates of the chart or of a subchart have a word between {{ and }}.
func (c *Chart) Mentions(word string) bool { return c.words()[word] }

// MayVary tells whether two renders of these values may differ.
func (c *Chart) MayVary(values map[string]any) bool { return c.calls(values, varying...) }

// LooksUp tells whether a render of these values may read from the cluster.
func (c *Chart) LooksUp(values map[string]any) bool { return c.calls(values, "lookup") }

// CountsRevisions tells whether an upgrade may render otherwise than an install.
func (c *Chart) CountsRevisions(values map[string]any) bool {
	return c.calls(values, "Revision", "IsInstall", "IsUpgrade")
}

// calls also looks at the values, which a chart may run as templates.
func (c *Chart) calls(values map[string]any, words ...string) bool {
	inValues := map[string]bool{}
	if c.Mentions("tpl") {
		eachText(values, func(text string) string { addWords(inValues, []byte(text)); return text })
	}
	return slices.ContainsFunc(words, func(word string) bool { return c.Mentions(word) || inValues[word] })
}

// eachText returns a copy of some values with what change returns for each string.
func eachText(all map[string]any, change func(string) string) map[string]any {
	changed, _ := values.Rewrite(all, nil, func(_ []string, text string) any { return change(text) }).(map[string]any)
	return changed
}

func wordsOf(chart *helm.Chart) map[string]bool {
	words := map[string]bool{}
	for _, one := range withSubcharts(chart) {
		for _, template := range one.Templates {
			addWords(words, template.Data)
		}
	}
	if !words["tpl"] {
		return words
	}
	for _, one := range withSubcharts(chart) { // it may run its files and its default values as templates too
		eachText(one.Values, func(text string) string { addWords(words, []byte(text)); return text })
		for _, file := range one.Files {
			if mayBeTemplate(file) {
				addWords(words, file.Data)
			}
		}
	}
	return words
}

func mayBeTemplate(file *helm.File) bool {
	return !strings.HasPrefix(file.Name, "crds/") && !strings.HasSuffix(file.Name, ".md")
}

func addWords(words map[string]bool, template []byte) {
	apart := func(r rune) bool {
		return r != '_' && r != '-' && (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z')
	}
	for _, rest, found := bytes.Cut(template, []byte("{{")); found; _, rest, found = bytes.Cut(rest, []byte("{{")) {
		var action []byte
		action, rest, _ = bytes.Cut(rest, []byte("}}"))
		for word := range bytes.FieldsFuncSeq(action, apart) {
			if !words[string(word)] {
				words[string(word)] = true
			}
		}
	}
}

// withSubcharts returns a chart and all its subcharts.
func withSubcharts(chart *helm.Chart) []*helm.Chart {
	all := []*helm.Chart{chart}
	for _, sub := range chart.Dependencies() {
		all = append(all, withSubcharts(sub)...)
	}
	return all
}

var askedAPI = regexp.MustCompile(`APIVersions\.Has\s+"([^"]+)"`)

// AskedAPIs returns the APIs that the templates ask a cluster about by name.
func (c *Chart) AskedAPIs() (apis []string) {
	for _, one := range withSubcharts(c.loaded) {
		for _, template := range one.Templates {
			for _, match := range askedAPI.FindAllSubmatch(template.Data, -1) {
				apis = append(apis, string(match[1]))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(apis)))
}

var (
	anAction = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	nowCall  = regexp.MustCompile(`([\s({|])now(\s*(?:[|)]|-?\}\})|\.[A-Z])`)
)

// later returns a template whose `now` differs from the real one in every part, from the year to the second.
// Helm lets nobody replace a template function, and two renders a moment apart would agree on the time.
func later(template string) string {
	if !strings.Contains(template, "now") {
		return template
	}
	return anAction.ReplaceAllStringFunc(template, func(text string) string {
		return nowCall.ReplaceAllString(text, "${1}((now.AddDate 1 1 1).Add 3661000000000)${2}")
	})
}

// moveClock changes all in a clone that may be run as a template.
func moveClock(chart *helm.Chart) {
	moved := func(files []*helm.File) []*helm.File {
		files = slices.Clone(files)
		for i, file := range files {
			if mayBeTemplate(file) {
				files[i] = &helm.File{Name: file.Name, Data: []byte(later(string(file.Data)))}
			}
		}
		return files
	}
	for _, one := range withSubcharts(chart) {
		one.Templates, one.Files, one.Values = moved(one.Templates), moved(one.Files), eachText(one.Values, later)
	}
}
