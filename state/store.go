package state

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/storage"
)

// ErrFenced means that a later writer has started, and this one must stop.
var ErrFenced = problem.New("another tailrace has taken over this destination").Fix("run one tailrace per destination")

// Store keeps numbered checkpoints. Each is created only if its number is free,
// so of two writers, one learns of the other before it acknowledges anything.
type Store struct {
	store storage.Store
	dir   string

	// Current is the checkpoint that was last read or written.
	Current Checkpoint
	number  int64
	saved   []byte
}

// Open reads the latest checkpoint. Without one, Current is a new pipeline, which Claim stores.
func Open(ctx context.Context, store storage.Store) (*Store, error) {
	s := &Store{store: store, dir: store.Root() + "/_tailrace", Current: newCheckpoint()}
	return s, s.read(ctx)
}

// None returns the state of a pipeline with no destination. It can only be read.
func None() *Store { return &Store{Current: newCheckpoint()} }

// Exists reports whether a pipeline has ever started in the destination.
func (s *Store) Exists() bool { return s.number > 0 }

func (s *Store) location(number int64) string {
	return fmt.Sprintf("%s/checkpoints/%020d.json", s.dir, number)
}

func (s *Store) numbers(ctx context.Context) (numbers []int64, latest int64, err error) {
	names, err := s.store.List(ctx, s.dir+"/checkpoints")
	for _, name := range names {
		if number, err := strconv.ParseInt(strings.TrimSuffix(name, ".json"), 10, 64); err == nil {
			numbers, latest = append(numbers, number), max(latest, number)
		}
	}
	return numbers, latest, err
}

func (s *Store) read(ctx context.Context) error {
	for missing := int64(0); ; {
		_, latest, err := s.numbers(ctx)
		if err != nil || latest == 0 {
			return err
		}
		var checkpoint Checkpoint
		err = s.readJSON(ctx, s.location(latest), &checkpoint)
		if errors.Is(err, fs.ErrNotExist) && latest != missing {
			missing = latest // a running writer has just replaced it
			continue
		}
		if err == nil {
			s.Current, s.number = checkpoint, latest
		}
		return err
	}
}

// readJSON reads a file of the current format.
func (s *Store) readJSON(ctx context.Context, location string, into any) error {
	data, err := storage.ReadAll(ctx, s.store, location)
	if err != nil {
		return err
	}
	var header struct{ Format int }
	if err = json.Unmarshal(data, &header); header.Format > format {
		return problem.New("a newer tailrace wrote %s (format %d)", location, header.Format).Fix("upgrade tailrace")
	}
	if err != nil || header.Format < 1 || json.Unmarshal(data, into) != nil {
		return problem.New("%s is damaged", location).Fix("restore it from a backup, or remove its folder and drop the old replication slot to start over")
	}
	return nil
}

// Claim makes this process the one writer.
func (s *Store) Claim(ctx context.Context) error {
	for {
		pipeline, next := s.Current.Pipeline, s.Current
		next.Epoch++
		err := s.Save(ctx, next)
		if !errors.Is(err, ErrFenced) {
			return err
		}
		if err := s.read(ctx); err != nil {
			return err
		}
		if s.Current.Pipeline != pipeline { // both started in an empty destination
			return ErrFenced
		}
	}
}

// Save durably replaces the checkpoint. If it succeeds, any later writer starts from this one.
func (s *Store) Save(ctx context.Context, checkpoint Checkpoint) error {
	data, err := json.MarshalIndent(checkpoint, "", " ")
	if err != nil {
		return err
	}
	if bytes.Equal(data, s.saved) {
		return s.Verify(ctx)
	}
	next := s.number + 1
	if err := s.store.PutNew(ctx, s.location(next), data); errors.Is(err, fs.ErrExist) {
		return ErrFenced
	} else if err != nil {
		return fmt.Errorf("write the checkpoint: %w", err)
	}
	// The number may only have been free because a writer that is further on had removed it.
	numbers, latest, err := s.numbers(ctx)
	if err != nil {
		return err
	}
	if latest > next {
		return ErrFenced
	}
	s.Current, s.number, s.saved = checkpoint, next, data
	for _, old := range numbers[:len(numbers)-1] {
		_ = s.store.Remove(ctx, s.location(old)) // tried again after the next save
	}
	return nil
}

// Verify fails if another writer has started.
func (s *Store) Verify(ctx context.Context) error {
	_, latest, err := s.numbers(ctx)
	switch {
	case err != nil:
		return err
	case latest > s.number:
		return ErrFenced
	case latest < s.number:
		return problem.New("the checkpoint in %s was removed", s.dir).Fix("drop this pipeline's replication slot on the source, and start again")
	}
	return nil
}
