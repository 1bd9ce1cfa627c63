package merge

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// indexFormat names the directory, so a release with another layout just builds its own.
const indexFormat = "index-1"

// Index maps the identity of each live row, in all tables, to where the row is. It is only a cache:
// a table's part is stamped with the version that it describes, and is rebuilt if that is not the head.
//
// Each part has a random prefix, under which it keeps its rows and the numbers of its files.
type Index struct {
	db      *pebble.DB
	options *pebble.Options
	scratch string
}

// The first byte of a key, and the byte after a part's prefix.
const (
	stampSpace = 's'
	partSpace  = 'p'
	fileSpace  = 'f'
	rowSpace   = 'r'

	prefixSize = 9
)

// OpenIndex opens the index in a state directory that no other process uses.
func OpenIndex(stateDir string) (*Index, error) {
	index := &Index{scratch: filepath.Join(stateDir, "scratch")}
	dir := filepath.Join(stateDir, indexFormat)
	if err := errors.Join(os.RemoveAll(index.scratch), os.MkdirAll(index.scratch, 0o700), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	err := index.open(dir)
	if err != nil {
		slog.Warn("the key index is damaged and will be rebuilt", "cause", err)
		if err = os.RemoveAll(dir); err == nil {
			err = index.open(dir)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open the key index: %w", err)
	}
	return index, nil
}

func (x *Index) open(dir string) (err error) {
	x.options = &pebble.Options{
		FormatMajorVersion: pebble.FormatColumnarBlocks, CacheSize: 32 << 20, MemTableSize: 16 << 20, Logger: quietLogger{},
		// Probes come sorted and in bulk, so extra levels cost them little, and compactions much.
		L0CompactionThreshold: 8, L0StopWritesThreshold: 1000,
	}
	x.options.Levels[0] = pebble.LevelOptions{BlockSize: 8 << 10, Compression: func() *sstable.CompressionProfile { return sstable.NoCompression }}
	x.options.EnsureDefaults()
	if x.db, err = pebble.Open(dir, x.options); err != nil {
		return err
	}
	if err = x.removeUnstamped(); err != nil {
		_ = x.db.Close()
	}
	return err
}

// Close releases the index. All tables must have been closed.
func (x *Index) Close() error { return x.db.Close() }

// ScratchDir returns a directory for temporary files.
func (x *Index) ScratchDir() string { return x.scratch }

type stamp struct {
	Prefix   []byte
	Version  lake.VersionID
	Identity []int
}

func stampKey(name table.Name) []byte {
	return fmt.Appendf([]byte{stampSpace}, "%q.%q", name.Namespace, name.Table)
}

func newPrefix() []byte {
	prefix := make([]byte, prefixSize)
	_, _ = rand.Read(prefix) // it never fails
	prefix[0] = partSpace
	return prefix
}

func within(prefix []byte, space byte) []byte { return append(prefix[:prefixSize:prefixSize], space) }

func fileKey(prefix []byte, number int) []byte {
	return binary.BigEndian.AppendUint32(within(prefix, fileSpace), uint32(number))
}

// readStamp returns the zero stamp if there is none.
func (x *Index) readStamp(name table.Name) (s stamp, err error) {
	value, closer, err := x.db.Get(stampKey(name))
	if errors.Is(err, pebble.ErrNotFound) {
		return s, nil
	} else if err != nil {
		return s, err
	}
	defer closer.Close()
	err = json.Unmarshal(value, &s)
	return s, err
}

// scan visits the values of all keys that start with the given bytes, in order.
func (x *Index) scan(start []byte, visit func(value []byte) error) error {
	end := append([]byte{}, start...)
	end[len(end)-1]++
	iterator, err := x.db.NewIter(&pebble.IterOptions{LowerBound: start, UpperBound: end})
	if err != nil {
		return err
	}
	for iterator.First(); iterator.Valid() && err == nil; iterator.Next() {
		err = visit(iterator.Value())
	}
	return errors.Join(err, iterator.Close())
}

func (x *Index) removePart(prefix []byte) error {
	return x.db.Excise(context.Background(), pebble.KeyRange{Start: within(prefix, 0), End: within(prefix, 0xff)})
}

// Forget removes a table's part.
func (x *Index) Forget(name table.Name) error {
	s, err := x.readStamp(name)
	if s.Prefix == nil {
		return err
	}
	if err := x.db.Delete(stampKey(name), pebble.Sync); err != nil {
		return err
	}
	return x.removePart(s.Prefix)
}

// removeUnstamped removes the parts that a crash left half built.
func (x *Index) removeUnstamped() error {
	stamped := map[string]bool{}
	err := x.scan([]byte{stampSpace}, func(value []byte) error {
		var s stamp
		err := json.Unmarshal(value, &s)
		stamped[string(s.Prefix)] = true
		return err
	})
	if err != nil {
		return err
	}
	iterator, err := x.db.NewIter(&pebble.IterOptions{LowerBound: []byte{partSpace}, UpperBound: []byte{partSpace + 1}})
	if err != nil {
		return err
	}
	for found := iterator.First(); found && err == nil; {
		prefix := append([]byte{}, iterator.Key()[:prefixSize]...)
		if !stamped[string(prefix)] {
			err = x.removePart(prefix)
		}
		found = iterator.SeekGE(within(prefix, 0xff))
	}
	return errors.Join(err, iterator.Close())
}

type quietLogger struct{}

func (quietLogger) Infof(string, ...any) {}

func (quietLogger) Errorf(format string, args ...any) {
	slog.Warn("key index: " + fmt.Sprintf(format, args...))
}

// Fatalf must not return. The index is rebuilt at the next start if it has to be.
func (quietLogger) Fatalf(format string, args ...any) {
	slog.Error("key index: " + fmt.Sprintf(format, args...))
	os.Exit(1)
}
