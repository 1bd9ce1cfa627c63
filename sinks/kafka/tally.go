package kafka

import (
	"cmp"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/kafka"
)

// tally notes where records went.
type tally struct {
	producer *producer
	topic    kafka.Topic

	mu    sync.Mutex
	spans map[int32]*kafka.Span
	// uncounted is how many are on their way, or have failed.
	uncounted int
}

func (p *producer) newTally(topic kafka.Topic) *tally {
	return &tally{producer: p, topic: topic, spans: map[int32]*kafka.Span{}}
}

func (t *tally) expect(records int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.uncounted += records
}

func (t *tally) complete() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.uncounted == 0
}

func (t *tally) count(record *kgo.Record, err error) {
	if t.producer.fail(err); err != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.uncounted--
	span := t.spans[record.Partition]
	if span == nil {
		span = &kafka.Span{Partition: record.Partition, From: record.Offset}
		t.spans[record.Partition] = span
	}
	span.From, span.To, span.Count = min(span.From, record.Offset), max(span.To, record.Offset+1), span.Count+1
}

// take returns the records since the last call.
func (t *tally) take() kafka.Written {
	t.mu.Lock()
	defer t.mu.Unlock()
	written := kafka.Written{Topic: t.topic}
	for _, span := range t.spans {
		written.Spans = append(written.Spans, *span)
	}
	clear(t.spans)
	slices.SortFunc(written.Spans, func(a, b kafka.Span) int { return cmp.Compare(a.Partition, b.Partition) })
	return written
}
