package report

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Merge joins the reports of the shards and --delegate runs of one fleet and
// command. A missing shard is an error also where only one shard is given: a
// share must not pass for the whole. Any other single report passes through.
func Merge(reports []*Report) (*Report, error) {
	if len(reports) == 0 {
		return nil, errors.New("no report to merge: name at least one JSON report")
	}
	merged := &Report{APIVersion: APIVersion, Command: reports[0].Command}
	var ended time.Time
	for _, r := range reports {
		// A run that couldn't read its file doesn't know the fleet's name.
		merged.Fleet = cmp.Or(merged.Fleet, r.Fleet)
		if r.Fleet != "" && r.Fleet != merged.Fleet {
			return nil, fmt.Errorf("the reports are of different fleets, %q and %q: merge those of one run", merged.Fleet, r.Fleet)
		}
		if r.Command != merged.Command {
			return nil, fmt.Errorf("the reports are of different commands, %q and %q: merge those of one run", merged.Command, r.Command)
		}
		if !r.Started.IsZero() {
			merged.Started, ended = earlier(merged.Started, r.Started), later(ended, endOf(r))
		}
		merged.Seconds = max(merged.Seconds, r.Seconds, ended.Sub(merged.Started).Seconds())
		merged.Waves = append(merged.Waves, r.Waves...)
		merged.LeftBehind = append(merged.LeftBehind, r.LeftBehind...)
		merged.Warnings = append(merged.Warnings, r.Warnings...)
		merged.Errors = append(merged.Errors, r.Errors...)
	}
	for _, run := range groupBy(reports, func(r *Report) string { return strings.Join(r.Delegate, ",") }) {
		if err := checkShards(run); err != nil {
			return nil, err
		}
	}
	if len(reports) == 1 {
		return reports[0], nil
	}
	merged.Waves = mergeWaves(merged.Waves)
	merged.LeftBehind = distinct(merged.LeftBehind)
	merged.Warnings = distinct(merged.Warnings)
	merged.Errors = distinct(merged.Errors)
	var err error
	if merged.Clusters, err = mergeClusters(reports); err != nil {
		return nil, err
	}
	return merged, nil
}

// checkShards makes sure that every share of a sharded run is there once.
func checkShards(reports []*Report) error {
	const mostNamed = 10
	total, seen := 0, map[int]bool{}
	for _, r := range reports {
		s := r.Shard
		if s == nil {
			continue
		}
		total = cmp.Or(total, s.Count)
		switch {
		case s.Index < 1 || s.Index > s.Count:
			return fmt.Errorf("a report claims to be shard %s, which can't exist: run that shard again", shardName(*s))
		case s.Count != total:
			return fmt.Errorf("shard %s is not of a run in %d shards, as the others are: merge the reports of one run", shardName(*s), total)
		case seen[s.Index]:
			return fmt.Errorf("shard %s is given twice: name each report once", shardName(*s))
		}
		seen[s.Index] = true
	}
	var missing []string
	for i := 1; i <= total && len(missing) < mostNamed; i++ {
		if !seen[i] {
			missing = append(missing, shardName(Shard{Index: i, Count: total}))
		}
	}
	switch absent := total - len(seen); absent {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("shard %s is missing: add its report, or run it again", missing[0])
	default:
		return fmt.Errorf("shards %s are missing: add their reports, or run them again", andMore(missing, absent))
	}
}

func shardName(s Shard) string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

// mergeClusters keeps, for each cluster, the row of the run that handled it.
func mergeClusters(reports []*Report) ([]Cluster, error) {
	rows := map[string]Cluster{}
	for _, r := range reports {
		for _, c := range r.Clusters {
			switch have, ok := rows[c.Name]; {
			case !ok || have.Delegated:
				rows[c.Name] = c
			case !c.Delegated:
				return nil, fmt.Errorf("cluster %q is in two of the reports: merge those of one run, each once", c.Name)
			}
		}
	}
	return slices.SortedFunc(maps.Values(rows), func(a, b Cluster) int { return cmp.Compare(a.Name, b.Name) }), nil
}

// mergeWaves makes one wave of each shard's part in it. It passed if all did.
func mergeWaves(parts []WaveRun) []WaveRun {
	var waves []WaveRun
	for _, same := range groupBy(parts, func(w WaveRun) [2]string { return [2]string{w.Env, w.Name} }) {
		wave := same[0]
		for _, part := range same[1:] {
			wave.Started, wave.Ended = earlier(wave.Started, part.Started), later(wave.Ended, part.Ended)
			if wave.Passed && !part.Passed {
				wave.Passed, wave.Reason = false, part.Reason
			}
		}
		waves = append(waves, wave)
	}
	slices.SortStableFunc(waves, func(a, b WaveRun) int { return a.Started.Compare(b.Started) })
	return waves
}

func endOf(r *Report) time.Time { return r.Started.Add(duration(r.Seconds)) }

// earlier takes a zero time as one that isn't known.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
