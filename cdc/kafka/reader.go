package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/kafka"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// batchBytes is about the size of the rows that are handed on at a time. The queue then has room for what is read during a fold.
const batchBytes = 1 << 20

var errStopped = errors.New("the receiver stopped")

// reader turns a share's commits into events.
type reader struct {
	*log
	yield  func(cdc.Event) bool
	closed bool

	tracks map[table.Name]*track
	// at is the last boundary, and next the commit that is being read.
	at, next place
	// last is the sequence of the latest record.
	last kafka.Sequence
	// entries is the capture's tables as of that commit or later. It is nil until a copy begins in the commit.
	entries map[table.Name]kafka.Entry
}

func (l *log) newReader(yield func(cdc.Event) bool) *reader {
	r := &reader{log: l, yield: yield, tracks: map[table.Name]*track{}, at: placeOf(l.start)}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, handle := range l.followed {
		r.tracks[handle.Name] = newTrack(handle)
	}
	return r
}

func (r *reader) send(event cdc.Event) { r.closed = r.closed || !r.yield(event) }

func (r *reader) run(ctx context.Context) error {
	if err := r.skipExpired(ctx); err != nil {
		return err
	}
	for record, err := range r.commits(ctx, r.at.offset) {
		var commit kafka.Commit
		if err == nil {
			err = kafka.Unmarshal(record, &commit)
		}
		if err == nil && commit.Capture != r.capture {
			err = r.checkCapture(ctx)
		} else if err == nil && commit.Sequence > r.at.sequence {
			err = r.readCommit(ctx, commit, record.Offset)
		}
		if err != nil {
			return err
		} else if r.closed {
			break
		}
	}
	return errStopped
}

// skipExpired goes to the share's end if none of its commits is left, so that no later one has to tell of the gap.
func (r *reader) skipExpired(ctx context.Context) error {
	head, _, err := r.catalog.Read(ctx)
	if err != nil || head.Shares[r.share] <= r.at.sequence {
		return err
	}
	earliest, err := r.cluster.Earliest(ctx, r.control.Name, r.share)
	if err != nil {
		return err
	}
	fetched, err := r.cluster.Fetch(ctx, kafka.Query{Topic: r.control, Partition: r.share, Offset: earliest, Bytes: 4 << 10})
	if err == nil && len(fetched.Records) == 0 && fetched.Next >= fetched.End {
		r.next = place{head.Shares[r.share], earliest}
		r.loseAll(fmt.Errorf("%w: the commits of its share", kafka.ErrGone))
		r.at = r.next
		r.send(cdc.Event{At: r.at.at("")})
	}
	return err
}

// checkCapture tells the commits of an earlier capture, which are skipped, from those of a later one.
func (r *reader) checkCapture(ctx context.Context) error {
	head, _, err := r.catalog.Read(ctx)
	if err == nil && head.Capture != r.capture {
		err = problem.Transient(errors.New("another capture has started on the topics"))
	}
	return err
}

func (r *reader) readCommit(ctx context.Context, commit kafka.Commit, offset int64) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if r.next, r.entries = (place{commit.Sequence, offset + 1}), nil; commit.Previous > r.at.sequence {
		r.loseAll(fmt.Errorf("%w: the commits of its share", kafka.ErrGone))
	}
	cursors := r.open(ctx, nil, commit.Side, commit)
	for _, written := range commit.Tables {
		if t := r.tracks[written.Name]; t != nil && t.since < commit.Sequence {
			cursors = append(cursors, r.open(ctx, t, written.Written, commit)...)
		}
	}
	for c, err := range inOrder(ctx, cursors) {
		if err == nil {
			err = r.take(ctx, c)
		}
		switch lost := errors.Is(err, kafka.ErrGone) || errors.Is(err, kafka.ErrMalformed); {
		case lost && c.track == nil:
			r.loseAll(err)
		case lost:
			r.lose(c.track, nil, err)
		case err != nil:
			return err
		case r.closed:
			return nil
		}
	}
	r.flush()
	r.noteRead(r.next, commit)
	r.at = r.next
	r.send(cdc.Event{At: r.at.at(commit.Position)})
	return nil
}

