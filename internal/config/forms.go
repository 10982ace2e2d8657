package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"fleet/internal/duration"
)

// Strings is a list of strings, or just one.
type Strings []string

// Forms lists the ways to write it.
func (Strings) Forms() []any { return []any{"", []string{}} }

// UnmarshalJSON takes each form.
func (s *Strings) UnmarshalJSON(data []byte) error { return oneOrMany(data, (*[]string)(s)) }

// WindowEntries is a list of windows, or just one.
type WindowEntries []WindowEntry

// Forms lists the ways to write it.
func (WindowEntries) Forms() []any { return []any{WindowEntry{}, []WindowEntry{}} }

// UnmarshalJSON takes each form.
func (w *WindowEntries) UnmarshalJSON(data []byte) error {
	return oneOrMany(data, (*[]WindowEntry)(w))
}

func oneOrMany[T any](data []byte, list *[]T) error {
	if bytes.HasPrefix(data, []byte("[")) || string(data) == "null" {
		return json.Unmarshal(data, list)
	}
	*list = make([]T, 1)
	return json.Unmarshal(data, &(*list)[0])
}

// Forms lists the ways to write it.
func (IgnoreEntry) Forms() []any { return []any{"", IgnoreRule{}} }

// UnmarshalJSON takes each form.
func (e *IgnoreEntry) UnmarshalJSON(data []byte) error {
	var target any = (*IgnoreRule)(e)
	if bytes.HasPrefix(data, []byte(`"`)) {
		target = &e.Path
	}
	if err := json.Unmarshal(data, target); err != nil {
		return err
	}
	if *e == (IgnoreEntry{}) {
		return errors.New("this rule would hide all drift; give a kind, a name or a path")
	}
	return nil
}

// Size is a count of clusters, or a percentage of them.
type Size struct {
	count   int
	percent float64
}

// Forms lists the ways to write it.
func (Size) Forms() []any { return []any{0, ""} }

// UnmarshalJSON takes 3 and "25%".
func (s *Size) UnmarshalJSON(data []byte) error {
	text := strings.Trim(string(data), `"`)
	if number, ok := strings.CutSuffix(text, "%"); ok {
		if percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64); err == nil && percent > 0 && percent <= 100 {
			*s = Size{percent: percent}
			return nil
		}
	} else if count, err := strconv.Atoi(text); err == nil && count > 0 {
		*s = Size{count: count}
		return nil
	}
	return errors.New("want a count of at least 1, or a percentage such as 25%")
}

// of returns how many of total clusters the size stands for. The zero Size stands for all.
func (s Size) of(total int) int {
	switch {
	case s.count > 0:
		return s.count
	case s.percent > 0:
		return int(math.Ceil(s.percent * float64(total) / 100))
	default:
		return total
	}
}

// Duration is a length of time with its unit, such as 90s, 5m, 1h30m or 1d.
type Duration time.Duration

// Forms lists the ways to write it.
func (Duration) Forms() []any { return []any{""} }

// UnmarshalJSON refuses a bare number, which could be meant as seconds or minutes.
func (d *Duration) UnmarshalJSON(data []byte) error {
	length, err := duration.Parse(strings.Trim(string(data), `"`))
	if err != nil || length < 0 {
		return errors.New("want a duration with its unit, such as 90s, 5m, 4h or 1d")
	}
	*d = Duration(length)
	return nil
}
