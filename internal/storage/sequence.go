package storage

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/problem"
)

// Sequence is the versions of a JSON document, numbered from 1. Each is created only if its number
// is free, so of two writers that build on one version, one fails.
type Sequence struct {
	Files FileSystem
	Dir   string
	// Format is the newest value of the document's "format" that is understood.
	Format int
}

func (s Sequence) location(number int64) string { return fmt.Sprintf("%s/%020d.json", s.Dir, number) }

// numbers returns 0 and the numbers that are taken, ascending.
func (s Sequence) numbers(ctx context.Context) ([]int64, error) {
	names, err := s.Files.List(ctx, s.Dir)
	numbers := []int64{0}
	for _, name := range names {
		if number, err := strconv.ParseInt(strings.TrimSuffix(name, ".json"), 10, 64); err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// Latest returns the last number, or 0.
func (s Sequence) Latest(ctx context.Context) (int64, error) {
	numbers, err := s.numbers(ctx)
	return numbers[len(numbers)-1], err
}

// Read reads the last version, if there is one, and returns its number.
func (s Sequence) Read(ctx context.Context, into any) (int64, error) {
	for missing := int64(0); ; {
		latest, err := s.Latest(ctx)
		if err != nil || latest == 0 {
			return 0, err
		}
		err = ReadJSON(ctx, s.Files, s.location(latest), s.Format, into)
		if !errors.Is(err, fs.ErrNotExist) || latest == missing {
			return latest, err
		}
		missing = latest // a writer has just replaced it
	}
}

// Append writes a version that nobody else could write, and removes the earlier ones.
// It fails with fs.ErrExist if another writer has come as far, or further.
func (s Sequence) Append(ctx context.Context, number int64, data []byte) error {
	err := s.Files.PutNew(ctx, s.location(number), data)
	if errors.Is(err, fs.ErrExist) { // a client that lost a reply sends its request again
		if there, readErr := ReadAll(ctx, s.Files, s.location(number)); bytes.Equal(there, data) || problem.IsTransient(readErr) {
			err = readErr
		}
	}
	if err != nil {
		return err
	}
	numbers, err := s.numbers(ctx)
	if err != nil {
		return err
	}
	if numbers[len(numbers)-1] > number { // it was only free because a writer that is further on had removed it
		return fs.ErrExist
	}
	for _, old := range numbers {
		if 0 < old && old < number {
			_ = s.Files.Remove(ctx, s.location(old)) // tried again after the next version
		}
	}
	return nil
}

// CheckExclusive writes a version again, which must fail. Some stores ignore the condition that says so.
func (s Sequence) CheckExclusive(ctx context.Context, number int64, data []byte) error {
	err := s.Files.PutNew(ctx, s.location(number), data)
	if latest, _ := s.Latest(ctx); err == nil && latest == number {
		return problem.New("the store lacks conditional writes (If-None-Match), without which two writers could harm each other").Fix("upgrade the store")
	} else if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// ReadJSON reads a document whose "format" is at most the given one.
func ReadJSON(ctx context.Context, files FileSystem, location string, format int, into any) error {
	data, err := ReadAll(ctx, files, location)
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
