package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/merge"
	"github.com/tailrace-cdc/tailrace/snapshot"
	"github.com/tailrace-cdc/tailrace/state"
)

// concurrentViews lets a table be copied while a long copy of others runs. They share the mappers.
const concurrentViews = 2

// copyJob is a job with the version that its copy will replace.
type copyJob struct {
	*job
	schema *table.Schema
	target lake.Version
}

func (s *session) waitingForCopy() []*replica {
	if s.copies.Load() >= concurrentViews || s.stopping() {
		return nil
	}
	now := time.Now()
	return slices.DeleteFunc(s.sorted(), func(r *replica) bool { return r.Phase != state.Copying || r.followed != nil || now.Before(r.retryAt) })
}

// startCopies starts one view for all tables that wait. The order makes the handover exact:
// a table is logged, then described, then followed, and only then is the view's moment chosen.
func (s *session) startCopies(ctx context.Context) error {
	if len(s.waitingForCopy()) == 0 {
		return nil
	}
	if err := s.reconcile(ctx); err != nil {
		return err
	}
	var jobs []copyJob
	admitted := map[*replica]bool{}
	for _, r := range s.waitingForCopy() {
		if r.surveyed.Busy {
			r.retryAt = time.Now().Add(time.Second)
		} else if err := s.admit(ctx, r); err != nil {
			s.fail(ctx, r, err)
		} else {
			admitted[r] = true
		}
	}
	if err := s.reconcile(ctx); err != nil {
		return err
	}
	for _, r := range s.waitingForCopy() {
		if !admitted[r] {
			continue
		}
		t := r.surveyed
		target, err := s.plan(ctx, t.Schema, s.pipelineID)
		if err == nil && !t.Admitted {
			err = errors.New("it was replaced while its copy was starting")
		}
		if err != nil {
			s.fail(ctx, r, err)
			continue
		}
		warn(t.Warnings)
		r.followed, r.Fingerprint = t, t.Fingerprint
		jobs = append(jobs, copyJob{s.newJob(ctx, r), t.Schema, target})
	}
	if len(jobs) > 0 {
		s.follow()
		s.copies.Add(1)
		s.background.Go(func() {
			defer s.copies.Add(-1)
			s.copyTables(ctx, jobs)
		})
	}
	return nil
}

func (s *session) admit(ctx context.Context, r *replica) error {
	if err := s.vet(ctx, r.surveyed.Schema, s.pipelineID); err != nil {
		return err
	}
	return s.log.Admit(ctx, r.surveyed)
}

func warn(warnings problem.List) {
	for _, warning := range warnings {
		slog.Warn(warning.Cause, "table", warning.Table, "fix", warning.Remedy)
	}
}

func (s *session) copyTables(ctx context.Context, jobs []copyJob) {
	var schemas []*table.Schema
	for _, job := range jobs {
		schemas = append(schemas, job.schema)
	}
	var view snapshot.View
	err := s.log.Settle(ctx)
	if err == nil {
		view, err = s.Snapshots.OpenForLog(ctx, schemas)
	}
	if err != nil {
		for _, job := range jobs {
			s.finish(result{job: job.job, err: problem.Transient(err)})
		}
		return
	}
	defer view.Close()
	var copies []snapshot.Job
	for _, job := range jobs {
		rows := s.workspace().NewCopy(job.target, true)
		copies = append(copies, s.copyInto(job.ctx, rows, job.name, func(progress snapshot.Progress, err error) {
			done := result{job: job.job, replay: replay{clamped: progress.Clamped}, err: err}
			if done.err == nil {
				done.low, done.high, done.err = view.Window(job.ctx, job.name)
			}
			if done.err == nil {
				done.rows, done.err = rows.Table(job.ctx)
			} else {
				rows.Discard(ctx)
			}
			if done.err == nil {
				done.err = s.record(job.ctx, done.rows, job.schema, done.high, true)
			}
			s.finish(done)
		}))
	}
	s.pool.Copy(view, copies)
}

// copyInto returns the job that copies a table and reports its progress.
func (p *Pipeline) copyInto(ctx context.Context, rows *merge.Copy, name table.Name, done func(snapshot.Progress, error)) snapshot.Job {
	var started time.Time
	return snapshot.Job{
		Name:      name,
		Context:   ctx,
		NewWriter: func() snapshot.Writer { return rows.NewWriter() },
		Progress: func(progress snapshot.Progress) {
			if started.IsZero() {
				started = time.Now()
			}
			p.Progress.Copying(name, progress)
		},
		Done: func(progress snapshot.Progress, err error) {
			p.Progress.CopyEnded(name)
			if err == nil {
				slog.Info("copied", "table", name, "rows", progress.Rows, "took", time.Since(started).Round(time.Millisecond))
			}
			done(progress, err)
		},
	}
}

func warnClamped(name table.Name, values int64) {
	if values > 0 {
		slog.Warn("some values became the nearest that the lake holds; --type TABLE.COLUMN=string keeps them as they are", "table", name, "values", values)
	}
}
