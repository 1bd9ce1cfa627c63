package merge

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/partition"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Alter leads the rows to a version that a sink has planned, as a cdc.Alteration says.
// The published files stay if readers can take them for the new columns. Otherwise they are rewritten.
func (t *Table) Alter(ctx context.Context, target lake.Version, sources []int, constants [][]byte) error {
	c := conversion{from: t.head.Schema, to: target.Schema, sources: sources, constants: constants}
	if t.restamp = true; slices.Equal(c.from.Columns, c.to.Columns) && slices.Equal(c.from.Key, c.to.Key) && !slices.Contains(sources, cdc.Added) {
		return nil
	}
	t.stopCompaction(ctx)
	if err := t.finishFiles(ctx); err != nil {
		return err
	}
	all, dying := t.contents.After(t.withDeaths()), t.index.Dying()
	// Pending files are always rewritten: the ids of their columns are not yet taken, and may be given out again.
	replaces, stale := t.pending.Replace || target.Outdated || !c.keepsFiles(target.Partitioning), t.pending.Add
	if replaces {
		stale = all.Files
	}
	sameKeys := describeKey(identityOf(c.from)) == describeKey(identityOf(c.to))
	t.head.Layout = target.Layout
	next := t.work.NewCopy(t.head, t.index != nil && (replaces || !sameKeys))
	reindexed := next.index != nil
	if !reindexed {
		next.index = t.index.Branch()
	}
	err := c.rewrite(ctx, lake.Contents{Files: stale, Dead: all.Dead}, next)
	if err == nil && reindexed && !replaces {
		err = t.work.indexKeys(ctx, next.index, c.to, t.contents)
		next.index.KillAll(dying)
	}
	if err != nil {
		next.Discard(ctx)
		return err
	}
	if reindexed {
		t.index.Close()
		t.index = next.index
	} else {
		t.index.Drop(stale)
		t.index.Absorb(next.index)
	}
	t.work.Remove(ctx, t.pending.Add)
	t.pending = lake.Edit{Planned: true, Replace: replaces, First: t.pending.First, Add: next.files}
	t.changes, t.writer = cdc.NewChanges(len(c.to.Columns)), t.work.newRowWriter(t.head)
	return nil
}

func (t *Table) withDeaths() lake.Edit {
	edit := t.pending
	edit.Dead = t.index.Dying()
	return edit
}

// conversion makes rows of one schema from those of another.
type conversion struct {
	from, to  *table.Schema
	sources   []int
	constants [][]byte
}

// keepsFiles reports whether old files give the right rows when their columns are matched by id.
// Iceberg also lets some types widen, but plain files and some readers of partitions do not.
func (c conversion) keepsFiles(partitioning partition.Spec) bool {
	for i, column := range c.to.Columns {
		before := table.Column{ID: column.ID, Type: column.Type}
		if c.sources[i] != cdc.Added {
			before = c.from.Columns[c.sources[i]]
		}
		if len(c.constants[i]) > 0 || before.ID != column.ID || before.Type != column.Type || column.Required && !before.Required {
			return false
		}
	}
	return !slices.ContainsFunc(partitioning, func(field partition.Field) bool {
		return c.sources[c.to.Index(field.Column)] != c.from.Index(field.Column)
	})
}

func (c conversion) rewrite(ctx context.Context, contents lake.Contents, into *Copy) error {
	files := make(chan lake.File, len(contents.Files))
	for _, file := range contents.Files {
		files <- file
	}
	close(files)
	writers, failed := errgroup.WithContext(ctx)
	for range min(4, runtime.GOMAXPROCS(0), len(contents.Files)) {
		writers.Go(func() error {
			w, converted := into.NewWriter(), table.NewBatch(len(c.to.Columns))
			defer w.rows.abort(ctx)
			for file := range files {
				for batch, err := range lake.ReadRows(failed, into.work.Files, file.Location, c.from.Columns, contents.Live(file)) {
					if err == nil {
						err = c.convert(converted, batch)
					}
					if err == nil {
						err = w.Write(failed, converted)
					}
					if err != nil {
						return err
					}
				}
			}
			return w.Close(failed)
		})
	}
	return writers.Wait()
}

func (c conversion) convert(into, batch *table.Batch) error {
	into.Truncate(0)
	for i, column := range c.to.Columns {
		vector, source, widen := &into.Columns[i], c.sources[i], column.Type.WidenTo(column.Type)
		if source != cdc.Added {
			widen = c.from.Columns[source].Type.WidenTo(column.Type)
		}
		for row := range batch.Len() {
			cell := c.constants[i]
			if source != cdc.Added {
				cell = batch.Columns[source].Cell(row)
			}
			if len(cell) > 0 {
				vector.Data = widen(vector.Data, cell)
			} else if column.Required {
				return fmt.Errorf("%w: column %s can no longer be NULL, and some rows are", ErrDiverged, column.Name)
			}
			vector.EndCell()
		}
	}
	return nil
}
