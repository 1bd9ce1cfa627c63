package merge

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/zeebo/xxh3"

	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Latest finds the last row of each key among rows that can be read twice: first into Add, and after Finish into Keep.
// Their hashes wait on disk, in buckets of which one is in memory at a time.
type Latest struct {
	dir     string
	buckets [64]struct {
		file *os.File
		out  *bufio.Writer
	}
	// added and seen count the rows of each reading.
	added, seen uint64
	replaced    *roaring64.Bitmap
	key         []byte
	kept        *table.Batch
}

// sighting is a key's hash, and the number of a row that has it.
type sighting [3]uint64

// NewLatest returns one whose files are in a directory.
func NewLatest(dir string) *Latest { return &Latest{dir: dir, replaced: roaring64.New()} }

// Add takes the next rows, whose key is in some columns.
func (l *Latest) Add(rows *table.Batch, key []int) (err error) {
	for row := range rows.Len() {
		l.key = rows.AppendKey(l.key[:0], row, key)
		hash := xxh3.Hash128(l.key)
		bucket := &l.buckets[hash.Hi%uint64(len(l.buckets))]
		if bucket.file == nil {
			if bucket.file, err = storage.Scratch(l.dir); err != nil {
				return err
			}
			bucket.out = bufio.NewWriterSize(bucket.file, 64<<10)
		}
		entry := bucket.out.AvailableBuffer()
		for _, word := range (sighting{hash.Lo, hash.Hi, l.added}) {
			entry = binary.LittleEndian.AppendUint64(entry, word)
		}
		bucket.out.Write(entry)
		l.added++
	}
	return nil
}

// Finish finds the rows that a later one replaces.
func (l *Latest) Finish() error {
	for _, bucket := range l.buckets {
		if bucket.file == nil {
			continue
		}
		if err := bucket.out.Flush(); err != nil {
			return err
		}
		data, err := io.ReadAll(io.NewSectionReader(bucket.file, 0, 1<<62))
		if err != nil {
			return err
		}
		var all []sighting
		for entry := range slices.Chunk(data, 24) {
			all = append(all, sighting{binary.LittleEndian.Uint64(entry), binary.LittleEndian.Uint64(entry[8:]), binary.LittleEndian.Uint64(entry[16:])})
		}
		slices.SortFunc(all, func(a, b sighting) int {
			return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1]), cmp.Compare(a[2], b[2]))
		})
		for i := 1; i < len(all); i++ {
			if all[i-1][0] == all[i][0] && all[i-1][1] == all[i][1] {
				l.replaced.Add(all[i-1][2])
			}
		}
	}
	return nil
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
func (l *Latest) Close() {
	for _, bucket := range l.buckets {
		_ = bucket.file.Close() // it may be nil, and nothing in it is needed
	}
}
