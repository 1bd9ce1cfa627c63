package postgres

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/jackc/pglogrepl"

	"github.com/tailrace-cdc/tailrace/cdc"
	pg "github.com/tailrace-cdc/tailrace/internal/postgres"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

var errMalformed = errors.New("the source sent a malformed pgoutput message")

// decoder turns pgoutput's messages into events.
type decoder struct {
	log    *log
	out    *cdc.Outbox
	binary bool

	// end is the last boundary, and delivered the last that the outbox has been given.
	end, delivered pglogrepl.LSN
	// transaction is the position of the one being read, or empty.
	transaction table.Position

	followed      *followed
	relations     map[uint32]*relation
	before, after []field
}

func (d *decoder) decode(message []byte) error {
	kind, body := pglogrepl.MessageType(message[0]), message[1:]
	switch kind {
	case pglogrepl.MessageTypeInsert, pglogrepl.MessageTypeUpdate, pglogrepl.MessageTypeDelete:
		return d.change(kind, body)
	case pglogrepl.MessageTypeBegin:
		return d.begin(body)
	case pglogrepl.MessageTypeCommit:
		return d.commit(body)
	case pglogrepl.MessageTypeRelation:
		return d.describe(body)
	case pglogrepl.MessageTypeTruncate:
		return d.truncate(body)
	case pglogrepl.MessageTypeType, pglogrepl.MessageTypeOrigin:
		return nil
	default:
		return fmt.Errorf("%w: type %q", errMalformed, message[0])
	}
}

func (d *decoder) begin(body []byte) error {
	if len(body) < 16 {
		return errMalformed
	}
	if d.followed = d.log.followed.Load(); d.binary && !d.followed.binary {
		d.binary = false
		return errNewSender
	}
	// A position includes the transactions whose commit record starts before it.
	d.transaction = position(pglogrepl.LSN(binary.BigEndian.Uint64(body)) + 1)
	d.out.CommitTime = int64(binary.BigEndian.Uint64(body[8:])) + table.Days(2000, 1, 1)*table.MicrosPerDay
	return nil
}

func (d *decoder) commit(body []byte) error {
	if len(body) < 17 {
		return errMalformed
	}
	d.end, d.transaction = pglogrepl.LSN(binary.BigEndian.Uint64(body[9:])), ""
	if d.out.Due() {
		d.deliver()
	}
	return nil
}

// keepalive takes how far the sender has read. Between transactions that is a boundary,
// which lets the slot advance while only other tables change.
func (d *decoder) keepalive(sent pglogrepl.LSN) {
	if d.transaction == "" {
		if d.end = max(d.end, sent); d.end > d.delivered {
			d.deliver()
		}
	}
}

func (d *decoder) deliver() {
	d.delivered = d.end
	d.out.Boundary(position(d.end))
}

func (d *decoder) describe(body []byte) error {
	r := &relation{}
	if err := r.Decode(body); err != nil {
		return fmt.Errorf("%w: %w", errMalformed, err)
	}
	if d.relations == nil {
		d.relations = map[uint32]*relation{}
	}
	d.relations[r.RelationID] = r
	return nil
}

// lookup returns a relation bound to its table, or nil if its changes are to be skipped.
func (d *decoder) lookup(oid uint32) (*relation, error) {
	r := d.relations[oid]
	if r == nil || d.transaction == "" {
		return nil, errMalformed
	}
	t := d.followed.byOID[oid]
	if t == nil {
		return nil, nil
	}
	if r.table != t {
		r.bind(t)
	}
	if r.mismatch == nil {
		return r, nil
	}
	d.out.Fault(t, d.transaction, r.mismatch)
	return nil, nil
}

func (d *decoder) truncate(body []byte) error {
	if len(body) < 5 || len(body) != 5+4*int(binary.BigEndian.Uint32(body)) {
		return errMalformed
	}
	for oids := body[5:]; len(oids) > 0; oids = oids[4:] {
		switch t := d.followed.byOID[binary.BigEndian.Uint32(oids)]; {
		case t == nil:
		case nativeOf(t).root.Kind == pg.Partitioned:
			d.out.Fault(t, d.transaction, errors.New("a partition was truncated"))
		default:
			d.out.Changes(t, d.transaction).AppendTruncate()
		}
	}
	return nil
}

func (d *decoder) change(kind pglogrepl.MessageType, body []byte) error {
	if len(body) < 5 {
		return errMalformed
	}
	r, err := d.lookup(binary.BigEndian.Uint32(body))
	if r == nil {
		return err
	}
	d.before, d.after = d.before[:0], d.after[:0]
	for rest := body[4:]; len(rest) > 0; {
		tuple := &d.before
		if rest[0] == 'N' {
			tuple = &d.after
		}
		if *tuple, rest = cutTuple((*tuple)[:0], rest[1:]); len(*tuple) != len(r.Columns) {
			return errMalformed
		}
	}
	changes := d.out.Changes(r.table, d.transaction)
	rows := len(changes.Ops)
	if err := r.appendChange(changes, kind, d.before, d.after); err != nil {
		changes.Rollback(rows)
		d.out.Fault(r.table, d.transaction, err)
	}
	d.out.Added(len(body) + 4*len(r.Columns))
	return nil
}
