package merge

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

const (
	// runBytes is how many keys a loader sorts at a time.
	runBytes = 8 << 20
	// smallRun is the number of keys below which a file of their own costs more than it saves.
	smallRun = 4096
)

// loader bulk-loads a part by handing Pebble whole sorted files.
type loader struct {
	part    *part
	keys    []byte
	records []record
}

type record struct {
	start, end uint32 // in keys
	at         place
}

// add indexes a batch, whose rows are at the places that next returns in turn.
func (l *loader) add(ctx context.Context, batch *table.Batch, columns []int, next func() place) error {
	for row := range batch.Len() {
		start := len(l.keys)
		l.keys = batch.AppendKey(l.keys, columns, row)
		l.records = append(l.records, record{uint32(start), uint32(len(l.keys)), next()})
	}
	if len(l.keys)+16*len(l.records) < runBytes {
		return nil
	}
	return l.flush(ctx)
}

func (l *loader) key(r record) []byte { return l.keys[r.start:r.end] }

func (l *loader) flush(ctx context.Context) error {
	defer func() { l.keys, l.records = l.keys[:0], l.records[:0] }()
	slices.SortFunc(l.records, func(a, b record) int { return bytes.Compare(l.key(a), l.key(b)) })
	x := l.part.index
	if len(l.records) < smallRun {
		batch := x.db.NewBatch()
		defer batch.Close()
		return errors.Join(l.write(func(key, value []byte) error { return batch.Merge(key, value, nil) }), batch.Commit(pebble.NoSync))
	}
	path := filepath.Join(x.scratch, rand.Text()+".sst")
	file, err := vfs.Default.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	defer os.Remove(path)
	writer := sstable.NewWriter(objstorageprovider.NewFileWritable(file), x.options.MakeWriterOptions(0, x.db.TableFormat()))
	if err := errors.Join(l.write(writer.Merge), writer.Close()); err != nil {
		return err
	}
	return x.db.Ingest(ctx, []string{path})
}

// write passes on each distinct key with the places of its rows.
func (l *loader) write(merge func(key, value []byte) error) error {
	key, value := within(l.part.prefix, rowSpace), []byte(nil)
	for i, r := range l.records {
		value = r.at.append(value)
		if i+1 < len(l.records) && bytes.Equal(l.key(r), l.key(l.records[i+1])) {
			continue
		}
		key = append(key[:prefixSize+1], l.key(r)...)
		if err := merge(key, value); err != nil {
			return err
		}
		value = value[:0]
	}
	return nil
}
