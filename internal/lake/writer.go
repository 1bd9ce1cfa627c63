package lake

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/datafile"
	"github.com/tailrace-cdc/tailrace/internal/partition"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// A file is cut at whichever limit comes first. Row numbers must fit 32 bits.
const (
	// FileBytes is modest, since files are rewritten whole, and some readers go through a file's deletes for each batch of it.
	FileBytes = 64 << 20
	fileRows  = 1 << 30
)

// Output is where and how data files are written.
type Output struct {
	Files storage.FileSystem
	datafile.Encoding
	// CopyOnWrite has files rewritten without their dead rows before they are published.
	CopyOnWrite bool
}

// Remove deletes files that no version refers to. What it cannot delete is left to a sweep.
func (o Output) Remove(ctx context.Context, files []File) {
	_ = storage.Each(files, func(file File) error { return o.Files.Remove(context.WithoutCancel(ctx), file.Location) })
}

// Writer writes rows into as many files as their size and partitions need.
type Writer struct {
	Output
	dir     string
	columns []table.Column

	done    []File
	closing *errgroup.Group

	current File
	file    storage.Writer
	parquet *datafile.ParquetWriter
}

// NewWriter returns a writer of files in dir.
func (o Output) NewWriter(dir string, columns []table.Column) *Writer {
	w := &Writer{Output: o, dir: dir, columns: columns, closing: &errgroup.Group{}}
	w.closing.SetLimit(storage.Overlap)
	return w
}

// Write appends a batch of one partition's rows, and returns where it starts. A batch never spans files.
func (w *Writer) Write(ctx context.Context, batch *table.Batch, in partition.Key) (location string, row uint32, err error) {
	if in != w.current.Partition {
		err = w.Cut()
	}
	if err != nil || batch.Len() == 0 {
		return "", 0, err
	}
	if err := w.Begin(ctx, in); err != nil {
		return "", 0, err
	}
	location, row = w.current.Location, uint32(w.current.Rows)
	if err := w.parquet.Write(batch); err != nil {
		return "", 0, fmt.Errorf("write %s: %w", location, err)
	}
	if w.current.Rows += int64(batch.Len()); w.parquet.Written() >= FileBytes || w.current.Rows >= fileRows {
		err = w.Cut()
	}
	return location, row, err
}

// Begin starts a file, unless one is unfinished. Only Abort ends it early: it may outlive ctx.
func (w *Writer) Begin(ctx context.Context, in partition.Key) error {
	if w.file != nil {
		return nil
	}
	w.current = File{Location: w.dir + "/" + NewFileID() + ".parquet", Partition: in}
	file, err := w.Files.Create(context.WithoutCancel(ctx), w.current.Location)
	if err == nil {
		w.file = file
		w.parquet, err = datafile.NewParquetWriter(file, w.columns, w.Encoding)
	}
	return err
}

// Buffered returns the bytes that wait in memory until Cut.
func (w *Writer) Buffered() int {
	if w.parquet == nil {
		return 0
	}
	return w.parquet.Buffered()
}

// Cut finishes the current file. It becomes durable while the next is written.
func (w *Writer) Cut() (err error) {
	if w.file == nil {
		return nil
	}
	if w.current.Summary, err = w.parquet.Close(); err != nil {
		return fmt.Errorf("write %s: %w", w.current.Location, err)
	}
	w.closing.Go(w.file.Close)
	w.done = append(w.done, w.current)
	w.current, w.file, w.parquet = File{}, nil, nil
	return nil
}

// Release makes a file readable, if it is one of the writer's.
func (w *Writer) Release(location string) (err error) {
	if location == w.current.Location {
		err = w.Cut()
	}
	return cmp.Or(err, w.closing.Wait())
}

// Finish returns the files written since the last call. They are durable, and now the caller's.
func (w *Writer) Finish() ([]File, error) {
	if err := w.Release(w.current.Location); err != nil {
		return nil, err
	}
	files := w.done
	w.done = nil
	return files, nil
}

// Abort removes the files that Finish has not returned.
func (w *Writer) Abort(ctx context.Context) {
	if w.file != nil {
		w.file.Abort()
	}
	_ = w.closing.Wait()
	w.Remove(ctx, w.done)
	*w = *w.NewWriter(w.dir, w.columns)
}
