package postgres

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Intake is how a column takes cells.
type Intake struct {
	Type table.Type
	// Digits is how many it keeps after the point of a time or of a wide number, or -1.
	Digits int
	// Text reports a string type, and Dated one that has dates inside it.
	Text, Dated bool

	oid       int64
	delimiter byte
}

// Intake describes a column.
func (types Types) Intake(column *Column) Intake {
	f := types.defaultForm(column)
	t, typmod := types.underDomains(column.TypeOID, column.Typmod)
	in := Intake{Type: f.lake, Digits: -1, oid: t.OID, delimiter: f.delimiter}
	in.Text = f.lake == (table.Type{Kind: table.String}) && t.Category == "S" || t.OID == pgtype.ByteaOID
	in.Dated = (t.Element != 0 || len(t.Parts) > 0) && slices.ContainsFunc(types.Closure(t.OID), func(part *Type) bool {
		return part.OID == pgtype.DateOID || part.OID == pgtype.TimestampOID || part.OID == pgtype.TimestamptzOID
	})
	if t.Element != 0 {
		t, typmod = types.underDomains(t.Element, typmod)
	}
	switch t.OID {
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		in.Digits = int(typmod)
	case pgtype.TimeOID, pgtype.TimetzOID:
		if in.Digits = int(typmod); typmod < 0 {
			in.Digits = 6
		}
	case pgtype.NumericOID:
		if typmod >= 4 && f.lake.Kind == table.String {
			in.Digits = max(0, int((typmod-4)&0x7ff^0x400)-0x400)
		}
	}
	return in
}

var (
	errSmall = problem.New("is out of the column's range").Fix("correct it, or widen the column")
	errNUL   = problem.New("holds a zero byte, which PostgreSQL's text cannot").Fix("remove it, use a bytea column, or check --encoding")
)

// AppendText appends a cell as the server reads it.
func (in Intake) AppendText(dst, cell []byte) ([]byte, error) {
	start := len(dst)
	if dst = in.appendText(dst, cell); in.Type.Kind == table.String && bytes.IndexByte(dst[start:], 0) >= 0 {
		return dst, errNUL
	}
	return dst, nil
}

func (in Intake) appendText(dst, cell []byte) []byte {
	if !in.Type.List {
		return in.Type.AppendSQL(dst, cell, true)
	}
	dst = append(dst, '{')
	first := len(dst)
	for element := range in.Type.Elements(cell) {
		if len(dst) > first {
			dst = append(dst, in.delimiter)
		}
		if len(element) == 0 {
			dst = append(dst, "NULL"...)
			continue
		}
		dst = append(dst, '"')
		for _, c := range in.Type.Element().AppendSQL(nil, element, true) {
			if c == '"' || c == '\\' {
				dst = append(dst, '\\')
			}
			dst = append(dst, c)
		}
		dst = append(dst, '"')
	}
	return append(dst, '}')
}

// Word returns the binary form of a value that the column has and no cell does. An array in PostgreSQL's own text has none.
func (in Intake) Word(text []byte) (form []byte, ok bool) {
	if in.Type.List {
		return nil, len(text) > 0 && (text[0] == '{' || text[0] == '[') && bytes.IndexByte(text, 0) < 0
	}
	switch word := string(bytes.ToLower(text)); {
	case in.Type.Kind == table.Decimal && word == "nan":
		return []byte{0, 0, 0, 0, 0xc0, 0, 0, 0}, true
	case in.Type.Kind < table.Date || in.Type.Kind > table.TimestampTZ:
	case word == "infinity":
		return binary.BigEndian.AppendUint64(nil, math.MaxInt64)[:in.Type.Width()], true
	case word == "-infinity":
		return binary.BigEndian.AppendUint64(nil, 1<<63)[:in.Type.Width()], true
	}
	return nil, false
}

// Binary returns what appends a cell's binary form, or nil if the column must be given text.
func (in Intake) Binary() func(dst, cell []byte) ([]byte, error) {
	be := binary.BigEndian
	switch in.oid {
	case pgtype.BoolOID:
		return func(dst, cell []byte) ([]byte, error) { return append(dst, cell[0]), nil }
	case pgtype.Int2OID:
		return func(dst, cell []byte) ([]byte, error) {
			if value := table.Int32(cell); value == int32(int16(value)) {
				return be.AppendUint16(dst, uint16(value)), nil
			}
			return dst, errSmall
		}
	case pgtype.Int4OID, pgtype.Float4OID:
		return func(dst, cell []byte) ([]byte, error) { return be.AppendUint32(dst, uint32(table.Int32(cell))), nil }
	case pgtype.Int8OID, pgtype.Float8OID:
		return func(dst, cell []byte) ([]byte, error) { return be.AppendUint64(dst, uint64(table.Int64(cell))), nil }
	case pgtype.DateOID:
		return func(dst, cell []byte) ([]byte, error) {
			return be.AppendUint32(dst, uint32(table.Int32(cell)-epochDays)), nil
		}
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		return func(dst, cell []byte) ([]byte, error) {
			return be.AppendUint64(dst, uint64(table.Int64(cell)-epochMicros)), nil
		}
	case pgtype.ByteaOID:
		return func(dst, cell []byte) ([]byte, error) { return append(dst, table.Bytes(cell)...), nil }
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.JSONOID:
		return in.AppendText
	case pgtype.JSONBOID:
		return func(dst, cell []byte) ([]byte, error) { return in.AppendText(append(dst, 1), cell) }
	case pgtype.NumericOID:
		if in.Type.Kind == table.Decimal {
			return func(dst, cell []byte) ([]byte, error) { return appendNumeric(dst, in.Type, cell), nil }
		}
	}
	return nil
}

// appendNumeric appends groups of four digits around the point. The server drops those that are zero at the ends.
func appendNumeric(dst []byte, t table.Type, cell []byte) []byte {
	var buffer [table.MaxPrecision + 3]byte
	text, negative := bytes.CutPrefix(t.AppendDecimalText(buffer[:0], cell), []byte("-"))
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	before, after, sign := (len(whole)+3)/4, (len(fraction)+3)/4, 0
	if negative {
		sign = 0x4000
	}
	for _, field := range [...]int{before + after, before - 1, sign, t.Scale} {
		dst = binary.BigEndian.AppendUint16(dst, uint16(field))
	}
	var group uint16
	for place := -4 * before; place < 4*after; place++ {
		if group *= 10; place < 0 && -place <= len(whole) {
			group += uint16(whole[len(whole)+place] - '0')
		} else if place >= 0 && place < len(fraction) {
			group += uint16(fraction[place] - '0')
		}
		if place&3 == 3 {
			dst, group = binary.BigEndian.AppendUint16(dst, group), 0
		}
	}
	return dst
}
