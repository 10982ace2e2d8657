// Command fleet keeps CoreDNS and cert-manager right on every Kubernetes cluster in one file.
package main

import (
	"io"
	"log"
	"os"
	"runtime/debug"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"fleet/internal/addon/builtin"
	"fleet/internal/cli"
	"fleet/internal/engine"
	"fleet/internal/tether"
)

func main() {
	if tether.Program(os.Args[1:]) != "" {
		os.Exit(tether.Main(os.Args[1:]))
	}
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") == "" {
		// Runs are short and most of what they allocate is soon garbage, so collect late, up to a point.
		debug.SetGCPercent(400)
		debug.SetMemoryLimit(640 << 20)
	}
	// Helm and client-go log what fleet reports in its own words, and without secrets.
	log.SetOutput(io.Discard)
	klog.SetLogger(logr.Discard())

	if os.Args[0] == engine.ProcessName {
		os.Exit(engine.Main(os.Args[1:]))
	}
	os.Exit(cli.Main(builtin.List(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
