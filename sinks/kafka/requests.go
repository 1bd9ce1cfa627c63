package kafka

import (
	"context"
	"log/slog"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/kafka"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/state"
)

// inbox is the requests that have been read and not yet done, by their offsets.
type inbox struct {
	waiting []waiting
	next    int64
}

type waiting struct {
	kafka.Request
	offset int64
}

func (i inbox) first() int64 {
	if len(i.waiting) > 0 {
		return i.waiting[0].offset
	}
	return i.next
}

// Send implements state.Keeper.
func (w *Writer) Send(ctx context.Context, request state.Request) (state.Request, error) {
	_, err := w.cluster.Ask(ctx, kafka.Request{Tables: request.Tables, After: w.head.Sequence})
	return request, err
}

// Requests implements state.Keeper. It leaves out the tables whose copy has begun since they were asked for. Its steps are probes.
func (w *Writer) Requests(ctx context.Context) (resyncs, probes []state.Request, err error) {
	if !w.Exists() {
		return nil, nil, nil
	}
	in := &w.requests
	err = w.cluster.ReadOn(ctx, kafka.Topic{Name: w.cluster.Prefix + kafka.Requests}, &in.next, func(record *kgo.Record) error {
		one := waiting{offset: record.Offset}
		if err := kafka.Unmarshal(record, &one.Request); err != nil {
			slog.Warn("a request is ignored", "cause", err)
		}
		in.waiting = append(in.waiting, one)
		return nil
	})
	for i := range in.waiting {
		one := &in.waiting[i]
		if one.Tables = slices.DeleteFunc(slices.Clone(one.Tables), func(name table.Name) bool { return !w.needsCopy(name, one.Request) }); len(one.Tables) > 0 {
			resyncs = append(resyncs, state.Request{Tables: one.Tables, ByWorker: one.ByWorker, InOneView: one.InOneView, Number: one.offset})
		} else if one.Probe {
			probes = append(probes, state.Request{Number: one.offset})
		}
	}
	in.waiting = slices.DeleteFunc(in.waiting, func(one waiting) bool { return len(one.Tables) == 0 && !one.Probe })
	return resyncs, probes, err
}

func (w *Writer) needsCopy(name table.Name, request kafka.Request) bool {
	entry := w.entries[name]
	if t := w.topics[name]; t != nil {
		entry = t.Entry
	}
	// With no copy, the table is parked or already waits for one.
	return entry.Copy <= request.After && (entry.Copy != 0 || !request.ByWorker)
}

// Done implements state.Keeper.
func (w *Writer) Done(_ context.Context, requests ...state.Request) error {
	w.requests.waiting = slices.DeleteFunc(w.requests.waiting, func(one waiting) bool {
		return slices.ContainsFunc(requests, func(done state.Request) bool { return done.Number == one.offset })
	})
	return nil
}
