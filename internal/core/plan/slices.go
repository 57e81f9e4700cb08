package plan

import (
	"slices"
	"time"
)

// filter is a new slice of the items that match, so the original may change meanwhile.
func filter[T any](items []T, match func(T) bool) []T {
	var matching []T
	for _, item := range items {
		if match(item) {
			matching = append(matching, item)
		}
	}
	return matching
}

func all[T any](items []T, match func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !match(item) })
}

func without[T comparable](items []T, item T) []T {
	return filter(items, func(other T) bool { return other != item })
}

func with[T comparable](items []T, item T) []T {
	if slices.Contains(items, item) {
		return items
	}
	return append(slices.Clip(items), item)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
