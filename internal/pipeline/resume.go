package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/merge"
	"github.com/tailrace-cdc/tailrace/state"
)

// open starts the log at the checkpoint, and picks up the tables that were streaming.
// All others are new to the session, so each start gives parked tables another try.
func (s *session) open(stop, ctx context.Context) error {
	checkpoint, requests, err := s.state.WithRequests(ctx)
	if err == nil {
		err = s.state.Save(ctx, checkpoint)
	}
	if err == nil {
		err = s.state.Done(ctx, requests)
	}
	if err != nil {
		return err
	}
	resume := resumePoint(checkpoint)
	streaming := slices.DeleteFunc(slices.Clone(checkpoint.Tables), func(t state.Table) bool { return t.Phase != state.Streaming })
	heads, err := storage.Map(streaming, func(t state.Table) (lake.Version, error) { return s.Sink.Head(ctx, s.lakeName(t.Name)) })
	if err != nil {
		return err
	}
	for _, head := range heads {
		if head.Stamp.Pipeline == checkpoint.Pipeline && head.Intact {
			resume.Published = append(resume.Published, head.Stamp.At)
		}
	}
	if resume.From == "" {
		slog.Info("taking a new log position; PostgreSQL first waits for open transactions")
	}
	if s.log, err = s.source.Open(stop, resume); errors.Is(err, cdc.ErrGap) {
		return errors.Join(err, s.state.Save(ctx, checkpoint.Recopying(func(table.Name) bool { return true })))
	} else if err != nil {
		return err
	}
	s.at = s.log.Start()
	slog.Info("following the log", "position", s.at)
	if s.Once {
		if s.goal, err = s.log.Now(ctx); err != nil {
			return err
		}
	}
	tables, err := s.survey(ctx)
	if err != nil {
		return err
	}
	opening := make(chan struct{}, max(2, s.Mappers)) // so that one large index does not delay all tables
	for i, saved := range streaming {
		r := &replica{Table: saved}
		s.replicas[r.Name] = r
		s.resume(ctx, r, tables[r.Name], heads[i], opening)
	}
	s.follow()
	return nil
}

func (s *session) resume(ctx context.Context, r *replica, t *cdc.Table, head lake.Version, opening chan struct{}) {
	switch {
	case t == nil || t.Problem != nil: // the first round drops or parks it
		return
	case !t.Fingerprint.Continues(r.Fingerprint):
		s.recopy(ctx, r, errAltered)
		return
	case head.ID == "":
		s.recopy(ctx, r, fmt.Errorf("the lake has no table %s", s.lakeName(r.Name)))
		return
	case !head.Intact || head.Stamp.Pipeline != s.pipelineID || head.Stamp.Source != r.String() || !s.log.Covers(head.Stamp.At, r.Published):
		s.recopy(ctx, r, errLakeChanged)
		return
	case !slices.Equal(head.Partitioning, s.Mapping.Partitioning(r.Name)) ||
		!slices.EqualFunc(head.Schema.Columns, t.Schema.Columns, func(a, b table.Column) bool { return a.Name == b.Name && a.Type == b.Type }):
		s.recopy(ctx, r, errors.New("other columns or partitions were chosen for it"))
		return
	}
	r.followed, r.Published, r.safe, r.Place = t, head.Stamp.At, s.at, s.placeOf(r.Name)
	head.Schema = &table.Schema{Name: head.Schema.Name, Columns: head.Schema.Columns, Key: t.Schema.Key}
	job := s.newJob(ctx, r)
	s.background.Go(func() {
		opening <- struct{}{}
		defer func() { <-opening }()
		rows, err := s.openRows(job.ctx, head)
		if err == nil {
			err = s.record(job.ctx, rows, t.Schema, head.Stamp.At, false)
		}
		s.finish(result{job: job, replay: replay{rows: rows, low: head.Stamp.At, high: head.Stamp.At}, err: err})
	})
}

func (s *session) openRows(ctx context.Context, head lake.Version) (rows *merge.Table, err error) {
	if err := s.rollForward(ctx, head); err != nil {
		return nil, err
	}
	contents, err := s.Sink.Contents(ctx, head)
	if err == nil {
		rows, err = s.workspace().Open(ctx, head, contents)
	}
	if lacksFile(err) {
		err = s.explainMissing(ctx, head, err)
	}
	return rows, err
}
