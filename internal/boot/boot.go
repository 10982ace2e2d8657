// Package boot relaxes the garbage collector before the other packages are
// initialised. Pulumi's build large tables then, and every run and every engine
// process would spend a good part of its time collecting a small, growing heap.
package boot

import (
	"os"
	"runtime/debug"
)

func init() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
}
