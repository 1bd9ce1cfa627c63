package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// ErrUnreplayable means that a table must be copied at one position, since its changes cannot be replayed on ranges of different moments.
var ErrUnreplayable = fmt.Errorf("%w: a cascade changed rows while they were being copied", ErrDiverged)

var errHugeCascade = errors.New("a cascade through the table's own rows is too large to follow")

// ownKey is a foreign key of a table to itself.
type ownKey struct {
	table.Cascade
	referenced []int
}

// Declare gives the table its source's schema, which has the cascades.
func (t *Table) Declare(source *table.Schema) {
	t.ownKeys = nil
	for _, key := range source.Cascades {
		if key.Parent == source.Name {
			t.ownKeys = append(t.ownKeys, ownKey{key, source.Indexes(key.Referenced)})
		}
	}
}

// checkReplayable lets through the cascades that leave a later state of a row as it is, and depend on no other row.
func (t *Table) checkReplayable(changes *cdc.Changes) error {
	recursive := slices.ContainsFunc(t.ownKeys, func(key ownKey) bool { return key.OnDelete != table.Restrict })
	for _, cause := range changes.Causes {
		if c, ok := cascadeAt(changes, cause); ok && (recursive || slices.ContainsFunc(c.after, isValue)) {
			return ErrUnreplayable
		}
	}
	return nil
}

// cascade is the change of all rows that have some cells. after is nil if they are deleted.
type cascade struct {
	serial        int64
	columns       []int
	before, after [][]byte
}

func isValue(cell []byte) bool { return len(cell) > 0 }

func cascadeAt(changes *cdc.Changes, cause cdc.Cause) (c cascade, ok bool) {
	if changes.Ops[cause.Row] != cdc.Cascade {
		return c, false
	}
	for column := range changes.Rows.Columns {
		if isValue(changes.Rows.Columns[column].Cell(cause.Row)) {
			c.columns = append(c.columns, column)
		}
	}
	c.serial, c.before = cause.Serial, changes.Rows.Cells(cause.Row, c.columns)
	if next := cause.Row + 1; next < len(changes.Ops) && changes.Ops[next] == cdc.CascadeTo {
		c.after = changes.Rows.Cells(next, c.columns)
	}
	return c, true
}

// expand buffers changes, with each cascade turned into changes of the rows that it reaches.
// All those rows are read at once, and the changes are then played on them in memory.
func (t *Table) expand(ctx context.Context, changes *cdc.Changes) error {
	if len(changes.Causes) == 0 {
		return t.buffer(ctx, changes)
	}
	// The parent's part in these cannot be had again once it has committed.
	t.restamp = t.restamp || slices.Contains(changes.Ops, cdc.Indirect)
	for {
		r, err := t.findReach(ctx, changes)
		if err != nil {
			return err
		}
		if middle := splitPoint(changes); r.partial && middle > 0 {
			if err := t.expand(ctx, changes.Slice(0, middle)); err != nil {
				return err
			}
			return t.expand(ctx, changes.Slice(middle, len(changes.Ops)))
		} else if r.partial && len(t.ownKeys) > 0 {
			return fmt.Errorf("%w: %w", ErrDiverged, errHugeCascade)
		}
		plain, err := t.play(changes, r)
		if err == nil {
			err = t.buffer(ctx, plain)
		}
		// One cascade can be repeated, since the rows that it has changed no longer match.
		if err != nil || !r.partial {
			return err
		}
	}
}

// splitPoint returns a row near the middle that starts a change, or 0.
func splitPoint(changes *cdc.Changes) int {
	for row := max(1, len(changes.Ops)/2); row < len(changes.Ops); row++ {
		if changes.Ops[row] != cdc.CascadeTo && changes.Ops[row-1] != cdc.Before {
			return row
		}
	}
	return 0
}
