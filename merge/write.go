package merge

import (
	"context"

	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/merge/index"
)

// longestRun is the most rows that are copied before the batch is asked whether it is full.
const longestRun = 64

// rowWriter writes surviving rows, and notes where they went.
type rowWriter struct {
	*fold
	batch *table.Batch
	rows  []int // of the changes, in the batch
}

func (f *fold) write(ctx context.Context) error {
	out := &rowWriter{fold: f, batch: table.NewBatch(len(f.schema.Columns))}
	for start, end := 0, 0; start < len(f.survives); start = max(end, start+1) {
		for end = start; end < len(f.survives) && end-start < longestRun && f.survives[end] && f.partial[end] == nil; end++ {
			out.rows = append(out.rows, end)
		}
		if end > start {
			out.batch.AppendRows(f.changes.Rows, start, end)
			if err := out.flushIfFull(ctx); err != nil {
				return err
			}
		}
	}
	if err := out.writePartial(ctx); err != nil {
		return err
	}
	return out.flush(ctx)
}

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
	start := index.PlaceOf(w.index.File(location), first)
	for i, row := range w.rows {
		w.written[row] = start + index.Place(i)
	}
	err := w.writer.Write(ctx, w.batch)
	w.batch.Truncate(0)
	w.rows = w.rows[:0]
	return err
}
