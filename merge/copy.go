package merge

import (
	"context"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Copy is a table's new contents while mappers write them.
type Copy struct {
	output lake.Output
	target lake.Version
	part   *part // nil if no changes will follow

	mu    sync.Mutex
	files []lake.File
}

// NewCopy starts a replacement of a version that a sink has planned. With no index it cannot become a Table.
func NewCopy(index *Index, output lake.Output, target lake.Version) *Copy {
	c := &Copy{output: output, target: target}
	if index != nil {
		c.part = index.newPart(target.Schema)
	}
	return c
}

// Edit returns the edit that swaps the copy in.
func (c *Copy) Edit() lake.Edit {
	return lake.Edit{Base: c.target.ID, Schema: c.target.Schema, Replace: true, Add: c.files}
}

// Table returns the copy as a table whose first edit swaps it in. The copy must not be used again.
func (c *Copy) Table() *Table {
	t := newTable(c.output, c.target, c.part)
	t.edit.Replace, t.edit.Add = true, c.files
	return t
}

// Discard removes the files of a copy with no index.
func (c *Copy) Discard(ctx context.Context) { c.output.Remove(ctx, c.files) }

// CopyWriter is one mapper's share of a copy.
type CopyWriter struct {
	copy   *Copy
	writer *lake.Writer
	loader loader
}

// NewWriter returns a writer for one goroutine.
func (c *Copy) NewWriter() *CopyWriter {
	return &CopyWriter{c, c.output.NewWriter(c.target.Dir, c.target.Schema.Columns), loader{part: c.part}}
}

// Write adds rows.
func (w *CopyWriter) Write(ctx context.Context, batch *table.Batch) error {
	if part := w.copy.part; part != nil {
		location, row := w.writer.Next()
		next := placeOf(part.fileNumber(location), row) - 1
		if err := w.loader.add(ctx, batch, part.schema.Identity(), func() place { next++; return next }); err != nil {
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
	if err != nil || w.copy.part == nil {
		return err
	}
	return w.loader.flush(ctx)
}
