// Package fleet holds the JSON Schemas that are committed at the repository's
// root, where editors can reach them. `go generate ./internal/schema` writes them.
package fleet

import _ "embed"

// FileSchema is the JSON Schema of fleet.yaml.
//
//go:embed fleet.schema.json
var FileSchema []byte

// ReportSchema is the JSON Schema of what `-o json` prints.
//
//go:embed report.schema.json
var ReportSchema []byte
