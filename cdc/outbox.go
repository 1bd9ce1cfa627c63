package cdc

import (
	"cmp"
	"maps"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Changes are handed on in batches of about this size, or after this delay.
const (
	outboxBytes = 1 << 20
	outboxDelay = 20 * time.Millisecond
)

// Outbox gathers a log reader's changes into batches, and decides when a boundary follows them.
type Outbox struct {
	// CommitTime is that of the transaction being read.
	CommitTime int64

	yield   func(Event) bool
	changes map[*Table]*Changes
	faults  map[*Table]table.Position
	sizes   map[*Table]table.Sizes // of the last batches, which the next will resemble
	widths  map[*Table]int         // of the tables that were altered
	bytes   int
	// inside reports that the receiver has part of a transaction, and so cannot commit.
	inside bool
	sent   time.Time
	closed bool
}

// NewOutbox returns an outbox that hands events to yield until that returns false.
func NewOutbox(yield func(Event) bool) *Outbox {
	return &Outbox{yield: yield, changes: map[*Table]*Changes{}, faults: map[*Table]table.Position{}, sizes: map[*Table]table.Sizes{}, widths: map[*Table]int{}}
}

// Closed reports that the receiver wants no more.
func (o *Outbox) Closed() bool { return o.closed }

// Changes returns the batch to which the transaction at the given position appends.
func (o *Outbox) Changes(t *Table, at table.Position) *Changes {
	changes := o.changes[t]
	if changes == nil {
		changes = NewChanges(cmp.Or(o.widths[t], len(t.Schema.Columns)))
		if previous, ok := o.sizes[t]; ok {
			changes.Rows.Reserve(previous)
		}
		o.changes[t] = changes
	}
	changes.Begin(at, o.CommitTime)
	return changes
}

// Added is called after each whole change, with its size in the log.
func (o *Outbox) Added(bytes int) {
	if o.bytes += bytes; o.bytes >= outboxBytes {
		o.flush()
		o.inside = true
	}
}

// Fault reports that a transaction's effect on a table is unknown.
func (o *Outbox) Fault(t *Table, at table.Position, cause error) {
	if o.faults[t] != at {
		o.faults[t] = at
		o.send(Event{Table: t, Fault: cause, At: at})
		o.inside = true
	}
}

// Alter hands on an alteration after all changes so far. With a cause, the table must be copied again instead.
func (o *Outbox) Alter(t *Table, alteration *Alteration, cause error) {
	o.flush()
	if alteration.Schema != nil {
		o.widths[t] = len(alteration.Schema.Columns)
		delete(o.sizes, t)
	}
	o.send(Event{Table: t, Alteration: alteration, Fault: cause})
	o.inside = true
}

// Inside reports whether anything has happened since the last boundary.
func (o *Outbox) Inside() bool { return o.inside || len(o.changes) > 0 }

// Due reports whether the reader, which is between transactions, should call Boundary.
func (o *Outbox) Due() bool { return o.inside || time.Since(o.sent) >= outboxDelay }

// Boundary hands on all changes, and then the position that they lead to.
func (o *Outbox) Boundary(at table.Position) {
	o.flush()
	o.send(Event{At: at})
	clear(o.faults)
	o.inside, o.sent = false, time.Now()
}

func (o *Outbox) flush() {
	maps.DeleteFunc(o.changes, func(_ *Table, changes *Changes) bool { return len(changes.Ops) == 0 })
	maps.DeleteFunc(o.sizes, func(t *Table, _ table.Sizes) bool { return o.changes[t] == nil })
	for t, changes := range o.changes {
		o.sizes[t] = changes.Rows.Sizes().After(o.sizes[t])
		delete(o.changes, t)
		o.send(Event{Table: t, Changes: changes, More: len(o.changes) > 0})
	}
	o.bytes = 0
}

func (o *Outbox) send(event Event) { o.closed = o.closed || !o.yield(event) }
