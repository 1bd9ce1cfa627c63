package iceberg

import (
	"context"
	"strings"

	icetable "github.com/apache/iceberg-go/table"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Catalog maps names to table metadata.
type Catalog interface {
	// FoldsCase reports that names are kept in lower case, and may hold only letters, digits and _.
	FoldsCase() bool
	List(ctx context.Context) ([]table.Name, error)
	// Load returns nil if there is no such table.
	Load(ctx context.Context, name table.Name) (*Table, error)
	// Draft returns what a new table's first commit builds on. The catalog chooses the location, and may change ids.
	Draft(ctx context.Context, name table.Name, proposed Proposal) (*Table, error)
	// Commit applies all commits or none, and returns the tables. It fails with errors.ErrUnsupported if it can only
	// apply them singly, and with sinks.ErrConflict if a table has moved on from its commit's base.
	// After any error but the first they may have landed all the same.
	Commit(ctx context.Context, commits []Commit) ([]*Table, error)
	Close() error
}

// Proposal returns the metadata of a new table at a location.
type Proposal func(location string) (icetable.Metadata, error)

// Table is a table as a catalog has it.
type Table struct {
	icetable.Metadata
	// File is the location of the metadata file. It is empty for a table that is yet to be created.
	File string
}

// Commit is a change to one table.
type Commit struct {
	Name    table.Name
	Base    *Table
	Updates []icetable.Update
}

func (t *Table) dir(name string) string { return strings.TrimSuffix(t.Location(), "/") + "/" + name }