// take decodes a cursor's record.
func (r *reader) take(ctx context.Context, c *cursor) error {
	record := c.records[0]
	if c.sequence >= r.last.Cut() && r.decoded() > batchBytes {
		r.flush()
	}
	if r.last = c.sequence; record.Value == nil || c.track != nil && c.track.lost {
		return nil
	}
	value, err := r.cluster.Value(ctx, record)
	if err != nil {
		return err
	}
	if c.track != nil {
		return c.track.add(record, value, c.sequence, r.next.offset)
	}
	aside, err := kafka.UnmarshalAside(value)
	if err != nil {
		return fmt.Errorf("%w: %w", kafka.ErrMalformed, err)
	}
	return r.takeAside(ctx, aside, c.sequence)
}

func (r *reader) takeAside(ctx context.Context, a kafka.Aside, sequence kafka.Sequence) error {
	switch t := r.tracks[a.Table]; {
	case t != nil && sequence <= t.since:
	case a.Begin != nil:
		return r.begin(ctx, a, sequence)
	case t == nil:
	case a.Changes != nil && len(a.Changes.Rows.Columns) != len(t.codec.Schema.Columns):
		return kafka.ErrMalformed
	case a.Changes != nil:
		t.addAside(a, sequence, r.next.offset)
	case a.Fault != "":
		r.lose(t, a.Alteration, fmt.Errorf("the capture has stopped it: %s", a.Fault))
	case a.Copied != nil:
		r.flush()
		r.send(cdc.Event{Table: t.handle, Copied: &view{r.Group, t.codec, t.copy, *a.Copied, r.at.offset}})
	case a.Alteration != nil:
		r.flush()
		a.Alteration.Origin = t.alter(a.Alteration.Schema)
		r.send(cdc.Event{Table: t.handle, Alteration: a.Alteration})
	}
	return nil
}

// begin follows a table from the start of its copy, unless the capture has since given that up.
func (r *reader) begin(ctx context.Context, a kafka.Aside, sequence kafka.Sequence) error {
	if err := r.readEntries(ctx); err != nil {
		return err
	}
	if entry := r.entries[a.Table]; entry.Copy != sequence || !r.has(entry) {
		return nil
	}
	r.flush()
	t := newTrack(&cdc.Table{Name: a.Table, Schema: a.Begin.Schema, Origin: originOf(a.Begin.Schema), Admitted: true})
	t.copy, r.tracks[a.Table] = sequence, t
	r.send(cdc.Event{Table: t.handle, Begins: true})
	return nil
}

func (r *reader) readEntries(ctx context.Context) error {
	for r.entries == nil {
		head, entries, err := r.catalog.Read(ctx)
		if err != nil || head.Sequence >= r.next.sequence || head.Capture != r.capture {
			r.entries = entries
			return err
		}
		time.Sleep(5 * time.Millisecond) // a transaction ends in each partition at another moment
	}
	return nil
}

// lose gives up on a table until its next copy.
func (r *reader) lose(t *track, lineage *cdc.Alteration, cause error) {
	if t.lost {
		return
	}
	if t.lost = true; r.tracks[t.handle.Name] == t {
		delete(r.tracks, t.handle.Name)
	}
	if lineage == nil {
		lineage = &cdc.Alteration{}
	}
	// Its children may be ahead of it, so it must be gone before their cascades are next followed.
	r.send(cdc.Event{Table: t.handle, Alteration: lineage, Fault: cause})
}

func (r *reader) loseAll(cause error) {
	for _, t := range r.tracks {
		if t.since < r.next.sequence {
			r.lose(t, nil, cause)
		}
	}
}

func (r *reader) decoded() (bytes int) {
	for _, t := range r.tracks {
		if t.changes != nil {
			bytes += t.changes.Rows.Size()
		}
	}
	return bytes
}

// flush hands on all tables' changes.
func (r *reader) flush() {
	var events []cdc.Event
	for _, t := range r.tracks {
		if changes := t.take(); changes != nil {
			events = append(events, cdc.Event{Table: t.handle, Changes: changes})
		}
	}
	for i, event := range events {
		event.More = i < len(events)-1
		r.send(event)
	}
}
