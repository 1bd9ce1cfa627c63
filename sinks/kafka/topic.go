package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/kafka"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/sinks"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// topic implements sinks.Topic.
//
// While the table is copied, workers get its changes as asides, in their place among the other tables'.
// Other consumers must see them after the copied rows, so they are echoed to the topic then.
type topic struct {
	kafka.Entry
	writer *Writer
	// out is the writer's producer when the topic was made.
	out   *producer
	codec *kafka.Codec
	// stopped and Copy are guarded by the producer's gate.
	copying, stopped bool
	changes, rows    *tally

	// mu guards what Echo uses: the sequence of each aside that is yet to be echoed, and the copy's window.
	mu        sync.Mutex
	unechoed  []kafka.Sequence
	low, high kafka.Sequence
}

func (w *Writer) newTopic(entry kafka.Entry) *topic {
	t := &topic{Entry: entry, writer: w, out: w.producer, stopped: entry.Copy == 0, changes: w.newTally(entry.Topic), rows: w.newTally(entry.Topic)}
	if entry.Schema != nil {
		t.codec = kafka.NewCodec(entry.Schema)
	}
	return t
}

// Prepare implements sinks.Topics.
func (w *Writer) Prepare(ctx context.Context, name table.Name) error {
	return w.prepare(ctx, w.cluster.TopicOf(name))
}

// Resume implements sinks.Topics.
func (w *Writer) Resume(name table.Name) (_ sinks.Topic, _ cdc.Origin, err error) {
	t := w.topics[name]
	switch {
	case t.stopped || t.Early:
		err = errors.New("it was being altered when the capture stopped")
	case w.settings(w.cluster.TopicOf(name)).Topic != t.Topic:
		err = errors.New("its topic was made again")
	}
	return t, t.Origin, err
}

// Begin implements sinks.Topics.
func (w *Writer) Begin(ctx context.Context, source *cdc.Table, family []table.Name) (sinks.Topic, error) {
	if err := w.checkEntry(source.Schema, source.Origin); err != nil {
		return nil, err
	}
	settings, share := w.settings(w.cluster.TopicOf(source.Name)), w.chooseShare(source.Name, family)
	if earlier := w.topics[source.Name]; earlier != nil {
		earlier.Stop(ctx, "it is being copied again")
		w.ended = append(w.ended, earlier)
	}
	t := w.newTopic(kafka.Entry{Name: source.Name, Topic: settings.Topic, Share: share, Copy: w.sequence + 1, Schema: source.Schema, Origin: source.Origin})
	t.copying, t.low, t.high, w.topics[t.Name] = true, t.Copy, t.Copy, t
	return t, t.aside(ctx, kafka.Aside{Begin: &kafka.Begin{Schema: t.Schema}})
}

// chooseShare keeps a table with its family, or else where it was, or else puts it where there are fewest.
func (w *Writer) chooseShare(name table.Name, family []table.Name) int32 {
	for _, member := range family {
		if t := w.topics[member]; t != nil && !t.stopped && member != name {
			return t.Share
		}
	}
	if t := w.topics[name]; t != nil && t.Schema != nil {
		return t.Share
	}
	counts := make([]int, w.shares)
	for _, t := range w.topics {
		if t.Schema != nil && int(t.Share) < len(counts) {
			counts[t.Share]++
		}
	}
	return int32(slices.Index(counts, slices.Min(counts)))
}

func (t *topic) Beside(other sinks.Topic) bool { return t.Share == other.(*topic).Share }

// aside sends one with the next sequence.
func (t *topic) aside(ctx context.Context, a kafka.Aside) error {
	t.writer.sequence++
	return t.asideAt(ctx, t.writer.sequence, a)
}

func (t *topic) asideAt(ctx context.Context, sequence kafka.Sequence, a kafka.Aside) error {
	a.Table = t.Name
	value, err := a.Marshal()
	if err != nil {
		return err
	}
	t.out.gate.RLock()
	defer t.out.gate.RUnlock()
	record := kgo.Record{
		Topic: t.out.side.Name, Partition: t.Share, Value: value,
		Headers: []kgo.RecordHeader{{Key: kafka.SequenceHeader, Value: strconv.AppendInt(nil, int64(sequence), 10)}},
	}
	if len(value) > t.out.side.LargestBatch-recordOverhead {
		header, err := t.out.spill(ctx, value)
		if err != nil {
			return err
		}
		record.Value, record.Headers = []byte{}, append(record.Headers, header)
	}
	return t.out.send(ctx, &parcel{records: []kgo.Record{record}}, t.out.sideTally)
}

