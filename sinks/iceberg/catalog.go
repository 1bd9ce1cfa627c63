package iceberg

import (
	"context"

	icetable "github.com/apache/iceberg-go/table"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Catalog maps names to table metadata.
type Catalog interface {
	List(ctx context.Context) ([]table.Name, error)
	// Load returns nil if there is no such table.
	Load(ctx context.Context, name table.Name) (*Table, error)
	// Commit applies all commits or none. It fails with sinks.ErrConflict if a table has moved on
	// from its commit's base. After any error the commits may have landed all the same.
	Commit(ctx context.Context, commits []Commit) error
	Close() error
}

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
