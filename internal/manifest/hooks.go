package manifest

import (
	"slices"
	"strings"
	"unicode"

	"helm.sh/helm/v3/pkg/release"
)

// Events returns those at which Helm runs a hook, such as "pre-install". An object that is no hook has none.
func (o *Object) Events() []string { return listed(o.Annotations[release.HookAnnotation]) }

// IsReplacedAsHook tells whether Helm deletes a hook's object, before or after it runs that.
func (o *Object) IsReplacedAsHook() bool {
	policies := listed(o.Annotations[release.HookDeleteAnnotation])
	return !o.IsCRD() && !slices.Equal(policies, []string{release.HookFailed.String()})
}

func listed(annotation string) []string {
	return strings.FieldsFunc(strings.ToLower(annotation), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// Running returns the hooks that Helm runs before or after some operations: install, upgrade, rollback or delete.
func (s Set) Running(operations ...string) Set {
	return slices.DeleteFunc(slices.Clone(s), func(hook *Object) bool {
		return !slices.ContainsFunc(hook.Events(), func(event string) bool {
			_, around, _ := strings.Cut(event, "-")
			return slices.Contains(operations, around)
		})
	})
}
