package record

import (
	"context"
	"io"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/internal/storage"
)

type countingWriter struct {
	io.Writer
	bytes *atomic.Int64
}

func (w countingWriter) Write(data []byte) (int, error) {
	w.bytes.Add(int64(len(data)))
	return w.Writer.Write(data)
}

// WriteFile leaves no file unless all succeeds. It adds the size to bytes.
func WriteFile(ctx context.Context, files storage.FileSystem, location string, bytes *atomic.Int64, open func(io.Writer) (*Writer, error), fill func(*Writer) error) error {
	file, err := files.Create(ctx, location)
	if err != nil {
		return err
	}
	w, err := open(countingWriter{file, bytes})
	if err == nil {
		err = fill(w)
	}
	if err == nil {
		err = w.Close()
	}
	if err != nil {
		file.Abort()
		return err
	}
	return file.Close()
}
