package pipeline

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/failpoint"
	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/state"
)

// round commits all tables at the current boundary. Each step starts only once the one before is durable,
// so a crash between any two loses nothing, and the stamps in the lake keep anything from being applied twice.
func (s *session) round(ctx context.Context) error {
	started := time.Now()
	if err := s.reconcile(ctx); err != nil {
		return err
	}
	ready := slices.DeleteFunc(s.sorted(), func(r *replica) bool { return r.busy || !s.publishable(r) })
	reach := func(step string) {
		if len(ready) > 0 {
			failpoint.Reach(step)
		}
	}
	reach("surveyed")
	changed, edits, err := s.prepare(ctx, ready)
	if err != nil {
		return err
	}
	reach("written")
	if err := s.publish(ctx, changed, edits); err != nil {
		return err
	}
	for _, r := range ready {
		r.safe = s.at
	}
	reach("indexed")
	if err := s.checkpoint(ctx); err != nil {
		return err
	}
	reach("checkpointed")
	s.log.Ack(s.state.Current.Position)
	reach("acknowledged")

	s.retain(ctx)
	// A round that outlasts the interval still leaves the stream as much time as it took.
	took := time.Since(started)
	s.lastRound, s.rest = started, max(tick, 2*took)
	if late := 2*took - s.CommitInterval; late > 0 {
		s.lastRound = started.Add(late)
	}
	return s.startCopies(ctx)
}

// prepare makes the tables' files durable, and returns those that changed with their edits.
func (s *session) prepare(ctx context.Context, ready []*replica) (changed []*replica, edits []lake.Edit, err error) {
	prepared, errs := make([]*lake.Edit, len(ready)), make([]error, len(ready))
	var group errgroup.Group
	group.SetLimit(4)
	for i, r := range ready {
		group.Go(func() error {
			prepared[i], errs[i] = r.rows.Prepare(ctx)
			return nil
		})
	}
	_ = group.Wait()
	for i, r := range ready {
		if err := s.tolerate(ctx, r, errs[i]); err != nil {
			return nil, nil, err
		}
		if edit := prepared[i]; edit != nil {
			edit.Stamp = lake.Stamp{Pipeline: s.state.Current.Pipeline, Epoch: s.state.Current.Epoch, At: s.at}
			changed, edits = append(changed, r), append(edits, *edit)
		}
	}
	return changed, edits, nil
}

func (s *session) publish(ctx context.Context, changed []*replica, edits []lake.Edit) error {
	if len(edits) == 0 {
		return nil
	}
	if err := s.state.Verify(ctx); err != nil {
		return err
	}
	versions, err := s.Sink.Publish(ctx, edits...)
	if err != nil {
		return err
	}
	failpoint.Reach("published")
	var changes int64
	for i, r := range changed {
		if err := r.rows.Published(ctx, versions[i]); err != nil {
			return err
		}
		if r.Phase != state.Streaming {
			slog.Info("streaming", "table", r.Name, "position", s.at)
		}
		warnClamped(r.Name, r.clamped)
		changes += r.changes
		r.Phase, r.Published, r.Clamped = state.Streaming, s.at, r.Clamped+r.clamped
		r.failures, r.changes, r.clamped = 0, 0, 0
	}
	slog.Info("committed", "position", s.at, "tables", len(changed), "changes", changes)
	return nil
}

// checkpoint saves the furthest position that no streaming table is behind.
func (s *session) checkpoint(ctx context.Context) error {
	checkpoint := s.state.Current.Detached()
	checkpoint.Source, checkpoint.Position = s.log.Anchor(), s.at
	for _, r := range s.sorted() {
		checkpoint.Tables = append(checkpoint.Tables, r.Table)
		if r.Phase == state.Streaming && !s.log.Covers(r.safe, checkpoint.Position) {
			checkpoint.Position = r.safe
		}
	}
	if err := s.state.Save(ctx, checkpoint); err != nil {
		return err
	}
	requests := s.requests
	s.requests = nil
	return s.state.Done(ctx, requests)
}

// retain stops the source from logging tables that are parked or no longer selected.
func (s *session) retain(ctx context.Context) {
	if s.retained {
		return
	}
	var tables []*cdc.Table
	for _, r := range s.replicas {
		if r.Phase != state.Parked {
			tables = append(tables, r.surveyed)
		}
	}
	err := s.log.Retain(ctx, tables)
	if s.retained = err == nil; err != nil {
		slog.Warn("could not unpublish a table; the next commit tries again", "cause", err)
	}
}
