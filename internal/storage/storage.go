// Package storage is the stores that hold a lake's files.
package storage

import (
	"bytes"
	"context"
	"io"
	"strings"
)

// FileSystem is a disk, a bucket or a cluster. It holds immutable files, each named by a location
// such as s3://bucket/t/a.parquet. Locations are literal, never percent-encoded, as in Iceberg metadata.
//
// A missing file is fs.ErrNotExist. An error that waiting may cure is marked as transient.
type FileSystem interface {
	// Create starts a file whose name nobody else can have chosen.
	Create(ctx context.Context, location string) (Writer, error)
	// PutNew writes a whole file atomically and durably. It fails with fs.ErrExist if there is one.
	PutNew(ctx context.Context, location string, data []byte) error
	Open(ctx context.Context, location string) (Reader, error)
	// List returns the sorted names of what is directly under dir. Those of directories end with a slash.
	List(ctx context.Context, dir string) ([]string, error)
	// Remove succeeds if the file is already gone.
	Remove(ctx context.Context, location string) error
	// Move gives a file another location. For a moment it may have both.
	Move(ctx context.Context, from, to string) error
}

// Hierarchy is a file system with real directories, which Move renames atomically.
type Hierarchy interface {
	FileSystem
	// RemoveAll removes a directory with all that it holds.
	RemoveAll(ctx context.Context, dir string) error
}

// Writer is a new file. It is durable once Close succeeds; Abort removes it instead.
type Writer interface {
	io.WriteCloser
	Abort()
}

// Reader is an open file.
type Reader struct {
	*io.SectionReader
	io.Closer
}

// Split cuts a location into its origin, such as s3://bucket, and the path from the next slash on.
// The origin of a local file is file://.
func Split(location string) (origin, path string) {
	scheme, rest, remote := strings.Cut(location, "://")
	if !remote || scheme == "file" || strings.Contains(scheme, "/") {
		return LocalOrigin, localPath(location)
	}
	authority, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + authority, rest[len(authority):]
}

// ReadAll returns a file's contents.
func ReadAll(ctx context.Context, files FileSystem, location string) ([]byte, error) {
	file, err := files.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, file.Size())
	_, err = io.ReadFull(file, data)
	return data, err
}

// WriteAll durably writes a file whose name nobody else can have chosen.
func WriteAll(ctx context.Context, files FileSystem, location string, data []byte) error {
	return WriteFrom(ctx, files, location, bytes.NewReader(data))
}

// WriteFrom is WriteAll for a stream.
func WriteFrom(ctx context.Context, files FileSystem, location string, data io.Reader) error {
	file, err := files.Create(ctx, location)
	if err != nil {
		return err
	}
	if _, err := io.Copy(file, data); err != nil {
		file.Abort()
		return err
	}
	return file.Close()
}
