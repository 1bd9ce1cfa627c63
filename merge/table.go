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
	foldRows  = 512 << 10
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
	// Journal, if set, is told of each change as it is folded, with the whole row that it writes.
	Journal func(op cdc.Op, rows *table.Batch, row int)
	// OnCascade, if set, is told of each row that a cascade changes. after is nil for one that it deletes.
	OnCascade func(serial int64, before, after [][]byte)
	ownKeys   []ownKey
	// numbered, in a history's table, counts the rows that were ever added. Others may have deleted some.
	numbered int64

	changes *cdc.Changes
	// replaying reports that the buffered changes may already be part of the rows.
	replaying bool
	writer    *rowWriter
	// pending holds the finished files since the last version. The index holds the deaths.
	pending lake.Edit
	offer   *offer
	// handedOver reports that the pending files may be part of the lake.
	handedOver bool
	// restamp asks for a version even if no row has changed.
	restamp bool
	spared  *spared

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

// Apply takes changes.
func (t *Table) Apply(ctx context.Context, changes *cdc.Changes) error {
	return t.take(ctx, changes, false)
}

// Replay takes changes that may already be part of the rows, wholly or in part.
// Each just sets or removes the row with its key, which the table must have.
func (t *Table) Replay(ctx context.Context, changes *cdc.Changes) error {
	if err := t.checkReplayable(changes); err != nil {
		return err
	}
	return t.take(ctx, changes, true)
}

func (t *Table) take(ctx context.Context, changes *cdc.Changes, replaying bool) error {
	if len(changes.Ops) == 0 {
		return nil
	}
	if replaying != t.replaying {
		if err := t.fold(ctx); err != nil {
			return err
		}
		t.replaying = replaying
	}
	for from := 0; ; {
		at := slices.Index(changes.Ops[from:], cdc.Truncate)
		if at < 0 {
			return t.expand(ctx, changes.Slice(from, len(changes.Ops)))
		}
		if err := t.expand(ctx, changes.Slice(from, from+at)); err != nil {
			return err
		}
		if err := t.truncate(ctx, changes, from+at); err != nil {
			return err
		}
		from += at + 1
	}
}

func (t *Table) truncate(ctx context.Context, changes *cdc.Changes, change int) error {
	if t.history != nil { // what the truncation removes still happened
		if err := t.fold(ctx); err != nil {
			return err
		}
		if err := t.history.recordTruncate(ctx, changes, change); err != nil {
			return err
		}
	}
	if t.Journal != nil {
		t.Journal(cdc.Truncate, changes.Rows, change)
	}
	t.discard(ctx)
	t.changes.Rollback(0)
	t.index, t.pending = t.index.Fresh(), lake.Edit{Planned: t.pending.Planned, Replace: true}
	return nil
}

// buffer takes changes that each name their row.
func (t *Table) buffer(ctx context.Context, changes *cdc.Changes) error {
	t.changes.AppendRange(changes, 0, len(changes.Ops))
	if len(t.changes.Ops) >= foldRows || t.changes.Rows.Size() >= foldBytes {
		return t.fold(ctx)
	}
	return nil
}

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

// finishFiles puts all changes so far into pending files.
func (t *Table) finishFiles(ctx context.Context) error {
	if err := t.Spill(ctx); err != nil {
		return err
	}
	files, err := t.writer.finish(ctx)
	t.pending.Add = append(t.pending.Add, files...)
	return err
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
		t.work.Remove(ctx, t.spared.others(t.pending.Add))
	}
	t.index.Close()
}
