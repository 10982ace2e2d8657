package record

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnInstallThatHasWorkedIsNoLongerAtomic(t *testing.T) {
	install := Revision{Status: ReleaseStatus{Revision: 1}, Atomic: true}
	soaking := Entry{}.Intend(install).Pass(install, false).Last()
	assert.True(t, soaking.Probed)
	assert.False(t, soaking.Atomic)
}
