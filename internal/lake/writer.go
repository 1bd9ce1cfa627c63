package lake

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/tailrace-cdc/tailrace/internal/datafile"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// A file is cut at whichever limit comes first. Row numbers must fit 32 bits.
const (
	fileBytes = 256 << 20
	fileRows  = 1 << 30
)

// Output is where and how data files are written.
type Output struct {
	Store storage.Store
	Codec datafile.Codec
}

// Remove deletes files that no version refers to. What it cannot delete is only wasted space.
func (o Output) Remove(ctx context.Context, files []File) {
	for _, file := range files {
		_ = o.Store.Remove(context.WithoutCancel(ctx), file.Location)
	}
}

// Writer writes rows into as many files as their size needs.
type Writer struct {
	Output
	dir     string
	columns []table.Column

	done     []File
	location string
	rows     uint32
	file     storage.Writer
	parquet  *datafile.ParquetWriter
}

// NewWriter returns a writer of files in dir.
func (o Output) NewWriter(dir string, columns []table.Column) *Writer {
	return &Writer{Output: o, dir: dir, columns: columns}
}

// Next returns where the next batch will start. A batch never spans files.
func (w *Writer) Next() (location string, row uint32) {
	if w.location == "" {
		w.location = w.dir + "/" + uuid.Must(uuid.NewV7()).String() + ".parquet"
	}
	return w.location, w.rows
}

// Write appends a batch.
func (w *Writer) Write(ctx context.Context, batch *table.Batch) (err error) {
	if batch.Len() == 0 {
		return nil
	}
	if w.file == nil {
		location, _ := w.Next()
		if w.file, err = w.Store.Create(ctx, location); err != nil {
			return err
		}
		if w.parquet, err = datafile.NewParquetWriter(w.file, w.columns, w.Codec); err != nil {
			return err
		}
	}
	if err := w.parquet.Write(batch); err != nil {
		return fmt.Errorf("write %s: %w", w.location, err)
	}
	if w.rows += uint32(batch.Len()); w.parquet.Written() >= fileBytes || w.rows >= fileRows {
		return w.Cut()
	}
	return nil
}

// Buffered returns the bytes that wait in memory until Cut.
func (w *Writer) Buffered() int {
	if w.parquet == nil {
		return 0
	}
	return w.parquet.Buffered()
}

// Writing reports whether location is the unfinished file, which cannot be read before Cut.
func (w *Writer) Writing(location string) bool { return location == w.location }

// Cut finishes the current file.
func (w *Writer) Cut() error {
	if w.file == nil {
		return nil
	}
	summary, err := w.parquet.Close()
	if err == nil {
		err = w.file.Close()
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", w.location, err)
	}
	w.done = append(w.done, File{w.location, summary})
	w.location, w.rows, w.file, w.parquet = "", 0, nil, nil
	return nil
}

// Finish returns the files written since the last call. They are durable, and now the caller's.
func (w *Writer) Finish() ([]File, error) {
	if err := w.Cut(); err != nil {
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
	w.Remove(ctx, w.done)
	*w = *w.NewWriter(w.dir, w.columns)
}
