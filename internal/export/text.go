package export

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"fleet/internal/secret"
)

// settingStart stands for a setting's "${" until its text is escaped. A fleet file can't hold this noncharacter.
const settingStart = "\uFDD0"

var (
	escaper = strings.NewReplacer("$", "$$", settingStart, "${")
	notName = regexp.MustCompile(`[^\w-]+`)
)

// Setting is a secret of a program's config.
type Setting struct {
	Name string `json:"name"`
	// From says what its value is.
	From string `json:"from"`
	// Command sets it, in the program's directory.
	Command string `json:"command"`
}

// setting notes a secret of the config, and returns what stands for it in a text.
func (d *draft) setting(name, from string) string {
	if known, ok := d.settings[name]; !ok || from < known { // the same every time, in whatever order they come
		d.settings[name] = from
	}
	return settingStart + `["` + d.qualified(name) + `"]}` // in brackets, as a project's name may have dots
}

// qualified puts the project before a setting's name. Under its bare name, Pulumi YAML ignores the
// declared type and parses the value, so that a PIN would become a number and a JSON key an object.
func (d *draft) qualified(name string) string { return d.fleet.Name + ":" + name }

// standIn makes a setting of a reference. Its name stays the same from one export to the next.
func (d *draft) standIn(ref secret.Ref) string {
	dir, _ := filepath.Rel(d.fleet.Dir, ref.Dir)
	switch {
	case ref.Env != "":
		return d.setting(identifier("env", ref.Env), fmt.Sprintf("%s at %s", ref, ref.Origin))
	case ref.File != "":
		return d.setting(identifier("file", filepath.Join(dir, ref.File)), fmt.Sprintf("%s at %s", ref, ref.Origin))
	}
	// A command's arguments may hold a token, so they are left out.
	return d.setting(identifier("exec", filepath.Base(ref.Exec[0]))+"-"+shortHash(fmt.Sprintf("%q %q", dir, ref.Exec)), "the $exec at "+ref.Origin)
}

func (d *draft) listSettings() []Setting {
	settings := []Setting{}
	for _, name := range slices.Sorted(maps.Keys(d.settings)) {
		from := strings.Join(strings.Fields(d.settings[name]), " ") // it goes in a comment
		settings = append(settings, Setting{name, from, "pulumi config set --secret --stack " + d.Cluster + " " + name})
	}
	return settings
}

// identifier makes a name that is safe in ${} and in a shell, and differs where the texts do.
func identifier(kind, text string) string {
	if plain := notName.ReplaceAllString(text, "_"); plain != text {
		return kind + "-" + plain + "-" + shortHash(text)
	}
	return kind + "-" + text
}

func shortHash(text string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(text))) }

func reference(name string) string { return "${" + name + "}" }

func literal(text string) string { return escaper.Replace(text) }

func holdsSecret(value any) bool { return strings.Contains(fmt.Sprint(value), settingStart) }

// escape returns a copy in which Pulumi YAML finds no expression but the settings.
func escape(value any) (escaped any, err error) {
	switch value := value.(type) {
	case string:
		return literal(value), nil
	case float64:
		if value == math.Trunc(value) && math.Abs(value) < 1<<53 {
			return int64(value), nil // not 1e+06
		}
	case map[string]any:
		return escapeMap(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			if items[i], err = escape(item); err != nil {
				return nil, err
			}
		}
		return items, nil
	}
	return value, nil
}

func escapeMap(fields map[string]any) (escaped map[string]any, err error) {
	escaped = make(map[string]any, len(fields))
	for key, field := range fields {
		if strings.Contains(strings.ToLower(key), "fn::") {
			return nil, fmt.Errorf("the key %q would be a function call in Pulumi YAML, which can't escape it; rename it", key)
		}
		if escaped[literal(key)], err = escape(field); err != nil {
			return nil, err
		}
	}
	return escaped, nil
}
