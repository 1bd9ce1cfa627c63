package postgres

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/tailrace-cdc/tailrace/cdc"
	pg "github.com/tailrace-cdc/tailrace/internal/postgres"
)

var (
	errOtherColumns  = errors.New("the log has other columns than the catalog")
	errOtherIdentity = errors.New("the log has another replica identity than the catalog")
	errIncompleteRow = errors.New("the log holds an incomplete row")
)

// relation is a table or partition as the log last described it.
type relation struct {
	pglogrepl.RelationMessage

	table    *cdc.Table
	mismatch error
	decoder  *pg.Decoder
	// places holds each of the table's columns' place in a tuple. Partitions have their own order.
	places   []int
	identity []bool
}

func (r *relation) bind(t *cdc.Table) {
	layout, root := nativeOf(t).layout, nativeOf(t).root
	r.table, r.mismatch, r.decoder = t, nil, layout.NewDecoder()
	r.places, r.identity = make([]int, len(layout.Columns)), make([]bool, len(layout.Columns))
	for i, column := range layout.Columns {
		r.places[i] = slices.IndexFunc(r.Columns, func(logged *pglogrepl.RelationMessageColumn) bool {
			return logged.Name == column.Name && int64(logged.DataType) == column.TypeOID && logged.TypeModifier == column.Typmod
		})
	}
	if len(r.Columns) != len(layout.Columns)+layout.Excluded || slices.Contains(r.places, -1) {
		r.mismatch = errOtherColumns
		return
	}
	// Changes that are published by way of a partitioned table carry its flags, but the leaf's values.
	isLeaf := slices.ContainsFunc(root.Leaves(), func(leaf *pg.Relation) bool { return leaf.OID == int64(r.RelationID) })
	for _, column := range t.Schema.Identity() {
		r.identity[column] = true
		if isLeaf && r.Columns[r.places[column]].Flags&1 == 0 {
			r.mismatch = errOtherIdentity
		}
	}
}

// field is one value of a tuple.
type field struct {
	kind  byte
	value []byte
}

// cutTuple splits a tuple in place. It returns too few fields if the data is malformed.
func cutTuple(fields []field, data []byte) (_ []field, rest []byte) {
	if len(data) < 2 {
		return fields, nil
	}
	rest = data[2:]
	for range binary.BigEndian.Uint16(data) {
		if len(rest) == 0 {
			return fields[:0], nil
		}
		f, ok := field{kind: rest[0]}, true
		if rest = rest[1:]; f.hasValue() {
			f.value, rest, ok = pg.CutValue(rest)
		}
		if !ok {
			return fields[:0], nil
		}
		fields = append(fields, f)
	}
	return fields, rest
}

func (f field) hasValue() bool {
	return f.kind == pglogrepl.TupleDataTypeBinary || f.kind == pglogrepl.TupleDataTypeText
}

func (r *relation) appendChange(changes *cdc.Changes, kind pglogrepl.MessageType, before, after []field) error {
	defer func() { changes.Clamped, r.decoder.Clamped = changes.Clamped+r.decoder.Clamped, 0 }()
	switch {
	case kind == pglogrepl.MessageTypeInsert:
		return r.appendRow(changes, cdc.Insert, after)
	case kind == pglogrepl.MessageTypeDelete:
		return r.appendRow(changes, cdc.Delete, before)
	case len(before) > 0:
		for i, f := range after {
			if f.kind == pglogrepl.TupleDataTypeToast && before[i].hasValue() {
				after[i] = before[i]
			}
		}
		if err := r.appendRow(changes, cdc.Before, before); err != nil {
			return err
		}
	case len(r.table.Schema.Key) == 0:
		return errIncompleteRow
	}
	return r.appendRow(changes, cdc.Update, after)
}

func (r *relation) appendRow(changes *cdc.Changes, op cdc.Op, tuple []field) (err error) {
	if len(tuple) == 0 {
		return errIncompleteRow
	}
	removes, clamped := op == cdc.Delete || op == cdc.Before, r.decoder.Clamped
	for column, place := range r.places {
		vector := &changes.Rows.Columns[column]
		switch f := tuple[place]; {
		case removes && !r.identity[column]:
		case f.hasValue():
			decode := r.decoderOf(column, f)
			if decode == nil {
				return errOtherColumns
			}
			if vector.Data, err = decode(vector.Data, f.value); err != nil {
				return r.explain(column, err, tuple)
			}
		case f.kind == pglogrepl.TupleDataTypeToast && op == cdc.Update && !r.identity[column]:
			changes.Unchanged = append(changes.Unchanged, cdc.Cell{Row: len(changes.Ops), Column: column})
		case f.kind != pglogrepl.TupleDataTypeNull || r.table.Schema.Columns[column].Required:
			return errIncompleteRow
		}
		vector.EndCell()
	}
	if removes {
		r.decoder.Clamped = clamped
	}
	changes.Ops = append(changes.Ops, op)
	return nil
}

func (r *relation) decoderOf(column int, f field) pg.Decode {
	switch f.kind {
	case pglogrepl.TupleDataTypeBinary:
		return r.decoder.FromBinary[column]
	case pglogrepl.TupleDataTypeText:
		return r.decoder.FromText[column]
	}
	return nil
}

func (r *relation) explain(column int, err error, tuple []field) error {
	return r.decoder.Explain(column, err, func(column int) ([]byte, pg.Decode) {
		f := tuple[r.places[column]]
		return f.value, r.decoderOf(column, f)
	})
}
