package merge

import (
	"context"
	"slices"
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

	mu     sync.Mutex
	files  []lake.File
	spared spared
}

// spared holds the files that outlive a copy that is discarded.
type spared struct{ sync.Map }

func (s *spared) others(files []lake.File) []lake.File {
	return slices.DeleteFunc(slices.Clone(files), func(file lake.File) (kept bool) {
		if s != nil {
			_, kept = s.Load(file.Location)
		}
		return kept
	})
}

// NewCopy starts a replacement of a version that a sink has planned. It is indexed if changes are to follow.
func (w Workspace) NewCopy(target lake.Version, indexed bool) *Copy {
	c := &Copy{work: w, target: target}
	if indexed {
		c.index = w.newIndex(target.Schema)
	}
	return c
}

// Restore adds files that an interrupted copy has written.
func (c *Copy) Restore(ctx context.Context, files []lake.File) error {
	c.files = append(c.files, files...)
	return c.work.indexKeys(ctx, c.index, c.target.Schema, lake.Contents{Files: files})
}

// Spare keeps some files from being removed with the copy or its table, until Forfeit. Any goroutine may call these two.
func (c *Copy) Spare(files []lake.File) {
	for _, file := range files {
		c.spared.Store(file.Location, true)
	}
}

// Forfeit undoes Spare.
func (c *Copy) Forfeit() { c.spared.Clear() }

// Table returns the copy as a table whose first edit swaps it in. The copy must not be used again.
func (c *Copy) Table(ctx context.Context) (*Table, error) {
	if c.index != nil {
		if err := c.index.Compact(ctx); err != nil {
			c.Discard(ctx)
			return nil, err
		}
	}
	t := c.work.newTable(c.target, lake.Contents{}, c.index)
	t.pending, t.spared = lake.Edit{Planned: true, Replace: true, Add: c.files}, &c.spared
	return t, nil
}

// Discard removes all that was written.
func (c *Copy) Discard(ctx context.Context) {
	c.work.Remove(ctx, c.spared.others(c.files))
	c.index.Close()
}

// CopyWriter is one goroutine's share of a copy.
type CopyWriter struct {
	copy    *Copy
	rows    *rowWriter
	entries []index.Entry
	begun   []lake.File
	// Written holds the files, once Close has succeeded.
	Written []lake.File
}

// NewWriter returns a writer for one goroutine.
func (c *Copy) NewWriter() *CopyWriter {
	w := &CopyWriter{copy: c, rows: c.work.newRowWriter(c.target)}
	if c.index != nil {
		w.rows.placed = func(batch *table.Batch, location string, first uint32) (err error) {
			if first == 0 {
				w.begun = append(w.begun, lake.File{Location: location})
			}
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

// Close makes the rows part of the copy. If it fails, as it does once ctx has ended, the copy is as it was without them.
func (w *CopyWriter) Close(ctx context.Context) error {
	defer w.rows.abort(ctx)
	err := ctx.Err()
	if err == nil {
		w.Written, err = w.rows.finish(ctx)
	}
	if err == nil {
		_, err = load(w.copy.index, w.entries, 1)
	}
	if err != nil {
		w.copy.work.Remove(ctx, w.Written)
		w.copy.index.Drop(w.begun)
		return err
	}
	w.copy.mu.Lock()
	defer w.copy.mu.Unlock()
	w.copy.files = append(w.copy.files, w.Written...)
	return nil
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
