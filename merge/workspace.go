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
	// Dir is a local directory that no other process keeps an index in.
	Dir string
}

func (w Workspace) indexDir(name table.Name) string {
	return filepath.Join(w.Dir, "index", storage.Segment(name.Namespace), storage.Segment(name.Table))
}

// describeKey changes with the cells that files have in some columns.
func describeKey(columns []table.Column) (text string) {
	for _, column := range columns {
		text += fmt.Sprint(column.ID, " ", column.Type, ";")
	}
	return text
}

func identityOf(schema *table.Schema) []table.Column { return schema.Pick(schema.Identity()) }

func (w Workspace) newIndex(schema *table.Schema) *index.Index {
	return index.New(w.indexDir(schema.Name), describeKey(identityOf(schema)))
}

// Forget removes the index of a lake table.
func (w Workspace) Forget(name table.Name) error { return os.RemoveAll(w.indexDir(name)) }

// Open returns a published version as a table. It reads the keys of the files that the index lacks.
func (w Workspace) Open(ctx context.Context, head lake.Version, contents lake.Contents) (*Table, error) {
	if err := ctx.Err(); err != nil { // a copy may have taken over the index's directory
		return nil, err
	}
	if err := checkRows(head, contents); err != nil {
		return nil, err
	}
	x, lacking := index.Open(w.indexDir(head.Schema.Name), describeKey(identityOf(head.Schema)), contents)
	if err := w.indexKeys(ctx, x, head.Schema, lake.Contents{Files: lacking, Dead: contents.Dead}); err != nil {
		return nil, err
	}
	return w.newTable(head, contents, x), x.Commit(ctx, contents)
}

func (w Workspace) indexKeys(ctx context.Context, x *index.Index, schema *table.Schema, contents lake.Contents) error {
	if len(contents.Files) > 0 {
		slog.Info("indexing keys", "table", schema.Name, "files", len(contents.Files))
	}
	return w.indexColumns(ctx, x, identityOf(schema), contents)
}

func (w Workspace) indexColumns(ctx context.Context, x *index.Index, columns []table.Column, contents lake.Contents) error {
	var entries []index.Entry
	for _, file := range contents.Files {
		number, live := x.File(file.Location), contents.Live(file)
		rows := live.Iterator()
		for batch, err := range lake.ReadRows(ctx, w.Files, file.Location, columns, live) {
			if err != nil {
				return err
			}
			entries = index.AppendEntries(entries, batch, table.Indexes(len(columns)), 0)
			for i := len(entries) - batch.Len(); i < len(entries); i++ {
				entries[i].Place = index.PlaceOf(number, rows.Next())
			}
			if entries, err = load(x, entries, runEntries); err != nil {
				return err
			}
		}
	}
	_, err := load(x, entries, 1)
	return err
}
