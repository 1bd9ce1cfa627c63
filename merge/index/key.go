package index

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Key is a row's identity: the values themselves if they fit, and otherwise 127 bits of their SHA-256.
type Key struct{ high, low uint64 }

const keySize = 16

func (k Key) less(other Key) bool {
	return k.high < other.high || k.high == other.high && k.low < other.low
}

// Place is where a row is: a file's number in the upper half, and a row's in the lower.
type Place uint64

// PlaceOf returns the place of a row in a numbered file.
func PlaceOf(file, row uint32) Place { return Place(file)<<32 | Place(row) }

// File returns the number of the file.
func (p Place) File() uint32 { return uint32(p >> 32) }

// Row returns the number of the row in its file.
func (p Place) Row() uint32 { return uint32(p) }

// Entry says where a row with some key is.
type Entry struct {
	Key   Key
	Place Place
}

// AppendEntries appends an entry for each row of a batch, at consecutive places from first on.
func AppendEntries(entries []Entry, batch *table.Batch, columns []int, first Place) []Entry {
	var encoded []byte
	for row := range batch.Len() {
		encoded = encoded[:0]
		for _, column := range columns {
			encoded = appendCell(encoded, batch.Columns[column].Cell(row))
		}
		var raw [sha256.Size]byte
		if len(encoded) <= keySize {
			copy(raw[:], encoded)
		} else {
			raw = sha256.Sum256(encoded)
			raw[0] |= 0x80 // values that fit start with a small length
		}
		entries = append(entries, Entry{Key{binary.BigEndian.Uint64(raw[:]), binary.BigEndian.Uint64(raw[8:])}, first + Place(row)})
	}
	return entries
}

// appendCell appends a cell after its length. Numbers are turned to sort by value,
// which keeps the rows that were inserted together close in the index.
func appendCell(dst, cell []byte) []byte {
	switch len(cell) {
	case 4:
		return binary.BigEndian.AppendUint32(append(dst, 4), binary.LittleEndian.Uint32(cell))
	case 8:
		return binary.BigEndian.AppendUint64(append(dst, 8), binary.LittleEndian.Uint64(cell))
	}
	return append(binary.AppendUvarint(dst, uint64(len(cell))), cell...)
}
