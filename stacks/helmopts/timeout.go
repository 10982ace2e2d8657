package helmopts

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"fleet/internal/duration"
)

// Timeout is a length of time, written as seconds or as a duration such as 10m.
type Timeout time.Duration

// UnmarshalJSON takes 300, "300" and "5m".
func (t *Timeout) UnmarshalJSON(data []byte) error {
	text := strings.Trim(string(data), `"`)
	if text == "null" {
		return nil
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	length, err := duration.Parse(text)
	if err != nil || length < time.Second {
		return errors.New("want a number of seconds or a duration such as 10m, and at least 1s")
	}
	*t = Timeout(length)
	return nil
}

// MarshalJSON writes a duration.
func (t Timeout) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(t).String()) }

// Forms lists the types that a Timeout may be written as.
func (Timeout) Forms() []any { return []any{0.0, ""} }
