package config

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a runner's image may have no zone database
)

// Windows are the times at which a scheduled run may write. With none, it always may.
type Windows []window

type window struct {
	// days are those on which the window opens. It may close on the next.
	days     [7]bool
	from, to time.Duration
	zone     *time.Location
	text     string
}

// Open tells whether t lies in any window, by the clocks of the window's time zone.
func (ws Windows) Open(t time.Time) bool {
	return len(ws) == 0 || slices.ContainsFunc(ws, func(w window) bool { return w.open(t) })
}

// String describes the windows, as in "Sat, Sun 22:00-04:00 Europe/Berlin".
func (ws Windows) String() string {
	texts := make([]string, len(ws))
	for i, w := range ws {
		texts[i] = w.text
	}
	return cmp.Or(strings.Join(texts, "; "), "always")
}

func (w window) open(t time.Time) bool {
	t = t.In(w.zone)
	now := time.Duration(t.Hour())*time.Hour + time.Duration(t.Minute())*time.Minute
	today, yesterday := w.days[t.Weekday()], w.days[(t.Weekday()+6)%7]
	if w.from < w.to {
		return today && now >= w.from && now < w.to
	}
	return today && now >= w.from || yesterday && now < w.to
}

func (l *loader) windows(entries WindowEntries, n *node) Windows {
	var windows Windows
	for i, entry := range entries {
		at := n.item(i)
		w := window{to: 24 * time.Hour}
		for j, days := range entry.Days {
			if !w.addDays(days) {
				l.add(at.get("days").item(j).origin(), "days: %q is not a day or a range of days; write Sat, or Mon-Fri", days)
			}
		}
		if len(entry.Days) == 0 {
			w.addDays("Sun-Sat")
		}
		if entry.Hours != "" && !w.setHours(entry.Hours) {
			l.add(at.originOf("hours"), "hours: want two different times on the 24-hour clock, such as 09:00-17:00 or 22:00-04:00")
		}
		var err error
		w.zone, err = l.zones.Get(entry.TimeZone, func() (*time.Location, error) { return time.LoadLocation(entry.TimeZone) })
		// Local would mean another time on each machine.
		if err != nil || entry.TimeZone == "Local" {
			l.add(at.originOf("timeZone"), "timeZone: unknown time zone %q; use an IANA name such as Europe/Berlin, or UTC", entry.TimeZone)
		}
		w.text = cmp.Or(strings.Join(entry.Days, ", "), "daily") + " " + strings.TrimSpace(entry.Hours+" "+cmp.Or(entry.TimeZone, "UTC"))
		windows = append(windows, w)
	}
	return windows
}

// addDays takes "Sat", "Mon-Fri", "Fri-Mon" and "Sat, Sun".
func (w *window) addDays(text string) bool {
	for span := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, last := weekday(from), weekday(to)
		if first < 0 || last < 0 {
			return false
		}
		for day := first; day != last; day = (day + 1) % 7 {
			w.days[day] = true
		}
		w.days[last] = true
	}
	return true
}

// weekday takes a day's name, or at least its first three letters. It returns -1 for anything else.
func weekday(name string) time.Weekday {
	name = strings.ToLower(strings.TrimSpace(name))
	for day := time.Sunday; day <= time.Saturday; day++ {
		if len(name) >= 3 && strings.HasPrefix(strings.ToLower(day.String()), name) {
			return day
		}
	}
	return -1
}

var clockTime = regexp.MustCompile(`^\s*(\d\d?)(?::([0-5]\d))?\s*$`)

func (w *window) setHours(text string) bool {
	from, to, _ := strings.Cut(text, "-")
	w.from, w.to = sinceMidnight(from), sinceMidnight(to)
	return w.from >= 0 && w.from < 24*time.Hour && w.to >= 0 && w.to <= 24*time.Hour && w.from != w.to
}

// sinceMidnight takes "9", "9:30" and "09:30". It returns -1 for anything else.
func sinceMidnight(text string) time.Duration {
	match := clockTime.FindStringSubmatch(text)
	if match == nil {
		return -1
	}
	hours, _ := strconv.Atoi(match[1])
	minutes, _ := strconv.Atoi(match[2]) // 0 when left out
	return time.Duration(hours)*time.Hour + time.Duration(minutes)*time.Minute
}
