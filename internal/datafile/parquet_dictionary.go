package datafile

import (
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Past these limits a dictionary costs more time than it saves space.
const (
	dictionaryEntries = 4096
	dictionaryBytes   = 256 << 10
)

// dictionary holds a chunk's distinct values for as long as they are few.
type dictionary struct {
	values table.Vector
	// slots is a hash table of ids plus one. A Go map would take a tenth of a whole copy's time.
	slots     []uint16
	uses      int
	abandoned bool
}

func (d *dictionary) len() int { return len(d.values.Ends) }

// encode appends the ids of PLAIN values to the page and returns the values that were new.
// If the dictionary does not pay, it leaves this page and all later ones PLAIN.
func (d *dictionary) encode(t table.Type, values []byte, page *pageBuilder) (added []byte, ok bool) {
	if d.abandoned || t.Kind == table.Bool || page.present < 2 {
		return nil, false
	}
	if d.slots == nil {
		d.slots = make([]uint16, min(4*dictionaryEntries, 4<<bits.Len(uint(page.present))))
	}
	d.uses += page.present
	limit, known, ids := min(len(d.slots)/4, d.uses/2), len(d.values.Data), page.ids[:0]
	for width := t.Width(); len(values) > 0; {
		size := width
		if size == 0 {
			size = table.LengthSize + int(table.Int32(values))
		}
		slot := d.find(values[:size])
		if *slot == 0 {
			if d.len() >= limit || len(d.values.Data)+size > dictionaryBytes {
				if d.slots, d.abandoned = nil, true; known == 0 {
					d.values = table.Vector{}
				}
				return nil, false
			}
			d.values.Append(values[:size])
			*slot = uint16(d.len())
		}
		ids, values = append(ids, *slot-1), values[size:]
	}
	width := uint(max(1, bits.Len(uint(d.len()-1))))
	page.ids, page.body = ids, appendRuns(append(page.body, byte(width)), ids, width)
	return d.values.Data[known:], true
}

// find returns the slot that holds a value's id, or the free one that would.
func (d *dictionary) find(value []byte) *uint16 {
	var hash uint64
	if len(value) == 4 {
		hash = uint64(binary.LittleEndian.Uint32(value)) * 0x9e3779b97f4a7c15 >> 50
	} else {
		hash = xxh3.Hash(value)
	}
	for ; ; hash++ {
		if slot := &d.slots[hash&uint64(len(d.slots)-1)]; *slot == 0 || string(d.values.Cell(int(*slot-1))) == string(value) {
			return slot
		}
	}
}
