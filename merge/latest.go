package merge

import (
	"cmp"
	"encoding/binary"
	"errors"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/tailrace-cdc/tailrace/internal/spill"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Latest finds the last row of each key among rows that can be read twice: first into Add, and after Finish into Keep.
type Latest struct {
	// numbers holds those of each key's rows.
	numbers *spill.Groups
	// added and seen count the rows of each reading.
	added, seen uint64
	replaced    *roaring64.Bitmap
	key         []byte
	kept        *table.Batch
}

// NewLatest returns one whose files are in a directory.
func NewLatest(dir string) *Latest {
	return &Latest{numbers: spill.New(dir), replaced: roaring64.New()}
}

// Add takes the next rows, whose key is in some columns.
func (l *Latest) Add(rows *table.Batch, key []int) (err error) {
	var number [8]byte
	for row := 0; row < rows.Len() && err == nil; row++ {
		binary.BigEndian.PutUint64(number[:], l.added)
		l.key, l.added = rows.AppendKey(l.key[:0], row, key), l.added+1
		err = l.numbers.Add(l.key, number[:])
	}
	return err
}

// Finish finds the rows that a later one replaces.
func (l *Latest) Finish() error {
	return l.numbers.Each(func(numbers [][]byte) {
		for _, number := range numbers[:len(numbers)-1] {
			l.replaced.Add(binary.BigEndian.Uint64(number))
		}
	})
}

// Keep passes on those of the next rows that are the last of their key.
func (l *Latest) Keep(rows *table.Batch, write func(*table.Batch) error) error {
	l.kept = cmp.Or(l.kept, table.NewBatch(len(rows.Columns)))
	l.kept.Truncate(0)
	from := 0
	for row := range rows.Len() {
		if l.replaced.Contains(l.seen + uint64(row)) {
			l.kept.AppendRows(rows, from, row)
			from = row + 1
		}
	}
	l.kept.AppendRows(rows, from, rows.Len())
	if l.seen += uint64(rows.Len()); l.kept.Len() == 0 {
		return nil
	}
	return write(l.kept)
}

// Done fails unless both readings had as many rows.
func (l *Latest) Done() error {
	if l.seen != l.added {
		return errors.New("the files changed while they were merged")
	}
	return nil
}

// Close removes the files.
func (l *Latest) Close() { l.numbers.Close() }
