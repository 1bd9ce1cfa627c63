package kafka

import (
	"encoding/base64"
	"math"
	"strconv"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Unavailable is what Debezium puts in place of a value that it does not have.
const Unavailable = "__debezium_unavailable_value"

// The envelope's parts, in order. The source block and the operation's letter follow the last two.
const (
	BeforePart = `{"before":`
	AfterPart  = `,"after":`
	SourcePart = `,"source":{`
	OpPart     = `},"op":"`
)

// Codec spells a table's rows as the JSON objects of Debezium's envelope, and reads them again.
// Decimals are strings, as with its decimal.handling.mode=string, so that no parser rounds them.
type Codec struct {
	Schema *table.Schema
	// labels holds each column's name as it stands before its value.
	labels [][]byte
}

// NewCodec returns the codec of a schema.
func NewCodec(schema *table.Schema) *Codec {
	c := &Codec{Schema: schema}
	for _, column := range schema.Columns {
		c.labels = append(c.labels, append(AppendString(nil, []byte(column.Name)), ':'))
	}
	return c
}

// AppendObject appends some columns of a row. Those that lacks reports, unless that is nil, are unavailable.
func (c *Codec) AppendObject(dst []byte, rows *table.Batch, row int, columns []int, lacks func(column int) bool) []byte {
	separator := byte('{')
	for _, column := range columns {
		dst, separator = append(append(dst, separator), c.labels[column]...), ','
		if t := c.Schema.Columns[column].Type; lacks != nil && lacks(column) {
			dst = appendUnavailable(dst, t)
		} else {
			dst = appendValue(dst, t, rows.Columns[column].Cell(row))
		}
	}
	return append(dst, '}')
}

// AppendUpdate appends the parts of an update that lacks nothing: its old row, AfterPart, and its new row.
// The values that both have are spelled once. starts is room for one more number than there are columns.
func (c *Codec) AppendUpdate(dst []byte, rows *table.Batch, before, after int, starts []int) []byte {
	separator := byte('{')
	for column, label := range c.labels {
		starts[column] = len(dst)
		dst, separator = appendValue(append(append(dst, separator), label...), c.Schema.Columns[column].Type, rows.Columns[column].Cell(before)), ','
	}
	starts[len(c.labels)], dst = len(dst), append(dst, "}"+AfterPart...)
	uncopied := starts[0]
	for column, label := range c.labels {
		if cell := rows.Columns[column].Cell(after); string(cell) != string(rows.Columns[column].Cell(before)) {
			dst = appendValue(append(dst, dst[uncopied:starts[column]+1+len(label)]...), c.Schema.Columns[column].Type, cell)
			uncopied = starts[column+1]
		}
	}
	return append(dst, dst[uncopied:starts[len(c.labels)]+1]...)
}

func appendUnavailable(dst []byte, t table.Type) []byte {
	switch {
	case t.List && t.Kind != table.String && t.Kind != table.Binary: // no element could stand for it
		return append(dst, "null"...)
	case t.List:
		return append(appendUnavailable(append(dst, '['), t.Element()), ']')
	case t.Kind == table.Binary:
		return appendValue(dst, t, table.AppendBytes(nil, []byte(Unavailable)))
	}
	return AppendString(dst, []byte(Unavailable))
}

func appendValue(dst []byte, t table.Type, cell []byte) []byte {
	if len(cell) == 0 {
		return append(dst, "null"...)
	}
	if t.List {
		dst = append(dst, '[')
		for element := range t.Elements(cell) {
			if dst[len(dst)-1] != '[' {
				dst = append(dst, ',')
			}
			dst = appendValue(dst, t.Element(), element)
		}
		return append(dst, ']')
	}
	switch t.Kind {
	case table.Bool:
		return strconv.AppendBool(dst, cell[0] != 0)
	case table.Int, table.Date:
		return strconv.AppendInt(dst, int64(table.Int32(cell)), 10)
	case table.Long, table.Timestamp:
		return strconv.AppendInt(dst, table.Int64(cell), 10)
	case table.Float:
		return appendFloat(dst, float64(table.Float32(cell)), 32)
	case table.Double:
		return appendFloat(dst, table.Float64(cell), 64)
	case table.Decimal:
		return append(t.AppendDecimalText(append(dst, '"'), cell), '"')
	case table.TimestampTZ:
		return append(appendInstant(append(dst, '"'), table.Int64(cell)), '"')
	case table.Binary:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), table.Bytes(cell)), '"')
	default:
		return AppendString(dst, table.Bytes(cell))
	}
}

// appendFloat always writes a point or an exponent, by which parsers tell it from an integer and keep the sign of a zero.
func appendFloat(dst []byte, number float64, bits int) []byte {
	switch {
	case math.IsNaN(number):
		return append(dst, `"NaN"`...)
	case math.IsInf(number, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(number, -1):
		return append(dst, `"-Infinity"`...)
	case number == math.Trunc(number) && math.Abs(number) < 1e7:
		return strconv.AppendFloat(dst, number, 'f', 1, bits)
	}
	return strconv.AppendFloat(dst, number, 'g', -1, bits)
}

// appendInstant writes ISO 8601, in which a year of more than four digits has a sign.
func appendInstant(dst []byte, micros int64) []byte {
	if table.FirstInstant <= micros && micros <= table.LastInstant {
		days, clock := table.SplitInstant(micros)
		dst, _ = table.AppendDateText(dst, days)
		return append(table.AppendClockText(append(dst, 'T'), clock), 'Z')
	}
	instant := time.UnixMicro(micros).UTC()
	if instant.Year() > 9999 {
		dst = append(dst, '+')
	}
	return instant.AppendFormat(dst, time.RFC3339Nano)
}

// escaped marks the bytes that a JSON string cannot hold as they are.
var escaped = func() (marks [256]bool) {
	for c := range marks {
		marks[c] = c < ' ' || c == '"' || c == '\\'
	}
	return marks
}()

// AppendString appends text as a JSON string. Unlike encoding/json it keeps bytes that are not UTF-8, as the lake does.
func AppendString(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i, c := range text {
		if !escaped[c] {
			continue
		}
		if dst, start = append(dst, text[start:i]...), i+1; c < ' ' {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		} else {
			dst = append(dst, '\\', c)
		}
	}
	return append(append(dst, text[start:]...), '"')
}
