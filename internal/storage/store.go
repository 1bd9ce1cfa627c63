package storage

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/problem"
)

// Store is a destination's view of all file systems. It reads anywhere,
// and writes only under its root and the directories that a catalog has granted.
type Store struct {
	// Root is the destination's directory, with no slash at its end.
	Root string
	dial func(origin string) (FileSystem, error)

	mu      sync.Mutex
	origins map[string]FileSystem
	granted map[string]Lease
}

// NewStore returns a store that calls dial once for each origin that it meets.
func NewStore(root string, dial func(origin string) (FileSystem, error)) *Store {
	return &Store{Root: root, dial: dial, origins: map[string]FileSystem{}, granted: map[string]Lease{}}
}

// Lease returns a file system whose credentials are still good.
type Lease func(ctx context.Context) (FileSystem, error)

// Grant allows writes under a directory. If lease is not nil, it serves that directory.
func (s *Store) Grant(dir string, lease Lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.granted[strings.TrimSuffix(dir, "/")] = lease
}

// Writable reports whether files may be created at a location.
func (s *Store) Writable(location string) bool {
	_, granted := s.grantFor(location)
	origin, path := Split(location)
	rootOrigin, rootPath := Split(s.Root)
	return (granted || origin == rootOrigin && strings.HasPrefix(path, rootPath+"/")) && !slices.Contains(strings.Split(path, "/"), "..")
}

func (s *Store) grantFor(location string) (lease Lease, granted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for end := len(location); end > 0 && !granted; end = strings.LastIndexByte(location[:end], '/') {
		lease, granted = s.granted[location[:end]]
	}
	return lease, granted
}

// FileSystem returns the one that serves a location.
func (s *Store) FileSystem(ctx context.Context, location string) (files FileSystem, err error) {
	if lease, _ := s.grantFor(location); lease != nil {
		return lease(ctx)
	}
	origin, _ := Split(location)
	s.mu.Lock()
	defer s.mu.Unlock()
	if files = s.origins[origin]; files == nil {
		if files, err = s.dial(origin); err == nil {
			s.origins[origin] = files
		}
	}
	return files, err
}

func (s *Store) forWriting(ctx context.Context, locations ...string) (FileSystem, error) {
	for _, location := range locations {
		if !s.Writable(location) {
			return nil, fmt.Errorf("%s is outside the destination %s", location, s.Root)
		}
	}
	return s.FileSystem(ctx, locations[0])
}

// CheckWritable reports why writes would fail, as far as that shows without creating anything.
func (s *Store) CheckWritable() *problem.Problem {
	if origin, path := Split(s.Root); origin == LocalOrigin {
		return CheckWritable(path)
	}
	return nil
}

// Create implements FileSystem.
func (s *Store) Create(ctx context.Context, location string) (Writer, error) {
	files, err := s.forWriting(ctx, location)
	if err != nil {
		return nil, err
	}
	return files.Create(ctx, location)
}

// PutNew implements FileSystem.
func (s *Store) PutNew(ctx context.Context, location string, data []byte) error {
	files, err := s.forWriting(ctx, location)
	if err != nil {
		return err
	}
	return files.PutNew(ctx, location, data)
}

// Open implements FileSystem.
func (s *Store) Open(ctx context.Context, location string) (Reader, error) {
	files, err := s.FileSystem(ctx, location)
	if err != nil {
		return Reader{}, err
	}
	return files.Open(ctx, location)
}

// List implements FileSystem.
func (s *Store) List(ctx context.Context, dir string) ([]string, error) {
	files, err := s.FileSystem(ctx, dir)
	if err != nil {
		return nil, err
	}
	return files.List(ctx, dir)
}

// Remove implements FileSystem.
func (s *Store) Remove(ctx context.Context, location string) error {
	files, err := s.forWriting(ctx, location)
	if err != nil {
		return err
	}
	return files.Remove(ctx, location)
}

// Move implements FileSystem.
func (s *Store) Move(ctx context.Context, from, to string) error {
	files, err := s.forWriting(ctx, from, to)
	if err != nil {
		return err
	}
	return files.Move(ctx, from, to)
}
