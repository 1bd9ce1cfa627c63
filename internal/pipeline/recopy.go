package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/state"
)

// concurrentViews lets a table be copied while a long copy of others runs. They share the mappers.
const concurrentViews = 2

func (s *session) waitingForCopy() []*replica {
	if s.copies.Load() >= concurrentViews && s.relay == nil || s.stopping() {
		return nil
	}
	now := time.Now()
	return slices.DeleteFunc(s.sorted(), func(r *replica) bool {
		return r.Phase != state.Copying || r.followed != nil || now.Before(r.retryAt) || s.relay == nil && s.waitsForParent(r)
	})
}

// startCopies starts one view for all tables that wait. The order makes the handover exact:
// a table is logged, then described, then followed, and only then is the view's moment chosen.
func (s *session) startCopies(ctx context.Context) error {
	if waiting := s.waitingForCopy(); len(waiting) == 0 {
		return nil
	} else if s.relay != nil {
		return s.askForCopies(ctx, waiting)
	}
	if err := s.reconcile(ctx); err != nil {
		return err
	}
	var jobs []*copyJob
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
		err := errors.New("it was replaced while its copy was starting")
		if r.surveyed.Admitted {
			err = s.end.beginCopy(ctx, r, r.surveyed)
		}
		if err != nil {
			s.fail(ctx, r, err)
			continue
		}
		warn(r.surveyed.Warnings)
		jobs = append(jobs, r.copy)
	}
	s.launch(ctx, jobs)
	return nil
}

func (s *session) admit(ctx context.Context, r *replica) error {
	if err := s.vet(ctx, r.surveyed.Schema, s.pipelineID); err != nil {
		return err
	}
	return s.log.Admit(ctx, r.surveyed)
}

func (s *session) planCopy(ctx context.Context, r *replica, t *cdc.Table) (lake.Version, error) {
	schema, err := s.keepFields(ctx, t.Schema, r.Fields)
	if err != nil {
		return lake.Version{}, err
	}
	return s.plan(ctx, schema, s.pipelineID)
}

func (s *session) launch(ctx context.Context, jobs []*copyJob) {
	if s.follow(); len(jobs) > 0 {
		s.copies.Add(1)
		s.background.Go(func() {
			defer s.copies.Add(-1)
			s.copyTables(ctx, jobs)
		})
	}
}

func warn(warnings problem.List) {
	for _, warning := range warnings {
		slog.Warn(warning.Cause, "table", warning.Table, "fix", warning.Remedy)
	}
}
