package merge

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/merge/index"
)

// Workspace is where tables write their data files and keep their key indexes.
type Workspace struct {
	lake.Output
	// Dir is a local directory that no other process uses.
	Dir string
}

func (w Workspace) indexDir(name table.Name) string {
	return filepath.Join(w.Dir, "index", storage.Segment(name.Namespace), storage.Segment(name.Table))
}

func identityOf(schema *table.Schema) string { return fmt.Sprint(schema.Pick(schema.Identity())) }

// Forget removes a table's index.
func (w Workspace) Forget(name table.Name) error { return os.RemoveAll(w.indexDir(name)) }

// Open returns a published version as a table. It reads the keys of the files that the index lacks.
func (w Workspace) Open(ctx context.Context, head lake.Version, contents lake.Contents) (*Table, error) {
	if err := ctx.Err(); err != nil { // a copy may have taken over the index's directory
		return nil, err
	}
	x, lacking := index.Open(w.indexDir(head.Schema.Name), identityOf(head.Schema), contents)
	if len(lacking) > 0 {
		slog.Info("indexing keys", "table", head.Schema.Name, "files", len(lacking))
	}
	columns := head.Schema.Pick(head.Schema.Identity())
	var entries []index.Entry
	for _, file := range lacking {
		number, live := x.File(file.Location), contents.Live(file)
		rows := live.Iterator()
		for batch, err := range lake.ReadRows(ctx, w.Store, file.Location, columns, live) {
			if err != nil {
				return nil, err
			}
			entries = index.AppendEntries(entries, batch, table.Indexes(len(columns)), 0)
			for i := len(entries) - batch.Len(); i < len(entries); i++ {
				entries[i].Place = index.PlaceOf(number, rows.Next())
			}
			if entries, err = load(x, entries, runEntries); err != nil {
				return nil, err
			}
		}
	}
	if _, err := load(x, entries, 1); err != nil {
		return nil, err
	}
	return newTable(w.Output, head, x), x.Commit(ctx)
}
