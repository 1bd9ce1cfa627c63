// Package merge folds changes by key: each marks the old row dead and appends the new one,
// so a commit's cost follows the changes and not the table.
package merge

import (
	"context"
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/merge/index"
)

// ErrDiverged means that a change does not fit the table's rows, so the table must be copied again.
var ErrDiverged = errors.New("a change does not fit the rows in the lake")

// ErrDamagedIndex means that the table must be opened again.
var ErrDamagedIndex = index.ErrDamaged

// Changes are folded once there are this many, which share the index blocks that they probe.
const (
	foldRows  = 256 << 10
	foldBytes = 32 << 20
)

// Table is a lake table with the changes since its last version. One goroutine may use it.
// After an error it can only be closed.
type Table struct {
	output  lake.Output
	schema  *table.Schema
	index   *index.Index
	changes *cdc.Changes
	writer  *lake.Writer
	edit    lake.Edit
	// replaying reports that some buffered changes may already be part of the rows.
	replaying bool
	// handedOver reports that the edit's files may be part of the lake.
	handedOver bool
}

func newTable(output lake.Output, version lake.Version, x *index.Index) *Table {
	return &Table{
		output:  output,
		schema:  version.Schema,
		index:   x,
		changes: cdc.NewChanges(len(version.Schema.Columns)),
		writer:  output.NewWriter(version.Dir, version.Schema.Columns),
		edit:    lake.Edit{Base: version.ID, Schema: version.Schema},
	}
}

// Apply takes the changes from the given row on.
func (t *Table) Apply(ctx context.Context, changes *cdc.Changes, from int) error {
	for row, op := range slices.Backward(changes.Ops[from:]) {
		if op == cdc.Truncate {
			t.Close(ctx)
			t.changes.Rollback(0)
			t.index, t.edit, from = t.index.Fresh(), lake.Edit{Base: t.edit.Base, Schema: t.schema, Replace: true}, from+row+1
			break
		}
	}
	t.changes.AppendRange(changes, from, len(changes.Ops))
	if len(t.changes.Ops) >= foldRows || t.changes.Rows.Size() >= foldBytes {
		return t.fold(ctx)
	}
	return nil
}

// ExpectReplay says that the next changes may already be part of the rows, wholly or in part.
// Each then just sets or removes the row with its key, which the table must have.
func (t *Table) ExpectReplay() { t.replaying = true }

// Buffered returns about how much memory Spill would free.
func (t *Table) Buffered() int { return t.changes.Rows.Capacity() + t.writer.Buffered() }

// Spill moves what waits for the next commit from memory to disk.
func (t *Table) Spill(ctx context.Context) error {
	if err := t.fold(ctx); err != nil {
		return err
	}
	t.changes = cdc.NewChanges(len(t.schema.Columns))
	return t.writer.Cut()
}

// Prepare makes the files of all changes durable and returns their edit, or nil if nothing changed.
// After an edit, the next call must be Published or Close.
func (t *Table) Prepare(ctx context.Context) (*lake.Edit, error) {
	if err := t.Spill(ctx); err != nil {
		return nil, err
	}
	files, err := t.writer.Finish()
	t.edit.Add, t.edit.Dead = append(t.edit.Add, files...), t.index.Dying()
	if err != nil || !t.edit.Replace && len(t.edit.Add) == 0 && len(t.edit.Dead) == 0 {
		return nil, err
	}
	t.handedOver = true
	return &t.edit, nil
}

// Published moves the table on to the version that its edit became.
func (t *Table) Published(ctx context.Context, version lake.VersionID) error {
	t.edit, t.handedOver = lake.Edit{Base: version, Schema: t.schema}, false
	return t.index.Commit(ctx)
}

// Close discards what has not been published.
func (t *Table) Close(ctx context.Context) {
	t.writer.Abort(ctx)
	if !t.handedOver {
		t.output.Remove(ctx, t.edit.Add)
	}
	t.index.Close()
}
