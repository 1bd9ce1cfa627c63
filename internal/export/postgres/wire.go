package postgres

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/export"
	"github.com/tailrace-cdc/tailrace/internal/postgres"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

func intake(c *export.Column) postgres.Intake { return c.Native.(postgres.Intake) }

// takesBinary reports whether COPY can have its binary format, which costs the server half as much.
func takesBinary(columns []*export.Column) bool {
	return !slices.ContainsFunc(columns, func(c *export.Column) bool { return intake(c).Binary() == nil })
}

// Wires implements export.Transaction.
func (t *transaction) Wires() (bulk, literals export.Wire) {
	nothing := func(int) string { return "" }
	bulk = export.Wire{Field: textField(export.AppendEscaped), Start: nothing, Between: "\t", End: "\n", Null: `\N`}
	if takesBinary(t.columns) {
		bulk = export.Wire{Field: binaryField, Null: "\xff\xff\xff\xff", Start: func(fields int) string { return string(binary.BigEndian.AppendUint16(nil, uint16(fields))) }}
	}
	return bulk, export.Wire{Start: nothing, Null: "NULL", Field: textField(func(dst, text []byte) []byte { return append(dst, postgres.Literal(string(text))...) })}
}

func binaryField(c *export.Column) export.Field {
	if c == nil {
		return export.Field{Append: func(dst, cell []byte) ([]byte, error) {
			return binary.BigEndian.AppendUint64(append(dst, 0, 0, 0, 8), uint64(table.Int64(cell))), nil
		}}
	}
	in := intake(c)
	appendForm := in.Binary()
	return export.Field{
		Append: func(dst, cell []byte) (_ []byte, err error) {
			start := len(dst)
			dst, err = appendForm(append(dst, 0, 0, 0, 0), cell)
			binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
			return dst, err
		},
		Word: func(dst, text []byte) ([]byte, bool) {
			form, ok := in.Word(text)
			return append(binary.BigEndian.AppendUint32(dst, uint32(len(form))), form...), ok
		},
	}
}

func textField(protect func(dst, text []byte) []byte) func(*export.Column) export.Field {
	return func(c *export.Column) export.Field {
		if c == nil {
			return export.Field{Append: func(dst, cell []byte) ([]byte, error) { return strconv.AppendInt(dst, table.Int64(cell), 10), nil }}
		}
		in := intake(c)
		var text []byte
		return export.Field{
			Append: func(dst, cell []byte) (_ []byte, err error) {
				text, err = in.AppendText(text[:0], cell)
				return protect(dst, text), err
			},
			Word: func(dst, text []byte) ([]byte, bool) {
				_, ok := in.Word(text)
				return protect(dst, text), ok
			},
		}
	}
}
