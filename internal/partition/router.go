package partition

import (
	"encoding/binary"
	"math"
	"math/big"
	"time"
	"unicode/utf8"

	"github.com/twmb/murmur3"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Key is a partition: the cell of each field's value, after its length.
type Key string

// AppendValue adds a field's cell to a key.
func AppendValue(key, cell []byte) []byte {
	return append(binary.AppendUvarint(key, uint64(len(cell))), cell...)
}

// Values returns the cell of each field.
func (k Key) Values() (cells [][]byte) {
	for rest := []byte(k); len(rest) > 0; {
		size, skip := binary.Uvarint(rest)
		cells, rest = append(cells, rest[skip:][:size]), rest[skip+int(size):]
	}
	return cells
}

// Router finds the partitions of rows. One goroutine may use it.
type Router struct {
	spec      Spec
	columns   []int
	types     []table.Type
	key, cell []byte
}

// NewRouter returns the router of a schema that passes Check.
func (s Spec) NewRouter(schema *table.Schema) *Router {
	r := &Router{spec: s}
	for _, field := range s {
		index := schema.Index(field.Column)
		r.columns, r.types = append(r.columns, index), append(r.types, schema.Columns[index].Type)
	}
	return r
}

// Key returns a row's Key, which is valid until the next call.
func (r *Router) Key(batch *table.Batch, row int) []byte {
	r.key = r.key[:0]
	for i, field := range r.spec {
		cell := batch.Columns[r.columns[i]].Cell(row)
		if len(cell) > 0 && field.Transform != Identity {
			r.cell = field.apply(r.cell[:0], r.types[i], cell)
			cell = r.cell
		}
		r.key = AppendValue(r.key, cell)
	}
	return r.key
}

func (f Field) apply(dst []byte, t table.Type, cell []byte) []byte {
	switch f.Transform {
	case Bucket:
		return table.AppendInt32(dst[:0], int32(murmur3.Sum32(hashed(dst, t, cell))&math.MaxInt32%uint32(f.Argument)))
	case Truncate:
		return truncate(dst, t, cell, f.Argument)
	case Hour:
		return table.AppendInt32(dst, int32(floorDivide(table.Int64(cell), time.Hour.Microseconds())))
	}
	days := integer(cell)
	if t.Kind != table.Date {
		days = floorDivide(days, table.MicrosPerDay)
	}
	if f.Transform == Day {
		return table.AppendInt32(dst, int32(days))
	}
	year, month, _ := time.Unix(days*table.MicrosPerDay/1e6, 0).UTC().Date()
	if f.Transform == Year {
		return table.AppendInt32(dst, int32(year-1970))
	}
	return table.AppendInt32(dst, int32((year-1970)*12+int(month)-1))
}

func integer(cell []byte) int64 {
	if len(cell) == 4 {
		return int64(table.Int32(cell))
	}
	return table.Int64(cell)
}

func floorDivide(a, b int64) int64 { return (a - floorModulo(a, b)) / b }
func floorModulo(a, b int64) int64 { return (a%b + b) % b }

func hashed(scratch []byte, t table.Type, cell []byte) []byte {
	switch t.Kind {
	case table.String, table.Binary:
		return table.Bytes(cell)
	case table.Decimal:
		return table.Unscaled(cell)
	default:
		return table.AppendInt64(scratch, integer(cell))
	}
}

func truncate(dst []byte, t table.Type, cell []byte, width int) []byte {
	switch {
	case t.Kind == table.Binary:
		return table.AppendBytes(dst, table.Bytes(cell)[:min(width, len(table.Bytes(cell)))])
	case t.Kind == table.String:
		text, end := table.Bytes(cell), 0
		for ; width > 0 && end < len(text); width-- {
			_, size := utf8.DecodeRune(text[end:])
			end += size
		}
		return table.AppendBytes(dst, text[:end])
	case len(cell) == 4:
		return table.AppendInt32(dst, int32(integer(cell)-floorModulo(integer(cell), int64(width))))
	case len(cell) == 8:
		return table.AppendInt64(dst, integer(cell)-floorModulo(integer(cell), int64(width)))
	}
	number := table.BigUnscaled(cell)
	return t.AppendBigUnscaled(dst, number.Sub(number, new(big.Int).Mod(number, big.NewInt(int64(width)))))
}
