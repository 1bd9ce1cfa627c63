package merge

import (
	"context"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/merge/index"
)

// Copy is new files for a table while several goroutines write them.
type Copy struct {
	work   Workspace
	target lake.Version
	index  *index.Index // nil if no changes will follow

	mu    sync.Mutex
	files []lake.File
}

// NewCopy starts a replacement of a version that a sink has planned. It is indexed if changes are to follow.
func (w Workspace) NewCopy(target lake.Version, indexed bool) *Copy {
	c := &Copy{work: w, target: target}
	if indexed {
		c.index = index.New(w.indexDir(target.Schema.Name), identityOf(target.Schema))
	}
	return c
}

// Table returns the copy as a table whose first edit swaps it in. The copy must not be used again.
func (c *Copy) Table(ctx context.Context) (*Table, error) {
	if c.index != nil {
		if err := c.index.Compact(ctx); err != nil {
			c.Discard(ctx)
			return nil, err
		}
	}
	t := c.work.newTable(c.target, lake.Contents{}, c.index)
	t.pending = lake.Edit{Planned: true, Replace: true, Add: c.files}
	return t, nil
}

// Discard removes all that was written.
func (c *Copy) Discard(ctx context.Context) {
	c.work.Remove(ctx, c.files)
	c.index.Close()
}

// CopyWriter is one goroutine's share of a copy.
type CopyWriter struct {
	copy    *Copy
	rows    *rowWriter
	entries []index.Entry
	written []lake.File
}

// NewWriter returns a writer for one goroutine.
func (c *Copy) NewWriter() *CopyWriter {
	w := &CopyWriter{copy: c, rows: c.work.newRowWriter(c.target)}
	if c.index != nil {
		w.rows.placed = func(batch *table.Batch, location string, first uint32) (err error) {
			w.entries = index.AppendEntries(w.entries, batch, c.target.Schema.Identity(), index.PlaceOf(c.index.File(location), first))
			w.entries, err = load(c.index, w.entries, runEntries)
			return err
		}
	}
	return w
}

// Write adds rows.
func (w *CopyWriter) Write(ctx context.Context, batch *table.Batch) error {
	return w.rows.write(ctx, batch)
}

// Close makes the rows part of the copy, or discards them if ctx has ended.
func (w *CopyWriter) Close(ctx context.Context) (err error) {
	defer w.rows.abort(ctx)
	if ctx.Err() != nil {
		return nil
	}
	w.written, err = w.rows.finish(ctx)
	w.copy.mu.Lock()
	w.copy.files = append(w.copy.files, w.written...)
	w.copy.mu.Unlock()
	if err == nil {
		_, err = load(w.copy.index, w.entries, 1)
	}
	return err
}

// runEntries is how many entries are sorted at a time in a bulk load.
const runEntries = 256 << 10

// load adds entries to an index if there are enough, and returns those that still wait.
func load(x *index.Index, entries []index.Entry, enough int) ([]index.Entry, error) {
	if len(entries) < enough {
		return entries, nil
	}
	index.Sort(entries)
	return entries[:0], x.Add(entries)
}
