package sqoop

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/internal/convert"
	"github.com/tailrace-cdc/tailrace/internal/datafile"
	"github.com/tailrace-cdc/tailrace/internal/dataset"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/output"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/record"
	"github.com/tailrace-cdc/tailrace/internal/table"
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

// merger reads the files of imports with one layout, older first.
type merger struct {
	layout *record.Layout
	inputs []*dataset.Dataset
	want   dataset.Want
}

// merge writes the last row of each key, from the files in onto and then those in newer. A layout with no format gets theirs.
func (r *run) merge(ctx context.Context, layout *record.Layout, newer, onto string, files *output.Run) error {
	key, unfit := snapshot.FindColumn("--merge-key", r.Flags["merge-key"], layout.Names())
	if unfit != nil {
		return unfit
	}
	m := &merger{layout: layout, want: dataset.Want{Of: layout.Table}}
	for _, f := range layout.Fields {
		m.want.Columns = append(m.want.Columns, dataset.Wanted{Name: record.Identifier(f.Name), Text: f.Java == record.String})
	}
	for _, path := range []string{onto, newer} {
		input, err := r.open.Dataset(ctx, r.locate(path))
		if errors.Is(err, dataset.ErrNoFiles) {
			continue
		} else if err != nil {
			return err
		}
		input.Text = sqoopText(layout.Text)
		input.Text.Whole, m.inputs = true, append(m.inputs, input)
	}
	latest := merge.NewLatest(os.TempDir())
	defer latest.Close()
	err := m.each(ctx, func(rows dataset.Rows, file *dataset.Reader) error {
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
	return writeFile(ctx, files.Files, files.Staged()+"/part-r-00000"+layout.Ending(), new(atomic.Int64), layout.NewStoredWriter, func(w *record.Writer) error {
		if err := m.each(ctx, func(rows dataset.Rows, _ *dataset.Reader) error { return latest.Keep(rows.Batch, w.Write) }); err != nil {
			return err
		}
		return latest.Done()
	})
}

// each visits all rows, with the layout's stored columns.
func (m *merger) each(ctx context.Context, visit func(dataset.Rows, *dataset.Reader) error) error {
	for _, input := range m.inputs {
		for _, part := range input.Parts {
			file, err := input.Open(ctx, part, m.want)
			if err != nil {
				return err
			}
			err = m.eachIn(ctx, file, visit)
			if file.Close(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *merger) eachIn(ctx context.Context, file *dataset.Reader, visit func(dataset.Rows, *dataset.Reader) error) error {
	if len(file.Sources) == 0 {
		return nil
	}
	if m.layout.Format = cmp.Or(m.layout.Format, file.Format); file.Format != m.layout.Format {
		return problem.New("%s is %s, and the other rows are %s", file.Name(), file.Format, m.layout.Format).Fix("import in the format that the directory has")
	}
	columns := m.layout.Stored()
	spare := table.NewBatch(len(columns))
	for rows, err := range file.Rows {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		whole := table.NewBatch(len(columns))
		for i, column := range columns {
			at := slices.IndexFunc(file.Sources, func(s dataset.Source) bool { return s.Wanted == i })
			if at < 0 { // it was added to the table since
				whole.Columns[i].Ends = make([]uint32, rows.Len())
				continue
			}
			if whole.Columns[i] = rows.Columns[at]; file.Sources[at].Type == column.Type {
				continue
			}
			if row, err := (convert.Options{}).New(file.Sources[at].Type, column.Type).Apply(&spare.Columns[i], &rows.Columns[at]); err != nil {
				return problem.New("%s, row %d: column %s %s", file.Name(), rows.Places[row], column.Name, problem.From(err).Cause).Fix("its type has changed; import the whole table again")
			}
			whole.Columns[i] = spare.Columns[i]
		}
		if err := visit(dataset.Rows{Batch: whole, Places: rows.Places}, file); err != nil {
			return err
		}
	}
	return nil
}
