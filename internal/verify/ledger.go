package verify

import (
	"encoding/binary"
	"math/bits"
	"os"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/digest"
	"github.com/tailrace-cdc/tailrace/internal/storage"
)

const (
	// Keys are dealt into slots, each with a balance, and runs of slots into buckets, which are read one at a time.
	slotBits                   = 16
	fewestBuckets, mostBuckets = 16, 4096
	bucketRows                 = 128 << 10
	// clerkBytes is what each goroutine buffers for all buckets.
	clerkBytes = 4 << 20
)

// side is where an entry comes from.
type side uint8

const (
	inSource side = iota
	inLake
	inJournal
)

// entry is a row. label holds cells by which a person can find it.
type entry struct {
	digest.Digest
	side    side
	subject int
	label   []byte
}

// ledger sorts the rows of source and lake into buckets on disk, and keeps count of where they do not cancel out.
type ledger struct {
	file  *os.File
	shift int // from a slot to its bucket

	mu       sync.Mutex
	size     int64
	chunks   [][]chunk
	balances [1 << slotBits]uint64
}

type chunk struct{ start, size int64 }

func newLedger(dir string, rows int64) (*ledger, error) {
	bucketBits := bits.Len64(uint64(min(max(rows/bucketRows, fewestBuckets), mostBuckets) - 1))
	file, err := storage.Scratch(dir)
	return &ledger{file: file, shift: slotBits - bucketBits, chunks: make([][]chunk, 1<<bucketBits)}, err
}

func slotOf(d digest.Digest) uint64 { return d.Key >> (64 - slotBits) }

// clerk adds entries for one goroutine.
type clerk struct {
	ledger   *ledger
	buffers  [][]byte
	balances []uint64
}

func (l *ledger) newClerk() *clerk {
	return &clerk{l, make([][]byte, len(l.chunks)), make([]uint64, len(l.balances))}
}

func (c *clerk) add(e entry) error {
	slot := slotOf(e.Digest)
	switch e.side {
	case inSource:
		c.balances[slot] += e.Row
	case inLake:
		c.balances[slot] -= e.Row
	case inJournal:
	}
	bucket := int(slot >> c.ledger.shift)
	buffer := binary.AppendUvarint(e.Append(c.buffers[bucket]), uint64(e.subject)<<2|uint64(e.side))
	if c.buffers[bucket] = append(binary.AppendUvarint(buffer, uint64(len(e.label))), e.label...); len(c.buffers[bucket])*len(c.buffers) < clerkBytes {
		return nil
	}
	return c.flush(bucket)
}

func (c *clerk) flush(bucket int) error {
	l, data := c.ledger, c.buffers[bucket]
	if len(data) == 0 {
		return nil
	}
	l.mu.Lock()
	at := chunk{l.size, int64(len(data))}
	l.size, l.chunks[bucket] = l.size+at.size, append(l.chunks[bucket], at)
	l.mu.Unlock()
	c.buffers[bucket] = data[:0]
	_, err := l.file.WriteAt(data, at.start)
	return err
}

func (c *clerk) close() error {
	for bucket := range c.buffers {
		if err := c.flush(bucket); err != nil {
			return err
		}
	}
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	for slot, balance := range c.balances {
		if balance != 0 { // a journal has none, and other journals are reading them
			c.ledger.balances[slot] += balance
		}
	}
	return nil
}

func (l *ledger) isBalanced(bucket int) bool {
	for _, balance := range l.balances[bucket<<l.shift : (bucket+1)<<l.shift] {
		if balance != 0 {
			return false
		}
	}
	return true
}

// unbalanced returns a bucket's entries in the slots that do not cancel out.
func (l *ledger) unbalanced(bucket int) (entries []entry, err error) {
	var buffer []byte
	for _, at := range l.chunks[bucket] {
		if int64(cap(buffer)) < at.size {
			buffer = make([]byte, at.size)
		}
		data := buffer[:at.size]
		if _, err := l.file.ReadAt(data, at.start); err != nil {
			return nil, err
		}
		for len(data) > 0 {
			d := digest.Read(data)
			origin, n := binary.Uvarint(data[digest.Size:])
			size, m := binary.Uvarint(data[digest.Size+n:])
			if data = data[digest.Size+n+m:]; l.balances[slotOf(d)] != 0 {
				entries = append(entries, entry{d, side(origin & 3), int(origin >> 2), append([]byte(nil), data[:size]...)})
			}
			data = data[size:]
		}
	}
	return entries, nil
}
