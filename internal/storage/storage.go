// Package storage is the stores that hold a lake's files.
package storage

import (
	"context"
	"io"

	"github.com/tailrace-cdc/tailrace/internal/problem"
)

// Store holds immutable files, each named by a location such as file:///lake/t/a.parquet.
// Locations are literal, never percent-encoded, as in Iceberg metadata.
type Store interface {
	// Root is the location under which all writes go.
	Root() string
	// CheckWritable reports why writes would fail, without creating anything.
	CheckWritable(ctx context.Context) *problem.Problem
	Create(ctx context.Context, location string) (Writer, error)
	// PutNew writes a whole file atomically and durably. It fails with fs.ErrExist if there is one.
	PutNew(ctx context.Context, location string, data []byte) error
	Open(ctx context.Context, location string) (Reader, error)
	// List returns the names of the files directly under dir, sorted.
	List(ctx context.Context, dir string) ([]string, error)
	// Remove succeeds if the file is already gone.
	Remove(ctx context.Context, location string) error
}

// Writer is a new file. It is durable once Close succeeds; Abort removes it instead.
type Writer interface {
	io.WriteCloser
	Abort()
}

// Reader is an open file.
type Reader interface {
	io.ReadSeekCloser
	io.ReaderAt
}

// ReadAll returns a file's contents.
func ReadAll(ctx context.Context, store Store, location string) ([]byte, error) {
	file, err := store.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// WriteAll durably writes a file whose name nobody else can have chosen.
func WriteAll(ctx context.Context, store Store, location string, data []byte) error {
	file, err := store.Create(ctx, location)
	if err != nil {
		return err
	}
	if _, err := file.Write(data); err != nil {
		file.Abort()
		return err
	}
	return file.Close()
}
