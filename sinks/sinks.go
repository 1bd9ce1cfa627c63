// Package sinks is the contract of a lake: it publishes versions atomically and never rewrites rows.
package sinks

import (
	"context"
	"errors"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// ErrConflict means that a table has changed since it was last looked at, so an edit did not land.
var ErrConflict = errors.New("another writer changed the table")

// Sink is a set of lake tables. It is safe for concurrent use.
type Sink interface {
	// Spell returns the form in which the sink keeps a name, which all other methods take.
	Spell(name table.Name) table.Name
	// List returns the names of all tables.
	List(ctx context.Context) ([]table.Name, error)
	// Head returns a table's current version. Its ID is empty if there is no such table.
	Head(ctx context.Context, name table.Name) (lake.Version, error)
	// Check returns the head, or why the table cannot have the layout. It changes nothing.
	Check(ctx context.Context, layout lake.Layout) (lake.Version, error)
	// Plan is Check with the field ids and the directory that files of the layout must use.
	Plan(ctx context.Context, layout lake.Layout) (lake.Version, error)
	// Contents lists the files and dead rows of a version that Head or Plan returned.
	Contents(ctx context.Context, version lake.Version) (lake.Contents, error)
	// Publish lands each edit on its base wholly or not at all, and all together where the sink can.
	// It returns a version for each edit, which after an error is empty unless the edit is known to have landed.
	Publish(ctx context.Context, edits ...lake.Edit) ([]lake.VersionID, error)
	// Sweep completes an interrupted commit, removes what no reader can need, and returns the head's ID.
	Sweep(ctx context.Context, name table.Name, retention Retention) (lake.VersionID, error)
	Close() error
}

// Retention is what a sweep must leave.
type Retention struct {
	// Keep is how long a version stays readable after it was replaced.
	Keep time.Duration
	// Writing is when the caller began the oldest work whose files are yet to be published.
	Writing time.Time
	// Properties are set if they differ.
	Properties map[string]string
}

// orphanGrace covers the clocks of other machines, and writers that have yet to learn that they were replaced.
const orphanGrace = time.Hour

// Abandoned reports whether a file is tailrace's and would have been published by now, if ever.
func (r Retention) Abandoned(name string, last lake.Stamp) bool {
	made, ours := lake.MadeAt(name)
	committed, known := lake.MadeAt(last.Commit)
	return ours && known && made.Before(committed) && made.Before(r.Writing) && time.Since(made) > orphanGrace
}

// Fits reports whether an edit may land on a head.
func Fits(edit lake.Edit, head lake.Version) bool {
	return head.ID == edit.Base && (edit.Planned || edit.Equal(head.Layout)) &&
		(head.Stamp.Pipeline != edit.Stamp.Pipeline || head.Stamp.Epoch <= edit.Stamp.Epoch)
}

// OneByOne lands edits separately, those marked First before the others.
func OneByOne(edits []lake.Edit, land func(i int) error) error {
	var first, rest []int
	for i, edit := range edits {
		if edit.First {
			first = append(first, i)
		} else {
			rest = append(rest, i)
		}
	}
	if err := storage.Each(first, land); err != nil {
		return err
	}
	return storage.Each(rest, land)
}
