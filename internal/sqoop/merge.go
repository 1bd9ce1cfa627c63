package sqoop

import (
	"cmp"
	"context"
	"os"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/internal/datafile"
	"github.com/tailrace-cdc/tailrace/internal/dataset"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/output"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/record"
	"github.com/tailrace-cdc/tailrace/merge"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

func (r *run) mergeTool(ctx context.Context) (err error) {
	layout := &record.Layout{Codec: datafile.None, Zone: r.zone}
	if layout.Schema, err = r.readClass(ctx); err != nil {
		return err
	}
	target, err := r.claim(ctx, r.Flags["target-dir"])
	if err != nil {
		return err
	}
	defer target.Release()
	files, err := target.Begin(ctx, output.Create)
	if err != nil {
		return err
	}
	defer files.End(ctx)
	if err := r.merge(ctx, layout, r.Flags["new-data"], r.Flags["onto"], files); err != nil {
		return err
	}
	return files.Publish(ctx, nil, nil)
}

// merge writes the last row of each key, from the files in onto and then those in newer. A layout with no format gets theirs.
func (r *run) merge(ctx context.Context, layout *record.Layout, newer, onto string, files *output.Run) error {
	key, unfit := snapshot.FindColumn("--merge-key", r.Flags["merge-key"], layout.Names())
	if unfit != nil {
		return unfit
	}
	m, err := r.openImports(ctx, layout, onto, newer)
	if err != nil {
		return err
	}
	latest := merge.NewLatest(os.TempDir())
	defer latest.Close()
	err = m.each(ctx, func(rows dataset.Rows, file *dataset.Reader) error {
		for row, place := range rows.Places {
			if len(rows.Columns[key].Cell(row)) == 0 {
				return problem.New("Cannot join values on null key: %s, record %d", file.Name(), place).Fix("choose a --merge-key that is never NULL")
			}
		}
		return latest.Add(rows.Batch, []int{key})
	})
	if err == nil {
		err = latest.Finish()
	}
	if err != nil {
		return err
	}
	layout.Format = cmp.Or(layout.Format, datafile.Text)
	if layout.Format == datafile.Parquet && r.Tool == "merge" {
		layout.Codec = datafile.Snappy
	}
	return record.WriteFile(ctx, files.Files, files.Staged()+"/part-r-00000"+layout.Ending(), new(atomic.Int64), layout.NewStoredWriter, func(w *record.Writer) error {
		if err := m.each(ctx, func(rows dataset.Rows, _ *dataset.Reader) error { return latest.Keep(rows.Batch, w.Write) }); err != nil {
			return err
		}
		return latest.Done()
	})
}
