// Package index finds a table's live rows by key.
//
// It holds an entry for each row of each data file, in sorted runs on local disk. Data files never
// change, so entries never do either: a row that is deleted is only marked dead, as in the lake.
// That makes the index a cache that cannot be stale. At worst it lacks some files, which are then read.
package index

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/tailrace-cdc/tailrace/internal/lake"
)

// ErrDamaged means that an index's files were changed or lost. It has been removed, and Open builds it anew.
var ErrDamaged = errors.New("the key index is damaged")

// Index is the index of one table. File and Add may be called side by side; the other methods may not.
type Index struct {
	dir string
	// saved reports that the directory's manifest is this index's, and not that of the table which it will replace.
	saved bool

	mu sync.Mutex
	manifest
	files   map[uint32]*file
	numbers map[string]uint32
}

type file struct {
	location string
	// published files are in the lake and have all their entries.
	published bool
	// dead holds the rows that the lake's version lacks, and dying those that the next will.
	dead, dying roaring.Bitmap
}

// New returns an empty index. identity describes the columns that keys are made of.
func New(dir, identity string) *Index {
	return &Index{dir: dir, manifest: manifest{Format: format, Identity: identity}, files: map[uint32]*file{}, numbers: map[string]uint32{}}
}

// Fresh returns an empty index that can replace this one.
func (x *Index) Fresh() *Index { return New(x.dir, x.Identity) }

// File returns a data file's number.
func (x *Index) File(location string) uint32 {
	x.mu.Lock()
	defer x.mu.Unlock()
	number, known := x.numbers[location]
	if !known {
		number = x.NextFile
		x.NextFile++
		x.numbers[location], x.files[number] = number, &file{location: location}
	}
	return number
}

// Location returns the data file that a place is in.
func (x *Index) Location(at Place) string { return x.files[at.File()].location }

// Add stores sorted entries.
func (x *Index) Add(entries []Entry) error {
	if len(entries) == 0 {
		return nil
	}
	w, err := createRun(x.dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		w.add(e)
	}
	r, err := w.finish(nil)
	if err == nil {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.Runs = append(x.Runs, r)
	}
	return err
}

// Find calls found for the live rows of each of the ascending keys, until it returns false for that key.
func (x *Index) Find(keys []Key, found func(i int, at Place) (more bool)) error {
	if len(keys) == 0 {
		return nil
	}
	satisfied := make([]bool, len(keys))
	for _, r := range x.Runs {
		c := openCursor(x.dir, r)
		for i := 0; i < len(keys) && c.valid; i++ {
			for c.seek(keys[i]); c.valid && !satisfied[i] && c.key() == keys[i]; c.next() {
				at := c.place()
				if f := x.files[at.File()]; f != nil && !f.dead.Contains(at.Row()) && !f.dying.Contains(at.Row()) {
					satisfied[i] = !found(i, at)
				}
			}
		}
		if err := c.close(); err != nil {
			return x.discard(err)
		}
	}
	return nil
}

// Kill marks a row dead in the next version.
func (x *Index) Kill(at Place) { x.files[at.File()].dying.Add(at.Row()) }

// Dying returns the rows killed since the last Commit.
func (x *Index) Dying() lake.DeadRows {
	rows := lake.DeadRows{}
	for _, f := range x.files {
		if !f.dying.IsEmpty() {
			rows[f.location] = &f.dying
		}
	}
	return rows
}

// Commit notes that the lake now holds all files and deaths, and saves the index for the next start.
func (x *Index) Commit(ctx context.Context) error {
	for _, f := range x.files {
		f.published = true
		f.dead.Or(&f.dying)
		f.dying.Clear()
	}
	return errors.Join(x.save(), x.Compact(ctx))
}

// Close removes an index that was never committed.
func (x *Index) Close() {
	if !x.saved {
		x.removeRuns(x.Runs)
	}
}

func (x *Index) removeRuns(runs []run) {
	for _, r := range runs {
		_ = os.Remove(filepath.Join(x.dir, r.Name)) // the next start sweeps up what is left
	}
}

func (x *Index) discard(cause error) error {
	if errors.Is(cause, ErrDamaged) {
		return errors.Join(cause, os.RemoveAll(x.dir))
	}
	return cause
}
