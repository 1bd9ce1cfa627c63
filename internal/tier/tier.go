// Package tier decides when small things are worth merging into one.
package tier

import (
	"cmp"
	"slices"
)

// Pick returns the smallest items, if at least fewest of them are of about one size.
// Merging those keeps the number of items, and the times that each is merged, logarithmic in the total.
func Pick[T any](items []T, fewest int, size func(T) int64) []T {
	items = slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(size(a), size(b)) })
	count, smaller := 0, int64(0)
	for i, item := range items {
		if i+1 >= fewest && 2*size(item) <= smaller {
			count = i + 1
		}
		smaller += size(item)
	}
	return items[:count]
}
