package adopt

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// maxNameLength leaves room for a number, within what a label selector can match.
const maxNameLength = 56

// clusterNames gives each context the shortest name that no other could claim.
func clusterNames(contexts []string) []string {
	choices, claims := make([][]string, len(contexts)), map[string]int{}
	for i, context := range contexts {
		choices[i] = namesFor(context)
		for _, name := range choices[i] {
			claims[name]++
		}
	}
	names, taken := make([]string, len(contexts)), map[string]bool{}
	for i := range contexts {
		var stem string
		for _, stem = range choices[i] {
			if claims[stem] == 1 {
				break
			}
		}
		names[i] = stem
		for n := 2; taken[names[i]] || names[i] != stem && claims[names[i]] > 0; n++ {
			names[i] = fmt.Sprintf("%s-%d", stem, n)
		}
		taken[names[i]] = true
	}
	return names
}

// namesFor lists a context's possible names, shortest first.
func namesFor(context string) []string {
	for _, form := range []struct{ pattern, names string }{
		{`^arn:aws[\w-]*:eks:([\w-]+):(\d+):cluster/([\w-]+)$`, "$3 $3-$1 $3-$1-$2"},
		{`^(?:connectgateway|gke)_([\w.:-]+?)_([a-z0-9-]+)_([a-z0-9-]+)$`, "$3 $3-$2 $3-$2-$1"},
		{`^.+@([\w-]+)\.([\w-]+)\.eksctl\.io$`, "$1 $1-$2"},
		{`^[\w-]+/(?:api-)?([\w.-]+):\d+/.+$`, "$1"}, // OpenShift's namespace/server/user
		{`^([\w.-]+)@([\w.-]+)$`, "$2 $2-$1"},
	} {
		if pattern := regexp.MustCompile(form.pattern); pattern.MatchString(context) {
			names := strings.Fields(pattern.ReplaceAllString(context, form.names))
			for i, name := range names {
				names[i] = safeName(name, "cluster")
			}
			return names
		}
	}
	return []string{safeName(context, "cluster")}
}

// safeName makes a name that fleet.yaml takes of any text.
func safeName(text, otherwise string) string {
	name := strings.Trim(regexp.MustCompile(`[^a-z0-9._]+`).ReplaceAllString(strings.ToLower(text), "-"), "-._")
	return cmp.Or(strings.TrimRight(name[:min(len(name), maxNameLength)], "-._"), otherwise)
}
