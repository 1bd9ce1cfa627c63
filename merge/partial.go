package merge

import (
	"cmp"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/tailrace-cdc/tailrace/internal/lake"
)

// partial is an updated row for which the log left out values that did not change.
type partial struct {
	row int
	// sources holds, per column, the buffered row that has the value, or inBase.
	sources []int32
	// base is the stored row that the chain of updates began with, if fromBase is set.
	base     place
	fromBase bool
}

const inBase = -1

// inherit notes that a row's cell is that of the row which it replaces.
func (f *fold) inherit(row, column int, replaced place) {
	p := f.partial[row]
	if p == nil {
		p = &partial{row: row, sources: slices.Repeat([]int32{int32(row)}, len(f.schema.Columns))}
		f.partial[row] = p
	}
	source, base := int32(inBase), replaced
	if replaced.file() == unwritten {
		source = int32(replaced.row())
		if earlier := f.partial[int(source)]; earlier != nil {
			source, base = earlier.sources[column], earlier.base
		}
	}
	if p.sources[column] = source; source == inBase {
		p.base, p.fromBase = base, true
	}
}

// writePartial completes and writes the partial rows that survive. It goes through them
// in the order of their bases, so each file is read once and the values never pile up.
func (f *fold) writePartial(ctx context.Context, out *rowWriter) error {
	byFile := map[string][]*partial{}
	var locations []string
	for row := range f.slots {
		switch p := f.partial[row]; {
		case p == nil || f.slots[row] == 0:
		case p.fromBase:
			location := f.keys.part.files[p.base.file()]
			if byFile[location] = append(byFile[location], p); len(byFile[location]) == 1 {
				locations = append(locations, location)
			}
		default:
			if err := f.complete(ctx, out, p, nil); err != nil {
				return err
			}
		}
	}
	for _, location := range locations {
		if err := f.completeFrom(ctx, out, location, byFile[location]); err != nil {
			return err
		}
	}
	return nil
}

func (f *fold) completeFrom(ctx context.Context, out *rowWriter, location string, partials []*partial) error {
	if f.writer.Writing(location) {
		if err := f.writer.Cut(); err != nil {
			return err
		}
	}
	slices.SortFunc(partials, func(a, b *partial) int { return cmp.Compare(a.base.row(), b.base.row()) })
	rows := roaring.New()
	var columns []int
	for _, p := range partials {
		rows.Add(p.base.row())
		for column, source := range p.sources {
			if source == inBase && !slices.Contains(columns, column) {
				columns = append(columns, column)
			}
		}
	}
	for batch, err := range lake.ReadRows(ctx, f.output.Store, location, f.schema.Pick(columns), rows) {
		if err != nil {
			return err
		}
		for row, p := range partials[:batch.Len()] {
			stored := func(column int) []byte { return batch.Columns[slices.Index(columns, column)].Cell(row) }
			if err := f.complete(ctx, out, p, stored); err != nil {
				return err
			}
		}
		partials = partials[batch.Len():]
	}
	return nil
}

func (f *fold) complete(ctx context.Context, out *rowWriter, p *partial, stored func(column int) []byte) error {
	for column, source := range p.sources {
		if source == inBase {
			out.batch.Columns[column].Append(stored(column))
		} else {
			out.batch.Columns[column].Append(f.changes.Rows.Columns[column].Cell(int(source)))
		}
	}
	out.claim(p.row)
	return out.flushIfFull(ctx)
}
