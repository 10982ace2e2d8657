// Command generate rewrites the schemas and the settings reference. Run it as `go generate ./internal/schema`.
package main

import (
	"log"
	"os"
	"path/filepath"

	"fleet/internal/addon/builtin"
	"fleet/internal/schema"
)

func main() {
	const root = "../.."
	files, err := schema.Generate(root, builtin.List().Kinds())
	if err != nil {
		log.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(root, name), content, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
