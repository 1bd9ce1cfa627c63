package datafile

import (
	"math/bits"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Past these limits a dictionary costs more time than it saves space.
const (
	dictionaryEntries = 4096
	dictionaryBytes   = 256 << 10
)

// dictionary holds a chunk's distinct values for as long as they are few.
type dictionary struct {
	ids       map[string]uint16
	values    []byte
	uses      int
	abandoned bool
}

// encode appends the ids of PLAIN values to the page and returns the values that were new.
// If the dictionary does not pay, it leaves this page and all later ones PLAIN.
func (d *dictionary) encode(t table.Type, values []byte, page *pageBuilder) (added []byte, ok bool) {
	if d.abandoned || t.Kind == table.Bool || len(values) == 0 {
		return nil, false
	}
	if d.ids == nil {
		d.ids = map[string]uint16{}
	}
	d.uses += page.present
	limit, known, ids := min(dictionaryEntries, d.uses/2), len(d.values), page.ids[:0]
	for width := t.Width(); len(values) > 0; {
		size := width
		if size == 0 {
			size = table.LengthSize + int(table.Int32(values))
		}
		value := values[:size]
		values = values[size:]
		id, found := d.ids[string(value)]
		if !found {
			if len(d.ids) >= limit || len(d.values)+size > dictionaryBytes {
				d.abandon(known)
				return nil, false
			}
			id = uint16(len(d.ids))
			d.ids[string(value)] = id
			d.values = append(d.values, value...)
		}
		ids = append(ids, id)
	}
	width := uint(max(1, bits.Len(uint(len(d.ids)-1))))
	page.ids, page.body = ids, appendRuns(append(page.body, byte(width)), ids, width)
	return d.values[known:], true
}

func (d *dictionary) abandon(usedBytes int) {
	d.abandoned = true
	if usedBytes == 0 {
		d.ids, d.values = nil, nil
	}
}
