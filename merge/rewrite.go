package merge

import (
	"cmp"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// rewrite is the live rows of some files, written again without the dead ones.
type rewrite struct {
	*Copy
	from   lake.Contents
	groups []group
}

// group is files of one partition whose rows are, in order, those of its outputs.
type group struct{ inputs, outputs []lake.File }

func (t *Table) newRewrite(from lake.Contents) *rewrite {
	r := &rewrite{Copy: &Copy{work: t.work, target: t.head, index: t.index.Branch()}, from: from}
	var size int64
	files := slices.SortedStableFunc(slices.Values(from.Files), func(a, b lake.File) int { return cmp.Compare(a.Partition, b.Partition) })
	for i, file := range files {
		if size += liveBytes(from, file); i == 0 || size > lake.FileBytes || file.Partition != files[i-1].Partition {
			r.groups, size = append(r.groups, group{}), liveBytes(from, file)
		}
		last := &r.groups[len(r.groups)-1]
		last.inputs = append(last.inputs, file)
	}
	return r
}

func liveBytes(contents lake.Contents, file lake.File) int64 {
	return int64(float64(file.Size) * (1 - float64(contents.Dead.Count(file.Location))/float64(max(1, file.Rows))))
}

// run writes the groups, some at a time. After an error, the rewrite must be discarded.
func (r *rewrite) run(ctx context.Context, atOnce int) error {
	writers, failed := errgroup.WithContext(ctx)
	writers.SetLimit(atOnce)
	for i := range r.groups {
		writers.Go(func() error { return r.write(failed, &r.groups[i]) })
	}
	return writers.Wait()
}

func (r *rewrite) write(ctx context.Context, g *group) error {
	w, columns := r.NewWriter(), r.target.Schema.Columns
	defer w.rows.abort(ctx)
	write := func(batch *table.Batch) error { return w.rows.writeTo(ctx, g.inputs[0].Partition, batch) }
	gathered := table.NewBatch(len(columns)) // small files must not become small pages
	for batch, err := range (lake.Contents{Files: g.inputs, Dead: r.from.Dead}).Scan(ctx, r.work.Files, columns) {
		switch {
		case err != nil:
		case batch.Full():
			if err = write(gathered); err == nil {
				gathered.Truncate(0)
				err = write(batch)
			}
		default:
			err = gathered.Fill(batch, write)
		}
		if err != nil {
			return err
		}
	}
	if err := write(gathered); err != nil {
		return err
	}
	err := w.Close(ctx)
	g.outputs = w.Written
	return err
}

// diedSince returns where the rows went that were live when the rewrite began, and are among the given dead.
func (r *rewrite) diedSince(dead lake.DeadRows) lake.DeadRows {
	moved := lake.DeadRows{}
	for _, g := range r.groups {
		outputs, before := g.outputs, int64(0) // before is the input's first row, counted from the start of outputs[0]
		for _, input := range g.inputs {
			live := r.from.Live(input)
			if now := dead[input.Location]; now != nil {
				for row := range roaring.Values(roaring.And(now, live)) {
					at := before + int64(live.Rank(row)) - 1
					for ; at >= outputs[0].Rows; outputs = outputs[1:] {
						at, before = at-outputs[0].Rows, before-outputs[0].Rows
					}
					moved.Of(outputs[0].Location).Add(uint32(at))
				}
			}
			before += int64(live.GetCardinality())
		}
	}
	return moved
}
