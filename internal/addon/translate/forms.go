package translate

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// Either strictly decodes a value that has two forms: into first when its JSON
// opens with that character, else into second.
func Either(data []byte, opens byte, first, second any, want string) error {
	if bytes.HasPrefix(data, []byte{opens}) {
		return Strictly(data, first, want)
	}
	return Strictly(data, second, want)
}

// Strictly decodes JSON that has no unknown fields. An error starts with what was wanted.
func Strictly(data []byte, target any, want string) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(target); err != nil {
		return fmt.Errorf("want %s: %w", want, err)
	}
	return nil
}
