package table

import (
	"crypto/sha256"
	"slices"
)

// longestPlainKey is the size past which a key is replaced by its SHA-256.
const longestPlainKey = 64

// AppendKey appends bytes that are equal for two rows only if the given columns are.
func (b *Batch) AppendKey(dst []byte, columns []int, row int) []byte {
	start := len(dst)
	for _, column := range columns {
		cell := b.Columns[column].Cell(row)
		if len(cell) > 8 {
			dst = AppendBytes(append(dst, 0xfe), cell)
			continue
		}
		// Reversed, numbers sort by value, so a serial key is indexed by appending.
		dst = append(append(dst, byte(len(cell))), cell...)
		slices.Reverse(dst[len(dst)-len(cell):])
	}
	if len(dst)-start <= longestPlainKey {
		return dst
	}
	sum := sha256.Sum256(dst[start:])
	return append(append(dst[:start], 0xff), sum[:]...)
}
