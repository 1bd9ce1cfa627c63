package kafka

import (
	"container/heap"
	"context"
	"fmt"
	"iter"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/kafka"
)

// cursor goes through a span, and fetches a little ahead.
type cursor struct {
	// track is nil for asides.
	track *track
	// The span's own records have sequences in (after, until]. lacking counts those that are yet to come.
	after, until kafka.Sequence
	lacking      int64
	topic        string

	fetches  chan fetch
	records  []*kgo.Record
	sequence kafka.Sequence // of records[0]
}

type fetch struct {
	records []*kgo.Record
	err     error
}

func (g *Group) newCursor(ctx context.Context, topic kafka.Topic, span kafka.Span, after, until kafka.Sequence) *cursor {
	c := &cursor{after: after, until: until, lacking: span.Count, topic: topic.Name, fetches: make(chan fetch)}
	go func() {
		defer close(c.fetches)
		for records, err := range g.cluster.Read(ctx, topic, span) {
			select {
			case c.fetches <- fetch{records, err}:
			case <-ctx.Done():
				return
			}
		}
	}()
	return c
}

func (r *reader) open(ctx context.Context, t *track, written kafka.Written, commit kafka.Commit) (cursors []*cursor) {
	for _, span := range written.Spans {
		c := r.newCursor(ctx, written.Topic, span, commit.Previous, commit.Sequence)
		c.track, cursors = t, append(cursors, c)
	}
	return cursors
}

// advance moves to the next record, and reports whether there is one. It fails if the span does not have all that were written.
func (c *cursor) advance(ctx context.Context) (bool, error) {
	for {
		if len(c.records) > 0 {
			c.records = c.records[1:]
		}
		for len(c.records) == 0 {
			next, open := <-c.fetches
			switch {
			case next.err != nil:
				return false, next.err
			case ctx.Err() != nil:
				return false, ctx.Err()
			case !open && c.lacking != 0:
				return false, fmt.Errorf("%w: topic %s lacks %d", kafka.ErrGone, c.topic, c.lacking)
			case !open:
				return false, nil
			}
			c.records = next.records
		}
		if c.sequence = kafka.SequenceOf(c.records[0]); c.after < c.sequence && c.sequence <= c.until {
			c.lacking--
			return true, nil
		}
	}
}

// bySequence is a heap of cursors.
type bySequence []*cursor

func (h bySequence) Len() int           { return len(h) }
func (h bySequence) Less(i, j int) bool { return h[i].sequence < h[j].sequence }
func (h bySequence) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *bySequence) Push(c any)        { *h = append(*h, c.(*cursor)) }
func (h *bySequence) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

// inOrder yields the cursor of each record in turn. One that fails is yielded once more, with its error.
func inOrder(ctx context.Context, cursors []*cursor) iter.Seq2[*cursor, error] {
	return func(yield func(*cursor, error) bool) {
		var waiting bySequence
		for _, c := range cursors {
			if more, err := c.advance(ctx); more {
				heap.Push(&waiting, c)
			} else if err != nil && !yield(c, err) {
				return
			}
		}
		for len(waiting) > 0 {
			c := waiting[0]
			if !yield(c, nil) {
				return
			}
			more, err := c.advance(ctx)
			if more {
				heap.Fix(&waiting, 0)
			} else if heap.Pop(&waiting); err != nil && !yield(c, err) {
				return
			}
		}
	}
}
