package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/merge"
	"github.com/tailrace-cdc/tailrace/state"
)

var errAltered = errors.New("it was altered in a way that the log does not spell out")

// replica is one table on its way through copying, catching up and streaming.
//
// A followed table has a job, whose changes are spooled, or rows, into which they are folded.
type replica struct {
	state.Table
	// surveyed is the table as last seen, and followed as the log decodes it.
	surveyed, followed *cdc.Table
	job                *job
	replay

	// safe is how far a streaming table's published version is known to be complete.
	safe table.Position
	busy bool

	// changedAt is when this session last committed changes to the table.
	changedAt time.Time
	// sweepAt is when the next sweep is due. One that finds another engine's version sets moved.
	sweepAt time.Time
	moved   atomic.Bool

	failures int
	retryAt  time.Time
	// parkedAs describes the table when it was parked. It gets another try when that changes.
	parkedAs string
}

func (s *session) publishable(r *replica) bool { return r.rows != nil && s.log.Covers(s.at, r.high) }

// release discards all work on the table that has not been published.
func (r *replica) release(ctx context.Context) {
	if r.job != nil {
		r.job.cancel()
	}
	closeRows(ctx, r.rows)
	r.followed, r.job, r.replay, r.busy = nil, nil, replay{}, false
}

func closeRows(ctx context.Context, rows *merge.Table) {
	if rows != nil {
		rows.Close(ctx)
	}
}

// fail parks a table whose trouble a person must mend, and otherwise copies it again.
func (s *session) fail(ctx context.Context, r *replica, cause error) {
	switch p, _ := ofTable(cause); {
	case p != nil:
		s.park(ctx, r, p)
	case s.Once && r.failures >= attempts:
		s.park(ctx, r, problem.New("its copy failed %d times: %v", r.failures, cause).Fix("mend the cause, and run again"))
	default:
		s.recopy(ctx, r, cause)
	}
}

func (s *session) recopy(ctx context.Context, r *replica, cause error) {
	r.release(ctx)
	var wait time.Duration
	if r.failures > 0 {
		wait = backoff(r.failures, 10*time.Minute)
	}
	r.Table, r.failures, r.retryAt = state.Table{Name: r.Name, Phase: state.Copying}, r.failures+1, time.Now().Add(wait)
	slog.Warn("the table will be copied again", "table", r.Name, "cause", cause, "wait", wait)
}

func (s *session) park(ctx context.Context, r *replica, cause *problem.Problem) {
	r.release(ctx)
	r.Table, r.parkedAs = state.Table{Name: r.Name, Phase: state.Parked, Problem: cause.In(r.Name)}, describe(r.surveyed)
	s.retained = false
	slog.Error("parked", "table", r.Name, "cause", cause.Cause, "fix", cause.Remedy)
}

func describe(t *cdc.Table) string { return fmt.Sprint(t.Problem, t.Schema) }

func (s *session) survey(ctx context.Context) (map[table.Name]*cdc.Table, error) {
	tables, err := s.source.Survey(ctx)
	s.checkNames(tables, func(name table.Name) bool {
		return s.replicas[name] != nil && s.replicas[name].followed != nil || s.state.Current.Streaming(name)
	})
	byName := map[table.Name]*cdc.Table{}
	for _, t := range tables {
		byName[t.Name] = t
	}
	return byName, err
}

// reconcile brings the replicas in line with the source's catalog.
func (s *session) reconcile(ctx context.Context) error {
	tables, err := s.survey(ctx)
	if err != nil {
		return err
	}
	for name := range tables {
		if s.replicas[name] == nil {
			s.replicas[name] = &replica{Table: state.Table{Name: name, Phase: state.Copying}}
		}
	}
	for _, r := range s.sorted() {
		if r.surveyed = tables[r.Name]; r.surveyed != nil {
			s.review(ctx, r)
			continue
		}
		slog.Warn("the table is gone or no longer selected; its lake table stays as it is", "table", r.Name)
		r.release(ctx)
		delete(s.replicas, r.Name)
		s.retained = false
		if err := s.workspace().Forget(s.lakeName(r.Name)); err != nil {
			return err
		}
	}
	s.follow()
	return nil
}

func (s *session) review(ctx context.Context, r *replica) {
	switch t := r.surveyed; {
	case r.Phase == state.Parked && r.parkedAs == describe(t):
	case t.Problem != nil:
		s.park(ctx, r, t.Problem)
	case r.Phase == state.Parked:
		r.Table, r.failures = state.Table{Name: r.Name, Phase: state.Copying}, 0
	case r.followed == nil && r.Phase == state.Copying:
	case r.followed == nil || !t.Fingerprint.Continues(r.Fingerprint):
		s.fail(ctx, r, errAltered)
	default:
		if t.Busy && !r.busy {
			slog.Info("the table's commits wait for DDL on the source to end", "table", r.Name)
		}
		r.Fingerprint, r.busy = t.Fingerprint, t.Busy
	}
}

// follow tells the log which tables to decode.
func (s *session) follow() {
	var tables []*cdc.Table
	for _, r := range s.replicas {
		if r.followed != nil {
			tables = append(tables, r.followed)
		}
	}
	s.log.Follow(tables)
}
