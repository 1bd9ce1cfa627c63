package pipeline

import (
	"context"
	"log/slog"
	"math"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/sinks"
	"github.com/tailrace-cdc/tailrace/state"
)

const (
	concurrentCompactions = 2
	concurrentSweeps      = 4
	// largestCompaction keeps each short, since a table's small files wait for it.
	largestCompaction = 1 << 30
	// A run that is to end does all that was due when it began, and of what it causes itself only this much at a time.
	quickCompaction = 32 << 20
)

// compact starts the compactions that a table needs.
func (s *session) compact(ctx context.Context, r *replica, opened bool) {
	limit := int64(largestCompaction)
	if s.Once && opened {
		limit = math.MaxInt64
	} else if s.Once {
		limit = quickCompaction
	}
	for _, part := range r.rows.Parts() {
		part.Compact(ctx, limit, s.compacting)
	}
}

// tidy publishes the compactions that have ended, and starts the next. The ready tables must have just been committed.
func (s *session) tidy(ctx context.Context) error {
	var offers []*offer
	for _, r := range s.ready() {
		if err := s.tolerate(ctx, r, s.catchUpWithLake(ctx, r)); err != nil {
			return err
		}
	}
	for _, r := range s.ready() {
		for _, part := range r.rows.Parts() {
			if edit, err := part.PrepareCompaction(ctx); err != nil {
				slog.Warn("a compaction failed, and is tried again after the next change", "table", r.Name, "cause", err)
			} else if edit != nil {
				edit.First = part != r.rows
				offers = append(offers, &offer{source: r.Name, rows: part, edit: edit})
			}
		}
	}
	if err := s.land(ctx, offers); err != nil {
		return err
	}
	for _, o := range offers {
		if o.landed {
			slog.Info("compacted", "table", o.edit.Schema.Name, "files", len(o.edit.Remove), "into", len(o.edit.Add))
		}
	}
	for _, r := range s.ready() {
		s.compact(ctx, r, false)
	}
	return nil
}

// catchUpWithLake follows what a sweep saw of other engines, which an idle table would not otherwise notice.
func (s *session) catchUpWithLake(ctx context.Context, r *replica) (err error) {
	if r.moved.Swap(false) {
		for _, part := range r.rows.Parts() {
			if err == nil {
				_, err = s.followLake(ctx, part)
			}
		}
	}
	return err
}

// finishUpkeep waits for the compactions, and sweeps, unless told to stop.
func (s *session) finishUpkeep(ctx, stop context.Context) error {
	for ended, running := s.compactions(); (ended || running) && stop.Err() == nil; ended, running = s.compactions() {
		if running {
			time.Sleep(tick / 10)
		} else if err := s.tidy(ctx); err != nil {
			return err
		}
	}
	s.runSweeps(stop, s.dueSweeps())
	return s.checkpoint(ctx)
}

func (s *session) compactions() (anyEnded, anyRunning bool) {
	for _, r := range s.ready() {
		for _, part := range r.rows.Parts() {
			since, running := part.Compacting()
			anyEnded, anyRunning = anyEnded || !since.IsZero() && !running, anyRunning || running
		}
	}
	return anyEnded, anyRunning
}

// rollForward completes a commit that a crash interrupted, before anything reads its files. It removes none.
func (p *Pipeline) rollForward(ctx context.Context, head lake.Version) (err error) {
	if head.Interrupted {
		_, err = p.Sink.Sweep(ctx, head.Schema.Name, sinks.Retention{Keep: p.KeepSnapshots})
	}
	return err
}

// sweep is the clearing out of one lake table. found is told of its head.
type sweep struct {
	name      table.Name
	retention sinks.Retention
	found     func(lake.VersionID)
}

func (p *Pipeline) newSweep(source table.Name, history bool, writing time.Time) sweep {
	name := p.lakeName(source)
	if history {
		name = historyOf(name)
	}
	return sweep{name, sinks.Retention{Keep: p.KeepSnapshots, Writing: writing, Properties: p.Mapping.Properties(chosenAs(source, history))}, func(lake.VersionID) {}}
}

// startSweeps runs those that are due in the background, unless some still are. A run that is to end sweeps then.
func (s *session) startSweeps(ctx context.Context) {
	if s.Once || !s.sweeping.TryLock() {
		return
	}
	due := s.dueSweeps()
	s.background.Go(func() {
		defer s.sweeping.Unlock()
		s.runSweeps(ctx, due)
	})
}

func (s *session) dueSweeps() (due []sweep) {
	now := time.Now()
	for _, r := range s.replicas {
		if r.Phase != state.Streaming || r.rows == nil || now.Before(r.sweepAt) {
			continue
		}
		r.sweepAt = now.Add(max(s.KeepSnapshots/4, time.Second))
		for _, part := range r.rows.Parts() {
			writing, _ := part.Compacting()
			if writing.IsZero() {
				writing = now
			}
			one, base := s.newSweep(r.Name, part != r.rows, writing), part.Head().ID
			one.found = func(head lake.VersionID) { r.moved.CompareAndSwap(false, head != base) }
			due = append(due, one)
		}
	}
	return due
}

// runSweeps only warns, since a sweep that fails costs nothing but space until the next.
func (p *Pipeline) runSweeps(ctx context.Context, sweeps []sweep) {
	var group errgroup.Group
	group.SetLimit(concurrentSweeps)
	for _, one := range sweeps {
		group.Go(func() error {
			if head, err := p.Sink.Sweep(ctx, one.name, one.retention); err == nil {
				one.found(head)
			} else if ctx.Err() == nil {
				slog.Warn("old snapshots and files could not be removed", "table", one.name, "cause", err)
			}
			return nil
		})
	}
	_ = group.Wait()
}
