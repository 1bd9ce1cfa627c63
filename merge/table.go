// Package merge folds changes by key: each marks the old row dead and appends the new one,
// so a commit's cost follows the changes and not the table.
package merge

import (
	"context"
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/lake"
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
	work     Workspace
	head     lake.Version
	contents lake.Contents
	index    *index.Index // nil if rows are only added
	history  *History
	// numbered, in a history's table, counts the rows that were ever added. Others may have deleted some.
	numbered int64

	changes *cdc.Changes
	// replaying reports that some buffered changes may already be part of the rows.
	replaying bool
	writer    *rowWriter
	// pending holds the finished files since the last version. The index holds the deaths.
	pending lake.Edit
	offer   *offer
	// handedOver reports that the pending files may be part of the lake.
	handedOver bool

	compaction *compaction
	// compacted is the last version that was looked at for a compaction, with that effort.
	compacted lake.VersionID
	effort    Effort
}

func (w Workspace) newTable(head lake.Version, contents lake.Contents, x *index.Index) *Table {
	return &Table{work: w, head: head, contents: contents, index: x, changes: cdc.NewChanges(len(head.Schema.Columns)), writer: w.newRowWriter(head)}
}

// Head returns the version that the table's next edit builds on.
func (t *Table) Head() lake.Version { return t.head }

// Parts returns the table and then any history's, in the order that they must be prepared.
func (t *Table) Parts() []*Table {
	if t.history == nil {
		return []*Table{t}
	}
	return []*Table{t, t.history.table}
}

// Apply takes the changes from the given row on.
func (t *Table) Apply(ctx context.Context, changes *cdc.Changes, from int) error {
	for {
		at := slices.Index(changes.Ops[from:], cdc.Truncate)
		if at < 0 {
			break
		}
		if t.history != nil { // what the truncation removes still happened
			t.changes.AppendRange(changes, from, from+at)
			if err := t.fold(ctx); err != nil {
				return err
			}
			if err := t.history.recordTruncate(ctx, changes, from+at); err != nil {
				return err
			}
		}
		t.discard(ctx)
		t.changes.Rollback(0)
		t.index, t.pending, from = t.index.Fresh(), lake.Edit{Planned: t.pending.Planned, Replace: true}, from+at+1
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
func (t *Table) Buffered() (size int) {
	for _, part := range t.Parts() {
		if size += part.changes.Rows.Capacity() + part.writer.files.Buffered(); part.writer.clusters != nil {
			size += part.writer.clusters.Held()
		}
	}
	return size
}

// Spill moves what waits for the next commit from memory to disk.
func (t *Table) Spill(ctx context.Context) error {
	if err := t.fold(ctx); err != nil {
		return err
	}
	t.changes = cdc.NewChanges(len(t.head.Schema.Columns))
	for _, part := range t.Parts() {
		if err := part.writer.drain(ctx); err != nil {
			return err
		}
		if err := part.writer.files.Cut(); err != nil {
			return err
		}
	}
	return nil
}

// Close discards what has not been published.
func (t *Table) Close(ctx context.Context) {
	for _, part := range t.Parts() {
		part.discard(ctx)
	}
}

func (t *Table) discard(ctx context.Context) {
	t.stopCompaction(ctx)
	t.withdraw()
	t.writer.abort(ctx)
	if !t.handedOver {
		t.work.Remove(ctx, t.pending.Add)
	}
	t.index.Close()
}
