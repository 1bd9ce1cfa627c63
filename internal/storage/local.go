package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tailrace-cdc/tailrace/internal/problem"
)

const fileScheme = "file://"

// Local is a directory on a local disk.
type Local struct{ dir string }

// NewLocal returns the store at dir, which is created by the first write.
func NewLocal(dir string) (*Local, error) {
	dir, err := filepath.Abs(strings.TrimPrefix(dir, fileScheme))
	if err != nil {
		return nil, err
	}
	// Iceberg metadata holds absolute paths, so every way to spell the directory must give one.
	existing := existingAncestor(dir)
	resolved, err := filepath.EvalSymlinks(existing)
	if err != nil {
		return nil, err
	}
	dir = filepath.Join(resolved, strings.TrimPrefix(dir, existing))
	if strings.ContainsAny(dir, "#?") {
		return nil, problem.New("query engines cannot read a lake at %s", dir).Fix("choose a --dest without # or ?")
	}
	return &Local{dir}, nil
}

func existingAncestor(path string) string {
	for _, err := os.Stat(path); err != nil && path != filepath.Dir(path); _, err = os.Stat(path) {
		path = filepath.Dir(path)
	}
	return path
}

// Dir returns the directory's path.
func (l *Local) Dir() string { return l.dir }

// Root implements Store.
func (l *Local) Root() string { return fileScheme + l.dir }

// CheckWritable implements Store.
func (l *Local) CheckWritable(context.Context) *problem.Problem {
	existing := existingAncestor(l.dir)
	if err := unix.Access(existing+"/.", unix.W_OK); err != nil {
		return problem.New("cannot write to %s: %v", existing, err).Fix("choose a --dest that is a directory which this user may write")
	}
	return nil
}

func localPath(location string) string { return strings.TrimPrefix(location, "file:") }

func (l *Local) writablePath(location string) (string, error) {
	path := filepath.Clean(localPath(location))
	if relative, err := filepath.Rel(l.dir, path); err != nil || !filepath.IsLocal(relative) {
		return "", fmt.Errorf("%s is outside the destination %s", location, l.dir)
	}
	return path, nil
}

// Create implements Store.
func (l *Local) Create(_ context.Context, location string) (Writer, error) {
	path, err := l.writablePath(location)
	if err != nil {
		return nil, err
	}
	return createFile(path)
}

// PutNew implements Store.
func (l *Local) PutNew(ctx context.Context, location string, data []byte) error {
	path, err := l.writablePath(location)
	if err != nil {
		return err
	}
	draft := filepath.Join(filepath.Dir(path), "."+rand.Text())
	if err := WriteAll(ctx, l, draft, data); err != nil {
		return err
	}
	defer os.Remove(draft)
	if err := os.Link(draft, path); err != nil { // unlike a rename, it never replaces
		return err
	}
	return syncDir(filepath.Dir(path))
}

// Open implements Store.
func (l *Local) Open(_ context.Context, location string) (Reader, error) {
	return os.Open(filepath.Clean(localPath(location)))
}

// List implements Store.
func (l *Local) List(_ context.Context, dir string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Clean(localPath(dir)))
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names, ignoreMissing(err)
}

// Remove implements Store.
func (l *Local) Remove(_ context.Context, location string) error {
	path, err := l.writablePath(location)
	if err != nil {
		return err
	}
	return ignoreMissing(os.Remove(path))
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return nil
	}
	return err
}
