package merge

import (
	"context"

	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/merge/index"
)

// longestRun is the most rows that are copied before the batch is asked whether it is full.
const longestRun = 64

// foldWriter writes surviving rows, and notes where they went.
type foldWriter struct {
	*fold
	// batch has a last column that files lack, with each row's number among the changes. values is the others.
	batch, values *table.Batch
	completed     *table.Batch
}

func (f *fold) write(ctx context.Context) error {
	columns := len(f.head.Schema.Columns)
	w := &foldWriter{fold: f, batch: table.NewBatch(columns + 1), completed: table.NewBatch(columns)}
	w.values, f.writer.placed = &table.Batch{Columns: w.batch.Columns[:columns]}, w.placed
	defer func() { f.writer.placed = nil }()
	for start, end := 0, 0; start < len(f.survives); start = max(end, start+1) {
		for end = start; end < len(f.survives) && end-start < longestRun && f.survives[end] && f.partial[end] == nil; {
			end++
		}
		if end > start {
			if err := w.add(ctx, f.changes.Rows, start, end, start); err != nil {
				return err
			}
		}
	}
	for row := 0; f.records() && row < len(f.survives); row++ {
		if f.partial[row] == nil {
			if err := f.record(ctx, row, f.changes.Rows, row); err != nil {
				return err
			}
		}
	}
	if err := w.writePartial(ctx); err != nil {
		return err
	}
	if err := f.history.advance(ctx, f.changes); err != nil {
		return err
	}
	if err := f.writer.write(ctx, w.batch); err != nil {
		return err
	}
	return f.writer.drain(ctx)
}

func (f *fold) records() bool { return f.history != nil || f.Journal != nil }

// record tells of a change, whose values are a row of a batch.
func (f *fold) record(ctx context.Context, change int, values *table.Batch, row int) error {
	if f.Journal != nil {
		f.Journal(f.changes.Ops[change], values, row)
	}
	return f.history.record(ctx, f.changes, change, values, row)
}

// add takes some rows, the first of which is that of the given change.
func (w *foldWriter) add(ctx context.Context, rows *table.Batch, from, to, change int) error {
	w.values.AppendRows(rows, from, to)
	numbers := &w.batch.Columns[len(w.values.Columns)]
	for i := range to - from {
		numbers.Data = table.AppendInt32(numbers.Data, int32(change+i))
		numbers.EndCell()
	}
	if !w.batch.Full() {
		return nil
	}
	defer w.batch.Truncate(0)
	return w.writer.write(ctx, w.batch)
}

func (w *foldWriter) placed(batch *table.Batch, location string, first uint32) error {
	start, numbers := index.PlaceOf(w.index.File(location), first), &batch.Columns[len(w.values.Columns)]
	for i := range batch.Len() {
		w.written[table.Int32(numbers.Cell(i))] = start + index.Place(i)
	}
	return nil
}
