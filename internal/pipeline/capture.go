package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
	"github.com/tailrace-cdc/tailrace/state"
)

// topicEnd passes the changes on as they come. Its checkpoint commits them, so no table is ever behind that.
type topicEnd struct{ *session }

func (s topicEnd) open(ctx context.Context, checkpoint state.Checkpoint) ([]table.Position, func() error, error) {
	return nil, func() error {
		streaming := slices.DeleteFunc(s.sorted(), func(r *replica) bool { return r.Phase != state.Streaming || !r.sound() }) // the first round drops or parks the others
		unprepared, _ := storage.Map(streaming, func(r *replica) (error, error) { return s.Topics.Prepare(ctx, r.Name), nil })
		for i, r := range streaming {
			topic, origin, err := s.Topics.Resume(r.Name)
			if r.topic, err = topic, cmp.Or(unprepared[i], err); err == nil {
				err = s.resume(r, origin, checkpoint.Position)
			}
			if problem.IsTransient(err) {
				return err
			} else if err != nil {
				s.fail(ctx, r, err)
			}
		}
		return nil
	}, nil
}

func (s topicEnd) resume(r *replica, origin cdc.Origin, at table.Position) error {
	t, err := s.log.Resume(r.surveyed, origin, at)
	if err == nil {
		r.follow(t, nil)
		r.low, r.high = at, at
	}
	return err
}

// kinship holds the tables that each is joined to by a cascade through another's rows.
type kinship map[table.Name][]table.Name

func (s topicEnd) kinship() kinship {
	kin := kinship{}
	for _, r := range s.sorted() {
		for _, key := range r.cascades() {
			if key.Indirect {
				kin[r.Name] = append(kin[r.Name], key.Parent)
				kin[key.Parent] = append(kin[key.Parent], r.Name)
			}
		}
	}
	return kin
}

// family returns a table, and all that are joined to it in any number of steps.
func (k kinship) family(name table.Name) []table.Name {
	family := []table.Name{name}
	for i := 0; i < len(family); i++ {
		for _, relative := range k[family[i]] {
			if !slices.Contains(family, relative) {
				family = append(family, relative)
			}
		}
	}
	return family
}

func (r *replica) cascades() []table.Cascade {
	if r.followed != nil {
		return r.schema.Cascades
	} else if r.surveyed != nil && r.surveyed.Schema != nil {
		return r.surveyed.Schema.Cascades
	}
	return nil
}

// reunite copies again the members of a table's family that another worker has.
func (s topicEnd) reunite(ctx context.Context, r *replica, family []table.Name) {
	for _, name := range family {
		if member := s.replicas[name]; member != nil && member.topic != nil && !member.topic.Beside(r.topic) {
			s.recopy(ctx, member, errors.New("it moves to the worker of the tables that its cascades come through"))
		}
	}
}

func (s topicEnd) beginCopies(ctx context.Context, tables []*replica) []*replica {
	prepared, kin := s.sift(ctx, tables, func(r *replica) error { return s.Topics.Prepare(ctx, r.Name) }), s.kinship()
	return s.keep(ctx, prepared, func(_ int, r *replica) error { return s.beginCopy(ctx, r, r.surveyed, kin.family(r.Name)) })
}

func (s topicEnd) beginCopy(ctx context.Context, r *replica, t *cdc.Table, family []table.Name) (err error) {
	if r.topic, err = s.Topics.Begin(ctx, t, family); err != nil {
		return err
	}
	s.newCopy(ctx, r, t)
	r.copy.topic, r.copy.began = r.topic, s.at
	s.reunite(ctx, r, family)
	return nil
}

// topicWriter keeps each part that it has written.
type topicWriter struct {
	snapshot.Writer
	keep func(snapshot.Part) error
}

func (s *session) newTopicWriter(job *copyJob, view snapshot.View) snapshot.Writer {
	return topicWriter{job.topic.NewWriter(job.began), func(part snapshot.Part) error { return s.keepPart(job, view, part, nil) }}
}

func (w topicWriter) Close(ctx context.Context, part snapshot.Part) error {
	if err := w.Writer.Close(ctx, part); err != nil {
		return err
	}
	return w.keep(part)
}

func (topicEnd) endCopy(*copyJob, snapshot.View, *result) {}

func (s topicEnd) catchUp(ctx context.Context, done *result, event cdc.Event) error {
	from, past := s.window(&done.replay, event.Changes)
	return done.topic.Echo(ctx, event.Changes, from, past)
}

func (s topicEnd) take(ctx context.Context, r *replica, changes *cdc.Changes) error {
	return s.parkIfUnfit(ctx, r, s.write(ctx, r, changes))
}

func (s topicEnd) write(ctx context.Context, r *replica, changes *cdc.Changes) error {
	r.changes, r.clamped = r.changes+int64(len(changes.Ops)), r.clamped+changes.Clamped
	switch err := r.topic.Write(ctx, changes); {
	case err != nil || r.Phase == state.Streaming:
		return err
	case r.job != nil:
		if len(changes.Unchanged) > 0 {
			r.copy.partial.Store(true)
		}
		return r.job.spool.append(cdc.Event{Changes: changes})
	}
	return s.catchUp(ctx, &result{replay: r.replay, topic: r.topic}, cdc.Event{Changes: changes})
}

func (s topicEnd) alter(ctx context.Context, r *replica, a *cdc.Alteration) error {
	if a.Schema != nil && slices.ContainsFunc(a.Schema.Cascades, func(key table.Cascade) bool { return key.Indirect }) {
		s.reunite(ctx, r, s.kinship().family(r.Name))
	}
	return s.parkIfUnfit(ctx, r, r.topic.Alter(ctx, a))
}

func (s topicEnd) parkIfUnfit(ctx context.Context, r *replica, err error) error {
	unfit, err := ofTable(err)
	if unfit != nil {
		s.park(ctx, r, unfit)
	}
	return err
}

func (s topicEnd) cut(context.Context, bool) error {
	s.Topics.Cut()
	return nil
}

func (topicEnd) leave(ctx context.Context, r *replica, lineage *cdc.Alteration, cause error) {
	if r.topic != nil {
		r.topic.Abandon(ctx, lineage, fmt.Sprint(cause))
	}
}

func (s topicEnd) commit(ctx context.Context, ready []*replica, started time.Time) error {
	var tables, changes int64
	for _, r := range s.sorted() {
		if r.topic == nil {
			continue
		}
		isReady := slices.Contains(ready, r)
		if r.Phase == state.Copying && isReady {
			if err := r.topic.Copied(ctx, s.at); err != nil {
				return err
			}
		} else if r.Phase == state.Copying {
			continue
		}
		if err := r.topic.Hold(ctx, !isReady); err != nil {
			return err
		}
		if isReady {
			r.safe = s.at
		}
		if r.Phase == state.Copying || r.changes > 0 {
			tables, changes = tables+1, changes+r.changes
			s.stream(r)
		}
	}
	reachIf(len(ready) > 0, "written")
	err := s.answerProbes(ctx)
	if err == nil {
		err = s.checkpoint(ctx)
	}
	if err == nil {
		s.logCommit(tables, changes, started)
	}
	return err
}
