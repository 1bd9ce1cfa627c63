package merge

import (
	"context"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/merge/index"
)

// Copy is a table's new contents while mappers write them.
type Copy struct {
	output lake.Output
	target lake.Version
	index  *index.Index // nil if no changes will follow

	mu    sync.Mutex
	files []lake.File
}

// NewCopy starts a replacement of a version that a sink has planned. It cannot become a Table.
func NewCopy(output lake.Output, target lake.Version) *Copy {
	return &Copy{output: output, target: target}
}

// NewCopy starts a replacement that is indexed as it is written.
func (w Workspace) NewCopy(target lake.Version) *Copy {
	return &Copy{output: w.Output, target: target, index: index.New(w.indexDir(target.Schema.Name), identityOf(target.Schema))}
}

// Edit returns the edit that swaps the copy in.
func (c *Copy) Edit() lake.Edit {
	return lake.Edit{Base: c.target.ID, Schema: c.target.Schema, Replace: true, Add: c.files}
}

// Table returns the copy as a table whose first edit swaps it in. The copy must not be used again.
func (c *Copy) Table(ctx context.Context) (*Table, error) {
	if err := c.index.Compact(ctx); err != nil {
		c.Discard(ctx)
		return nil, err
	}
	t := newTable(c.output, c.target, c.index)
	t.edit = c.Edit()
	return t, nil
}

// Discard removes all that was written.
func (c *Copy) Discard(ctx context.Context) {
	c.output.Remove(ctx, c.files)
	if c.index != nil {
		c.index.Close()
	}
}

// CopyWriter is one mapper's share of a copy.
type CopyWriter struct {
	copy    *Copy
	writer  *lake.Writer
	entries []index.Entry
}

// NewWriter returns a writer for one goroutine.
func (c *Copy) NewWriter() *CopyWriter {
	return &CopyWriter{copy: c, writer: c.output.NewWriter(c.target.Dir, c.target.Schema.Columns)}
}

// Write adds rows.
func (w *CopyWriter) Write(ctx context.Context, batch *table.Batch) (err error) {
	if x := w.copy.index; x != nil {
		location, row := w.writer.Next()
		w.entries = index.AppendEntries(w.entries, batch, w.copy.target.Schema.Identity(), index.PlaceOf(x.File(location), row))
		if w.entries, err = load(x, w.entries, runEntries); err != nil {
			return err
		}
	}
	return w.writer.Write(ctx, batch)
}

// Close makes the rows part of the copy, or discards them if ctx has ended.
func (w *CopyWriter) Close(ctx context.Context) error {
	defer w.writer.Abort(ctx)
	if ctx.Err() != nil {
		return nil
	}
	files, err := w.writer.Finish()
	w.copy.mu.Lock()
	w.copy.files = append(w.copy.files, files...)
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
