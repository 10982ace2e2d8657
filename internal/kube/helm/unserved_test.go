package helm

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fleet/internal/manifest"
)

func TestWhatIsSetAsideComesBackAsItWas(t *testing.T) {
	const gone, stays = "# Source: a.yaml\napiVersion: x/v1\nkind: Gone\nspec: |\n  a\n\n  b\n", "apiVersion: v1\nkind: Stays\n"
	for _, text := range []string{gone + "---\n" + stays, "---\n" + stays + "---\n" + gone, "---\n" + gone + "---\n" + stays + "---\n" + gone} {
		aside := setAside(text, func(document string) bool { return strings.Contains(document, "Gone") })
		objects, err := manifest.Parse(aside)
		require.NoError(t, err)
		require.Len(t, objects, 1)
		assert.Equal(t, "Stays", objects[0].Kind)
		assert.Equal(t, text, bringBack(aside))
	}
}
