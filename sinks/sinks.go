// Package sinks is the contract of a lake: it publishes versions atomically and never rewrites rows.
package sinks

import (
	"context"
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// ErrConflict means that a table is no longer at an edit's base. Nothing was published.
var ErrConflict = errors.New("another writer changed the table")

// Sink is a set of lake tables. It is safe for concurrent use.
type Sink interface {
	// List returns the names of all tables.
	List(ctx context.Context) ([]table.Name, error)
	// Head returns a table's current version. Its ID is empty if there is no such table.
	Head(ctx context.Context, name table.Name) (lake.Version, error)
	// Plan returns the head with the schema, field ids and directory that a replacement must use.
	Plan(ctx context.Context, schema *table.Schema) (lake.Version, error)
	// Contents lists the files and dead rows of a version that Head returned.
	Contents(ctx context.Context, version lake.Version) (lake.Contents, error)
	// Publish lands each edit on its base wholly or not at all, and returns the new versions.
	// After an error other than ErrConflict they may have landed, so their files must be kept.
	Publish(ctx context.Context, edits ...lake.Edit) ([]lake.VersionID, error)
	Close() error
}
