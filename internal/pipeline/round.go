package pipeline

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/failpoint"
	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/state"
)

// round commits all tables at the current boundary. Each step starts only once the one before is durable,
// so a crash between any two loses nothing, and the stamps in the lake keep anything from being applied twice.
func (s *session) round(ctx context.Context) error {
	started := time.Now()
	if err := s.cascade(ctx); err != nil {
		return err
	}
	if err := s.reconcile(ctx); err != nil {
		return err
	}
	ready := s.ready()
	reach := func(step string) {
		if len(ready) > 0 {
			failpoint.Reach(step)
		}
	}
	reach("surveyed")
	offers, err := s.prepare(ctx, ready)
	if err != nil {
		return err
	}
	reach("written")
	if err := s.commit(ctx, offers, started); err != nil {
		return err
	}
	for _, r := range ready {
		if r.rows != nil {
			r.safe, r.Fingerprint = s.at, r.origin.Fingerprint
		}
	}
	reach("indexed")
	if err := cmp.Or(s.tidy(ctx), s.saveCopies(ctx)); err != nil {
		return err
	}
	if err := s.checkpoint(ctx); err != nil {
		return err
	}
	reach("checkpointed")
	s.log.Ack(s.state.Current.Position)
	reach("acknowledged")

	s.retain(ctx)
	if err := cmp.Or(s.serveWatches(ctx), s.pace(ctx, started)); err != nil {
		return err
	}
	s.startRefresh(ctx)
	return s.startCopies(ctx)
}

// ready returns the tables that can be committed at the current boundary.
func (s *session) ready() []*replica {
	return slices.DeleteFunc(s.sorted(), func(r *replica) bool { return r.busy || !s.publishable(r) })
}

// pace stretches the interval after a long round. The stream gets at least as much time as that took,
// and then until it has caught up, but no more than longestStretch times as much.
func (s *session) pace(ctx context.Context, started time.Time) (err error) {
	const longestStretch = 8
	took := time.Since(started)
	s.lastRound, s.rest, s.backlog = started, max(tick, 2*took), ""
	if late := 2*took - s.CommitInterval; late > 0 {
		if s.lastRound, s.stretchUntil = started.Add(late), time.Now().Add(longestStretch*took); took > tick {
			s.backlog, err = s.log.Now(ctx)
		}
	}
	return err
}

// prepare makes the tables' files durable, and returns the edits of those that changed.
func (s *session) prepare(ctx context.Context, ready []*replica) (offers []*offer, err error) {
	prepared, errs := make([][]*offer, len(ready)), make([]error, len(ready))
	var group errgroup.Group
	group.SetLimit(4)
	for i, r := range ready {
		group.Go(func() error {
			prepared[i], errs[i] = prepareOffers(ctx, r.Name, r.rows, s.stamp(s.at, r.origin.Text()))
			return nil
		})
	}
	_ = group.Wait()
	for i, r := range ready {
		if err := s.tolerate(ctx, r, errs[i]); err != nil {
			return nil, err
		}
		offers = append(offers, prepared[i]...)
	}
	return offers, nil
}

func (s *session) stamp(at table.Position, origin string) lake.Stamp {
	return lake.Stamp{Pipeline: s.pipelineID, Epoch: s.state.Current.Epoch, At: at, Origin: origin}
}

// land publishes offers, and copies again the tables that someone else has changed.
func (s *session) land(ctx context.Context, offers []*offer) error {
	if len(offers) == 0 {
		return nil
	}
	if err := s.state.Verify(ctx); err != nil {
		return err
	}
	return s.publish(ctx, offers, func(source table.Name, err error) error { return s.tolerate(ctx, s.replicas[source], err) })
}

func (s *session) commit(ctx context.Context, offers []*offer, started time.Time) error {
	if err := s.land(ctx, offers); err != nil {
		return err
	}
	var tables, changes int64
	for _, o := range offers {
		r := s.replicas[o.source]
		if !o.landed || o.rows != r.rows {
			continue
		}
		if r.Phase != state.Streaming {
			slog.Info("streaming", "table", r.Name, "position", s.at)
			r.copiedAt, r.copyTook, r.inOneView = time.Now(), time.Since(r.copy.started), false
		}
		warnClamped(r.Name, r.clamped)
		tables, changes = tables+1, changes+r.changes
		r.Phase, r.Published, r.Clamped = state.Streaming, s.at, r.Clamped+r.clamped
		r.Place, r.Fields, r.Copy, r.copy = s.placeOf(r.Name), nil, state.Copy{}, nil
		r.lakeColumns, r.changes, r.clamped, r.changedAt = r.rows.Head().Schema.Columns, 0, 0, time.Now()
	}
	if tables > 0 {
		slog.Info("committed", "position", s.at, "tables", tables, "changes", changes, "took", time.Since(started).Round(10*time.Microsecond))
	}
	return nil
}

// checkpoint saves the furthest position that no streaming table, and no saved copy, is behind.
func (s *session) checkpoint(ctx context.Context) error {
	checkpoint := s.state.Current.Detached()
	checkpoint.Source, checkpoint.Position, checkpoint.Moment = s.log.Anchor(), s.at, s.moment()
	checkpoint.Running, checkpoint.Choices = !s.Once, s.choices()
	for _, r := range s.sorted() {
		checkpoint.Tables = append(checkpoint.Tables, r.Table)
		if (r.Phase == state.Streaming || r.Copy.Saved > 0) && !s.log.Covers(r.safe, checkpoint.Position) {
			checkpoint.Position = r.safe
		}
	}
	endsCopy := slices.ContainsFunc(s.state.Current.Tables, func(t state.Table) bool {
		return t.Copy.Saved > 0 && checkpoint.Table(t.Name).Copy.ID != t.Copy.ID
	})
	err := s.state.Save(ctx, checkpoint)
	if err == nil && endsCopy {
		err = s.state.PruneCopies(ctx)
	}
	if err != nil {
		return err
	}
	requests := s.requests
	s.requests = nil
	return s.state.Done(ctx, requests...)
}

// moment returns the streaming tables' versions if all are at this boundary, and otherwise the last that were.
func (s *session) moment() state.Moment {
	moment := state.Moment{Position: s.at}
	for _, r := range s.sorted() {
		if r.Phase != state.Streaming {
			continue
		}
		if r.rows == nil || r.safe != s.at || !s.publishable(r) {
			return s.state.Current.Moment
		}
		for _, part := range r.rows.Parts() {
			moment.Tables = append(moment.Tables, state.Version{Name: part.Head().Schema.Name, Snapshot: part.Head().ID.Number()})
		}
	}
	return moment
}

// retain stops the source from logging tables that are parked, refreshed or no longer selected.
func (s *session) retain(ctx context.Context) {
	if s.retained {
		return
	}
	var tables []*cdc.Table
	for _, r := range s.replicas {
		if r.Phase != state.Parked && r.Phase != state.Refreshed {
			tables = append(tables, r.surveyed)
		}
	}
	err := s.log.Retain(ctx, tables)
	if s.retained = err == nil; err != nil {
		slog.Warn("could not unpublish a table; the next commit tries again", "cause", err)
	}
}
