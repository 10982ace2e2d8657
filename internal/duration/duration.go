// Package duration reads lengths of time, alike in the fleet file and in flags.
package duration

import (
	"errors"
	"regexp"
	"strconv"
	"time"
)

var daysOrWeeks = regexp.MustCompile(`[\d.]+[dw]`)

// Parse takes what time.ParseDuration does, and also days (d) of 24 hours and weeks (w).
func Parse(text string) (time.Duration, error) {
	length, err := time.ParseDuration(daysOrWeeks.ReplaceAllStringFunc(text, inHours))
	if err != nil {
		return 0, errors.New("want a duration with its unit, such as 90s, 5m, 4h or 1d")
	}
	return length, nil
}

func inHours(part string) string {
	count, err := strconv.ParseFloat(part[:len(part)-1], 64)
	if err != nil {
		return part
	}
	if part[len(part)-1] == 'w' {
		count *= 7
	}
	return strconv.FormatFloat(count*24, 'f', -1, 64) + "h"
}

// Flag is a length of time on the command line.
type Flag time.Duration

// Set parses the flag's value.
func (f *Flag) Set(text string) error {
	length, err := Parse(text)
	*f = Flag(length)
	return err
}

// String gives "0" for none, which keeps that default out of the help.
func (f *Flag) String() string {
	if *f == 0 {
		return "0"
	}
	return time.Duration(*f).String()
}

// Type names the value in the help.
func (*Flag) Type() string { return "duration" }
