package report

import (
	"bytes"
	"encoding/xml"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markdownhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"
)

const (
	controls = "\x00\a\b\r\x1b\x7f\u0085\u009b\u061c\u200f\u2028\u202e\u2066"
	hostile  = "# \x1b]0;x\a\x1b[2J" + controls + `"'\ </pre></code></details><img src=x onerror=alert(1)> ]]> &lt; | [a](b) ![a](b) *a* ~~a~~ ` +
		"https://example.com www.example.com a@example.com `<img>`\n```\n<script>alert(1)</script>\n\n# x\n~~~\n\\"
)

func TestCleanSpellsOutControls(t *testing.T) {
	assert.Equal(t, "\\x1b[31mred\\x0d\\u009b\\u202e\uFFFD 東京\tx\ny", Clean("\x1b[31mred\r\u009b\u202e\x9b 東京\tx\r\ny"))
}

// fill sets every string in a value to the text, and gives every list and map one item.
func fill(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), text)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), text)
	case reflect.Map:
		item := reflect.New(v.Type().Elem()).Elem()
		fill(item, text)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf(text), item)
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			v.Set(reflect.ValueOf(noon))
			return
		}
		for i := range v.NumField() {
			if v.Type().Field(i).Tag.Get("json") == "-" {
				continue
			}
			fill(v.Field(i), text)
		}
	}
}

// hostileFleet has hostile text in every field, on a cluster for each result.
func hostileFleet(command string) *Report {
	var r Report
	fill(reflect.ValueOf(&r).Elem(), hostile)
	r.APIVersion, r.Command = APIVersion, command
	for i, result := range results {
		var c Cluster
		fill(reflect.ValueOf(&c).Elem(), hostile)
		c.Name, c.Result = c.Name+string(result), result
		if i%2 == 0 {
			a := c.Addons[hostile]
			a.Skipped, a.Changes[0].Fields[0].Lines = "", nil
		}
		r.Clusters = append(r.Clusters, c)
	}
	return &r
}

func parseHTML(t *testing.T, text string) *html.Node {
	t.Helper()
	root, err := html.Parse(strings.NewReader(text))
	require.NoError(t, err)
	return root
}

// markup counts a page's elements and attributes by name.
func markup(t *testing.T, text string) map[string]int {
	t.Helper()
	counts := map[string]int{}
	for n := range parseHTML(t, text).Descendants() {
		if n.Type == html.ElementNode {
			counts[n.Data]++
			for _, a := range n.Attr {
				counts[a.Key+"="]++
			}
		}
	}
	return counts
}

func TestHostileTextStaysText(t *testing.T) {
	github := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(markdownhtml.WithUnsafe()))
	for _, command := range []string{"preview", "up", "status", "history", "validate", hostile} {
		r := hostileFleet(command)
		drawn := map[Format]string{}
		for _, f := range formats {
			drawn[f.name] = draw(t, r, f.name, Style{Width: 80})
			assert.False(t, strings.ContainsAny(drawn[f.name], controls), "controls in %s", f.name)
			assert.True(t, utf8.ValidString(drawn[f.name]), f.name)
		}

		back, err := Read(strings.NewReader(drawn[JSON]))
		require.NoError(t, err)
		assert.Equal(t, r, back)

		var run junitRun
		require.NoError(t, xml.Unmarshal([]byte(drawn[JUnit]), &run))
		assert.Equal(t, Clean(hostile), run.Suites[0].Cases[0].Error.Text)

		assert.Contains(t, scrape(t, drawn[Prometheus]), "fleet_cluster_failed "+oneLine(hostile))

		page := markup(t, drawn[HTML])
		assert.Equal(t, 1, page["script"])
		assert.Zero(t, page["img"]+page["onerror="]+page["src="]+page["href="])

		var rendered bytes.Buffer
		require.NoError(t, github.Convert([]byte(drawn[Markdown]), &rendered))
		for name := range markup(t, rendered.String()) {
			assert.Contains(t, strings.Fields("html head body h2 h3 p strong ul li b span br code pre class= details open= summary table thead tbody tr th td blockquote"), name)
		}
	}
}
