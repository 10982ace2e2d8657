package values

import "strconv"

// This file is for values as a chart takes them, without their origins.

// At returns the value at a path, in which a list's index is written in decimal. It is nil for one that is null or absent.
func At(value any, path []string) any {
	for _, step := range path {
		fields, _ := value.(map[string]any)
		items, _ := value.([]any)
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(items) {
			value = items[i]
		} else {
			value = fields[step]
		}
	}
	return value
}

// Rewrite copies a value with what change returns for each string. Where that is nil, the key is left out.
func Rewrite(value any, path []string, change func([]string, string) any) any {
	switch value := value.(type) {
	case string:
		return change(path, value)
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			if changed := Rewrite(field, append(path, key), change); changed != nil || field == nil {
				fields[key] = changed
			}
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = Rewrite(item, append(path, strconv.Itoa(i)), change)
		}
		return items
	}
	return value
}
