package pipeline

import (
	"context"
	"errors"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/failpoint"
	"github.com/tailrace-cdc/tailrace/internal/partition"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/merge"
)

const (
	// bufferBudget is the memory that all tables' uncommitted changes may take.
	bufferBudget = 96 << 20
	// measureEvery is how many bytes of changes are applied between two looks at that.
	measureEvery = 2 << 20
)

func (s *session) apply(ctx context.Context, event cdc.Event) error {
	if s.inside = event.Table != nil; !s.inside {
		s.at = event.At
		return nil
	}
	failpoint.Reach("applied")
	switch r := s.replicas[event.Table.Name]; {
	case r == nil || r.followed != event.Table: // decoded before the table was dropped or restarted
	case r.job != nil && event.Fault != nil:
		r.job.fault = event
	case r.job != nil:
		return r.job.spool.append(event.Changes)
	case event.Fault != nil:
		if !s.log.Covers(r.low, event.At) {
			s.fail(ctx, r, event.Fault)
		}
	default:
		if err := s.tolerate(ctx, r, s.fold(ctx, &r.replay, event.Changes)); err != nil {
			return err
		}
		return s.limitMemory(ctx, event.Changes.Rows.Size())
	}
	return nil
}

// replay is a table's rows as the log is applied to them.
type replay struct {
	rows *merge.Table
	// The rows hold the transactions before low, may hold those up to high, and from there on are one moment of the source.
	low, high table.Position
	// What has happened since the last commit.
	changes, clamped int64
}

func (s *session) fold(ctx context.Context, into *replay, changes *cdc.Changes) error {
	from := changes.FirstRow(func(at table.Position) bool { return s.log.Covers(into.low, at) })
	if from == len(changes.Ops) {
		return nil
	}
	if into.low != into.high && s.log.Covers(into.high, changes.Transactions[0].At) {
		into.rows.ExpectReplay()
	} else {
		into.clamped += changes.Clamped
	}
	into.changes += int64(len(changes.Ops) - from)
	return into.rows.Apply(ctx, changes, from)
}

// tolerate keeps to one table the errors that a new copy of it cures.
func (s *session) tolerate(ctx context.Context, r *replica, err error) error {
	if lacksFile(err) {
		err = s.explainMissing(ctx, r.rows.Head(), err)
	}
	if errors.Is(err, merge.ErrDiverged) || errors.Is(err, errLakeChanged) || errors.Is(err, partition.ErrTooMany) {
		s.fail(ctx, r, err)
		return nil
	}
	return err
}

// limitMemory spills the largest tables until the rest fit the budget.
func (s *session) limitMemory(ctx context.Context, added int) error {
	if s.unmeasured += added; s.unmeasured < measureEvery {
		return nil
	}
	for s.unmeasured = 0; ; {
		var largest *replica
		total, most := 0, 0
		for _, r := range s.replicas {
			if r.rows != nil {
				size := r.rows.Buffered()
				if total += size; size > most {
					largest, most = r, size
				}
			}
		}
		if total <= bufferBudget {
			return nil
		}
		if err := s.tolerate(ctx, largest, largest.rows.Spill(ctx)); err != nil {
			return err
		}
	}
}
