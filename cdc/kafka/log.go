package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/kafka"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/state"
)

// log implements cdc.Relay.
type log struct {
	*source
	capture string
	control kafka.Topic
	start   table.Position

	// mu guards the rest.
	mu       sync.Mutex
	followed []*cdc.Table
	// read holds the commits that are yet to be acknowledged, and offsets how far those before have come.
	read    []readCommit
	offsets offsets
	sending sync.WaitGroup
	sent    time.Time
}

// offsets holds one for each partition.
type offsets map[kafka.Topic]map[int32]int64

type readCommit struct {
	place
	written []kafka.Written
}

func (l *log) Anchor() cdc.Anchor {
	return cdc.Anchor{"capture": l.capture, "control": l.control.ID.String()}
}

func (l *log) Start() table.Position                      { return l.start }
func (l *log) Covers(a, b table.Position) bool            { return placeOf(a).sequence >= placeOf(b).sequence }
func (l *log) Settle(context.Context) error               { return nil }
func (l *log) Retain(context.Context, []*cdc.Table) error { return nil }

func (l *log) Admit(context.Context, []*cdc.Table) map[*cdc.Table]error { return nil }

func (l *log) Now(ctx context.Context) (table.Position, error) {
	head, _, err := l.catalog.Read(ctx)
	return place{sequence: head.Shares[l.share]}.at(""), err
}

func (l *log) Ask(ctx context.Context, name table.Name, after table.Position, inOneView bool) error {
	_, err := l.cluster.Ask(ctx, kafka.Request{Tables: []table.Name{name}, After: placeOf(after).sequence, ByWorker: true, InOneView: inOneView})
	return err
}

func (l *log) Probe(ctx context.Context) (cdc.Probe, error) {
	offset, err := l.cluster.Ask(ctx, kafka.Request{Probe: true})
	return func(ctx context.Context) (bool, table.Position, error) {
		var checkpoint struct{ Position table.Position }
		head, _, err := l.catalog.Read(ctx)
		_ = json.Unmarshal(head.Checkpoint, &checkpoint) // there is none if the topics are gone
		return head.Requests > offset, checkpoint.Position, err
	}, err
}

func (l *log) Current(ctx context.Context) (time.Time, error) {
	var report state.Report
	err := l.catalog.ReadReport(ctx, &report)
	return report.Since(report.Current, time.Now()), err
}

// originOf describes a table by its schema, which is all that decoding it takes.
func originOf(schema *table.Schema) cdc.Origin { return cdc.NewOrigin(cdc.Fingerprint{}, schema) }

func (l *log) Resume(now *cdc.Table, origin cdc.Origin, since table.Position) (*cdc.Table, error) {
	resumed := &cdc.Table{Name: now.Name, Origin: origin, Since: since}
	return resumed, json.Unmarshal(origin.Description, &resumed.Schema)
}

// Follow only matters before Read.
func (l *log) Follow(tables []*cdc.Table) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.followed = tables
}

func (l *log) Read(ctx context.Context) iter.Seq2[cdc.Event, error] {
	return func(yield func(cdc.Event, error) bool) {
		r := l.newReader(func(event cdc.Event) bool { return yield(event, nil) })
		if err := r.run(ctx); !r.closed {
			yield(cdc.Event{}, err)
		}
	}
}

// commits yields the share's from an offset on, and waits for more.
func (l *log) commits(ctx context.Context, offset int64) iter.Seq2[*kgo.Record, error] {
	return func(yield func(*kgo.Record, error) bool) {
		client, err := l.cluster.Connect()
		if err == nil {
			defer client.Close()
		}
		for gone := false; err == nil; {
			var fetched kafka.Fetched
			fetched, err = l.cluster.Fetch(ctx, kafka.Query{Topic: l.control, Partition: l.share, Offset: offset, Committed: true, Via: client})
			if errors.Is(err, kafka.ErrGone) && !gone { // the link in the next commit tells whether any was missed
				offset, err = l.cluster.Earliest(ctx, l.control.Name, l.share)
				gone = true
				continue
			}
			for _, record := range fetched.Records {
				if !yield(record, nil) {
					return
				}
			}
			offset, gone = fetched.Next, false
		}
		if errors.Is(err, kafka.ErrGone) {
			err = fmt.Errorf("%w: %w", cdc.ErrGap, err)
		}
		yield(nil, err)
	}
}

func (l *log) noteRead(at place, commit kafka.Commit) {
	one := readCommit{at, []kafka.Written{commit.Side, {Topic: l.control, Spans: []kafka.Span{{Partition: l.share, To: at.offset}}}}}
	for _, t := range commit.Tables {
		one.written = append(one.written, t.Written)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.read = append(l.read, one)
}

// Ack commits offsets to the group. They are only for tools that show its lag.
func (l *log) Ack(at table.Position) {
	const marker = 1 // which ends each transaction in each partition
	l.mu.Lock()
	defer l.mu.Unlock()
	l.read = slices.DeleteFunc(l.read, func(one readCommit) bool {
		for i := 0; one.sequence <= placeOf(at).sequence && i < len(one.written); i++ {
			for _, span := range one.written[i].Spans {
				topic := one.written[i].Topic
				if l.offsets[topic] == nil {
					l.offsets[topic] = map[int32]int64{}
				}
				l.offsets[topic][span.Partition] = span.To + marker
			}
		}
		return one.sequence <= placeOf(at).sequence
	})
	if time.Since(l.sent) > offsetsInterval {
		l.sendOffsets()
	}
}

const offsetsInterval, offsetsTimeout = time.Second, 5 * time.Second

func (l *log) sendOffsets() {
	due := l.offsets
	if len(due) == 0 {
		return
	}
	l.offsets, l.sent = offsets{}, time.Now()
	l.sending.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), offsetsTimeout)
		defer cancel()
		if l.commitOffsets(ctx, due) == nil {
			return
		}
		l.mu.Lock() // a rebalance refuses them, so they go with the next
		defer l.mu.Unlock()
		for topic, partitions := range due {
			maps.Copy(partitions, l.offsets[topic])
			l.offsets[topic] = partitions
		}
	})
}

func (l *log) Flush() {
	l.sending.Wait()
	l.mu.Lock()
	l.sendOffsets()
	l.mu.Unlock()
	l.sending.Wait()
}
