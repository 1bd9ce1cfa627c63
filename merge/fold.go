package merge

import (
	"context"
	"fmt"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// fold is one pass over the buffered changes. A row that a later change in the pass replaces is never written.
type fold struct {
	*Table
	entries []*entry
	// slots holds, for each row that survives, one more than its index in its entry's places.
	slots   []int32
	partial map[int]*partial
}

func (t *Table) fold(ctx context.Context) error {
	if len(t.changes.Ops) == 0 {
		return nil
	}
	entries, err := t.keys.lookup(t.changes.Rows)
	if err != nil {
		return err
	}
	f := fold{t, entries, make([]int32, len(entries)), map[int]*partial{}}
	if err := f.resolve(); err != nil {
		return err
	}
	if err := f.write(ctx); err != nil {
		return err
	}
	t.changes.Rollback(0)
	return nil
}

// resolve plays the changes against the index, in order.
func (f *fold) resolve() (err error) {
	ops, unchanged := f.changes.Ops, f.changes.Unchanged
	var removed place
	for row, op := range ops {
		if op != cdc.Insert && (op != cdc.Update || row == 0 || ops[row-1] != cdc.Before) {
			if removed, err = f.remove(row); err != nil {
				return err
			}
		}
		if op != cdc.Insert && op != cdc.Update {
			continue
		}
		e := f.entries[row]
		if len(e.places) > 0 && len(f.schema.Key) > 0 {
			return fmt.Errorf("%w: the key of a new row is taken", ErrDiverged)
		}
		e.places = append(e.places, placeOf(unwritten, uint32(row)))
		f.slots[row] = int32(len(e.places))
		for ; len(unchanged) > 0 && unchanged[0].Row == row; unchanged = unchanged[1:] {
			f.inherit(row, unchanged[0].Column, removed)
		}
	}
	return nil
}

// remove kills a row with the same identity as the given change, and returns where it was.
func (f *fold) remove(row int) (place, error) {
	e := f.entries[row]
	last := len(e.places) - 1
	// Two keys of the source can become one in the lake, like infinity and the last day of 9999.
	if last < 0 || last > 0 && len(f.schema.Key) > 0 {
		return 0, fmt.Errorf("%w: %d rows have its key", ErrDiverged, len(e.places))
	}
	at := e.places[last]
	e.places = e.places[:last]
	if at.file() == unwritten {
		f.slots[at.row()] = 0
	} else {
		f.edit.Dead.Add(f.keys.part.files[at.file()], at.row())
	}
	return at, nil
}

func (f *fold) write(ctx context.Context) error {
	out := rowWriter{fold: f, batch: table.NewBatch(len(f.schema.Columns))}
	for row := 0; row < len(f.slots); row++ {
		start := row
		for row < len(f.slots) && row-start < runRows && f.slots[row] != 0 && f.partial[row] == nil {
			out.claim(row)
			row++
		}
		if row > start {
			out.batch.AppendRows(f.changes.Rows, start, row)
			if err := out.flushIfFull(ctx); err != nil {
				return err
			}
			row--
		}
	}
	if err := f.writePartial(ctx, &out); err != nil {
		return err
	}
	return out.flush(ctx)
}

// runRows is the most rows that are copied before the batch is asked whether it is full.
const runRows = 256

// rowWriter writes surviving rows, and tells the index where they went.
type rowWriter struct {
	*fold
	batch *table.Batch
	rows  []int // of the changes, in the batch
}

func (w *rowWriter) claim(row int) { w.rows = append(w.rows, row) }

func (w *rowWriter) flushIfFull(ctx context.Context) error {
	if !w.batch.Full() {
		return nil
	}
	return w.flush(ctx)
}

func (w *rowWriter) flush(ctx context.Context) error {
	if len(w.rows) == 0 {
		return nil
	}
	location, first := w.writer.Next()
	start := placeOf(w.keys.part.fileNumber(location), first)
	for i, row := range w.rows {
		w.entries[row].places[w.slots[row]-1] = start + place(i)
	}
	err := w.writer.Write(ctx, w.batch)
	w.batch.Truncate(0)
	w.rows = w.rows[:0]
	return err
}
