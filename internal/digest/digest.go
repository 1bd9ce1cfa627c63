// Package digest reduces rows to hashes, which stand for them when a source and a lake are compared.
package digest

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Digest is a row's identity and all its values. Both hashes include the table's name.
type Digest struct{ Key, Row uint64 }

// Gone is the Row of a key whose row was removed.
const Gone = 0

// Size is that of a digest in a file.
const Size = 16

// Append appends the digest as it is in a file.
func (d Digest) Append(dst []byte) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, d.Key), d.Row)
}

// Read is the reverse of Append.
func Read(data []byte) Digest {
	return Digest{binary.LittleEndian.Uint64(data), binary.LittleEndian.Uint64(data[8:])}
}

// Hasher digests the rows of one table.
type Hasher struct {
	seed uint64
	key  []int
}

// NewHasher returns the hasher of a source's table.
func NewHasher(schema *table.Schema) Hasher {
	return Hasher{xxh3.HashString(schema.Name.String()), schema.Key}
}

// Of digests a row.
func (h Hasher) Of(batch *table.Batch, row int) Digest {
	d := Digest{h.seed, h.seed}
	for i := range batch.Columns {
		d.Row = xxh3.HashSeed(batch.Columns[i].Cell(row), d.Row)
	}
	for _, column := range h.key {
		d.Key = xxh3.HashSeed(batch.Columns[column].Cell(row), d.Key)
	}
	if len(h.key) == 0 {
		d.Key = d.Row
	}
	return d
}
