package merge

import (
	"cmp"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/merge/index"
)

// partial is an updated row for which the log left out values that did not change.
type partial struct {
	row int
	// sources holds, per column, the buffered row that has the value, or inBase.
	sources []int32
	// base is the stored row that the chain of updates began with, if any value is still there.
	base index.Place
}

const inBase = -1

// findPartial follows each missing value back through the rows that its update replaced.
func (f *fold) findPartial() {
	f.partial = map[int]*partial{}
	for _, cell := range f.changes.Unchanged {
		p := f.partial[cell.Row]
		if p == nil {
			p = &partial{cell.Row, slices.Repeat([]int32{int32(cell.Row)}, len(f.head.Schema.Columns)), index.PlaceOf(unwritten, 0)}
			f.partial[cell.Row] = p
		}
		replaced := f.removed[cell.Row]
		if !removes(f.changes, cell.Row, f.replaying) {
			replaced = f.removed[cell.Row-1]
		}
		source := int32(inBase)
		if replaced.File() == unwritten {
			source = int32(replaced.Row())
			if earlier := f.partial[int(source)]; earlier != nil {
				source, replaced = earlier.sources[cell.Column], earlier.base
			}
		}
		if p.sources[cell.Column] = source; source == inBase {
			p.base = replaced
		}
	}
}

// writePartial completes and writes the partial rows that are needed. It goes through them
// in the order of their bases, so each file is read once and the values never pile up.
func (w *foldWriter) writePartial(ctx context.Context) error {
	var waiting []*partial
	for row, p := range w.partial {
		if w.survives[row] || w.records() {
			waiting = append(waiting, p)
		}
	}
	slices.SortFunc(waiting, func(a, b *partial) int { return cmp.Or(cmp.Compare(a.base, b.base), cmp.Compare(a.row, b.row)) })
	for len(waiting) > 0 && waiting[0].base.File() != unwritten {
		count := 1
		for count < len(waiting) && waiting[count].base.File() == waiting[0].base.File() {
			count++
		}
		if err := w.completeFromFile(ctx, waiting[:count]); err != nil {
			return err
		}
		waiting = waiting[count:]
	}
	for _, p := range waiting {
		if err := w.complete(ctx, p, nil); err != nil {
			return err
		}
	}
	return nil
}

func (w *foldWriter) completeFromFile(ctx context.Context, partials []*partial) error {
	location := w.index.Location(partials[0].base)
	if err := w.writer.files.Release(location); err != nil {
		return err
	}
	rows := roaring.New()
	var columns []int
	for _, p := range partials {
		rows.Add(p.base.Row())
		for column, source := range p.sources {
			if source == inBase && !slices.Contains(columns, column) {
				columns = append(columns, column)
			}
		}
	}
	for batch, err := range lake.ReadRows(ctx, w.work.Files, location, w.head.Schema.Pick(columns), rows) {
		if err != nil {
			return err
		}
		for row := range batch.Len() {
			stored := func(column int) []byte { return batch.Columns[slices.Index(columns, column)].Cell(row) }
			for base := partials[0].base; len(partials) > 0 && partials[0].base == base; partials = partials[1:] { // a chain of updates shares one
				if err := w.complete(ctx, partials[0], stored); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (w *foldWriter) complete(ctx context.Context, p *partial, stored func(column int) []byte) error {
	w.completed.Truncate(0)
	for column, source := range p.sources {
		if source == inBase {
			w.completed.Columns[column].Append(stored(column))
		} else {
			w.completed.Columns[column].Append(w.changes.Rows.Columns[column].Cell(int(source)))
		}
	}
	if err := w.record(ctx, p.row, w.completed, 0); err != nil || !w.survives[p.row] {
		return err
	}
	return w.add(ctx, w.completed, 0, 1, p.row)
}
