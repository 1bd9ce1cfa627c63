package index

import (
	"cmp"
	"math/bits"
	"slices"
)

// Sort orders entries by key, and keeps the order of those with equal keys.
//
// It deals them into buckets by the highest bits in which they differ, and so on within each bucket.
func Sort(entries []Entry) {
	if !slices.IsSortedFunc(entries, compareEntries) {
		radixSort(entries, make([]Entry, len(entries)))
	}
}

func compareEntries(a, b Entry) int {
	if a.Key.high != b.Key.high {
		return cmp.Compare(a.Key.high, b.Key.high)
	}
	return cmp.Compare(a.Key.low, b.Key.low)
}

func radixSort(entries, spare []Entry) {
	if len(entries) <= 32 {
		for i := range entries {
			for j := i; j > 0 && entries[j].Key.less(entries[j-1].Key); j-- {
				entries[j], entries[j-1] = entries[j-1], entries[j]
			}
		}
		return
	}
	var differs Key
	for _, e := range entries {
		differs = Key{differs.high | (e.Key.high ^ entries[0].Key.high), differs.low | (e.Key.low ^ entries[0].Key.low)}
	}
	inHigh, shift := differs.high != 0, max(0, bits.Len64(cmp.Or(differs.high, differs.low))-8)
	if differs == (Key{}) {
		return
	}
	bucket := func(key Key) uint8 {
		if inHigh {
			return uint8(key.high >> shift)
		}
		return uint8(key.low >> shift)
	}
	var next [257]int
	for _, e := range entries {
		next[int(bucket(e.Key))+1]++
	}
	for i := range 256 {
		next[i+1] += next[i]
	}
	for _, e := range entries {
		spare[next[bucket(e.Key)]] = e
		next[bucket(e.Key)]++
	}
	copy(entries, spare)
	start := 0
	for _, end := range next[:256] {
		if end-start > 1 {
			radixSort(entries[start:end], spare[start:end])
		}
		start = end
	}
}
