package state

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Copy is the progress of a table's copy: numbered files that hold its finished ranges, and its changes so far.
type Copy struct {
	ID string `json:"id"`
	// Saved counts the files. They hold the changes from the moment of the first ranges, Low, up to Position.
	Saved    int            `json:"saved"`
	Low      table.Position `json:"low"`
	Position table.Position `json:"position"`
	// Replaces is the commit of the lake table that the copy is to replace, and Form changes with the form of its files.
	Replaces string `json:"replaces,omitempty"`
	Form     string `json:"form"`
}

func (s *Store) copiesDir() string { return s.dir + "/copies" }

// AddToCopy stores a copy's next file. It counts once a checkpoint has the copy as it is afterwards.
func (s *Store) AddToCopy(ctx context.Context, c *Copy, kind string, data io.Reader) error {
	err := storage.WriteFrom(ctx, s.checkpoints.Files, fmt.Sprintf("%s/%s.%09d.%s.%s", s.copiesDir(), c.ID, c.Saved, rand.Text()[:8], kind), data)
	if err == nil {
		c.Saved++
	}
	return err
}

func (c Copy) has(name string) (number int, ok bool) {
	id, rest, _ := strings.Cut(name, ".")
	digits, _, _ := strings.Cut(rest, ".")
	number, err := strconv.Atoi(digits)
	return number, err == nil && id == c.ID && number < c.Saved
}

// CopyFiles returns the locations of a copy's files by their kind, in order. Any goroutine may call it.
func (s *Store) CopyFiles(ctx context.Context, c Copy) (map[string][]string, error) {
	names, err := s.checkpoints.Files.List(ctx, s.copiesDir())
	if err != nil {
		return nil, err
	}
	files, next, whole := map[string][]string{}, 0, true
	for _, name := range names {
		if number, ok := c.has(name); ok {
			kind := name[strings.LastIndexByte(name, '.')+1:]
			files[kind], whole, next = append(files[kind], s.copiesDir()+"/"+name), whole && number == next, next+1
		}
	}
	if !whole || next != c.Saved {
		return nil, errors.New("the files of its interrupted copy are not as they were saved")
	}
	return files, nil
}

// PruneCopies removes the files that the current checkpoint does not count.
func (s *Store) PruneCopies(ctx context.Context) error {
	return s.removeFrom(ctx, "copies", func(name string) bool {
		return !slices.ContainsFunc(s.Current.Tables, func(t Table) bool {
			_, counted := t.Copy.has(name)
			return counted
		})
	})
}
