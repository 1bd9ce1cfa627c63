package pipeline

import (
	"context"
	"log/slog"
	"math"
	"time"

	"github.com/tailrace-cdc/tailrace/merge"
)

const (
	concurrentCompactions = 2
	// A table is quiet after this many commit intervals with no change. Its files then stay clean, so less is needed to rewrite them.
	quietIntervals                    = 6
	busyDeadPercent, quietDeadPercent = 10, 1
	// largestCompaction keeps each short, since a table's small files wait for it.
	largestCompaction = 1 << 30
	// A run that is to end does all that was due when it began, and of what it causes itself only this much at a time.
	quickCompaction = 32 << 20
)

// compact starts the compactions that a table needs.
func (s *session) compact(ctx context.Context, r *replica, opened bool) {
	effort := merge.Effort{DeadPercent: busyDeadPercent, Bytes: largestCompaction}
	switch {
	case !s.Once && opened:
		r.changedAt = time.Now()
	case !s.Once && time.Since(r.changedAt) > quietIntervals*s.CommitInterval:
		effort.DeadPercent = quietDeadPercent
	case !s.Once:
	case opened:
		effort.Bytes = math.MaxInt64
	case r.changedAt.IsZero() && s.log.Covers(r.safe, s.goal):
		effort = merge.Effort{DeadPercent: quietDeadPercent, Bytes: math.MaxInt64}
	default:
		effort.Bytes = quickCompaction
	}
	for _, part := range r.rows.Parts() {
		part.Compact(ctx, effort, s.compacting)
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