func (t *topic) Write(ctx context.Context, changes *cdc.Changes) error {
	base := t.writer.sequence + 1
	t.writer.sequence = base + kafka.Sequence(len(changes.Ops))
	if t.copying {
		t.mu.Lock()
		t.unechoed = append(t.unechoed, base)
		t.mu.Unlock()
		return t.asideAt(ctx, base, kafka.Aside{Changes: changes})
	}
	if len(changes.Causes) > 0 {
		cascades := kafka.Aside{Changes: cdc.NewChanges(len(changes.Rows.Columns))}
		for row, op := range changes.Ops {
			if op.IsCascade() {
				cascades.Changes.AppendRange(changes, row, row+1)
				cascades.Rows = append(cascades.Rows, [2]int{row, changes.TransactionOf(row).Row})
			}
		}
		if err := t.asideAt(ctx, base, cascades); err != nil {
			return err
		}
	}
	return t.emit(ctx, t.changes, func(e *encoder) error { return e.addChanges(changes, 0, base) })
}

func (t *topic) Echo(ctx context.Context, changes *cdc.Changes, from, past int) error {
	t.mu.Lock()
	base := t.unechoed[0]
	if t.unechoed = t.unechoed[1:]; from > 0 {
		t.low = base + kafka.Sequence(from)
	}
	if past > 0 {
		t.high = base + kafka.Sequence(past)
	}
	t.mu.Unlock()
	return t.emit(ctx, t.out.newTally(t.Topic), func(e *encoder) error { return e.addChanges(changes, from, base) })
}

// emit sends the records that add gives an encoder, unless the topic has been stopped.
func (t *topic) emit(ctx context.Context, counted *tally, add func(*encoder) error) error {
	t.out.gate.RLock()
	defer t.out.gate.RUnlock()
	if t.stopped {
		return nil
	}
	e := t.newEncoder(ctx)
	if err := add(e); err != nil {
		return err
	}
	return t.out.send(ctx, e.parcel, counted)
}

func (t *topic) NewWriter(at table.Position) snapshot.Writer {
	return rowWriter{t, cdc.Transaction{At: at, Time: time.Now().UnixMicro()}}
}

// rowWriter sends a copy's rows.
type rowWriter struct {
	topic *topic
	began cdc.Transaction
}

func (w rowWriter) Write(ctx context.Context, rows *table.Batch) error {
	return w.topic.emit(ctx, w.topic.rows, func(e *encoder) error { return e.addCopied(rows, w.began, w.topic.Copy) })
}

func (rowWriter) Close(ctx context.Context, _ snapshot.Part) error { return ctx.Err() }

func (t *topic) Copied(ctx context.Context, at table.Position) error {
	if err := t.out.await(ctx, t.rows); err != nil {
		return err
	}
	t.copying = false
	return t.aside(ctx, kafka.Aside{Copied: &kafka.Copied{Written: t.rows.take(), Low: t.low, High: max(t.low, t.high), Position: at}})
}

func (t *topic) Alter(ctx context.Context, a *cdc.Alteration) error {
	if err := t.out.checkEntry(cmp.Or(a.Schema, t.Schema), a.Origin); err != nil {
		return err
	}
	if t.Origin, t.Early = a.Origin, a.Early; a.Schema == nil {
		return nil
	}
	t.Schema, t.codec, t.Held = a.Schema, kafka.NewCodec(a.Schema), a.Early
	return t.aside(ctx, kafka.Aside{Alteration: &cdc.Alteration{Schema: a.Schema, Sources: a.Sources, Constants: a.Constants, Early: a.Early}})
}

func (t *topic) Hold(ctx context.Context, held bool) error {
	if held == t.Held {
		return nil
	}
	t.Held = held
	return t.aside(ctx, kafka.Aside{Alteration: &cdc.Alteration{Early: held}})
}

func (t *topic) Abandon(ctx context.Context, lineage *cdc.Alteration, cause string) {
	if t.stopped {
		return
	}
	t.out.gate.Lock()
	t.stopped, t.Copy = true, 0
	t.out.gate.Unlock()
	t.out.fail(t.aside(ctx, kafka.Aside{Alteration: lineage, Fault: cause}))
}

func (t *topic) Stop(ctx context.Context, cause string) { t.Abandon(ctx, nil, cause) }
