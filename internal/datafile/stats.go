package datafile

import (
	"bytes"
	"cmp"
	"math"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// LongestBound is the length at which strings and binaries are cut in Stats.
const LongestBound = 256

// Stats describes the values of one column, or of one list column's elements.
type Stats struct {
	Size, Values, Nulls, NaNs int64
	// Min and Max are cells, or nil if there is no value but NULL and NaN.
	Min, Max []byte
}

func (s *Stats) merge(t table.Type, other Stats) {
	s.Size += other.Size
	s.Values += other.Values
	s.Nulls += other.Nulls
	s.NaNs += other.NaNs
	if other.Min != nil {
		s.widen(t, other.Min, other.Max)
	}
}

// observe widens the bounds to hold a run of PLAIN values.
func (s *Stats) observe(t table.Type, values []byte) {
	switch width := t.Width(); {
	case len(values) == 0:
	case width == 0:
		low, high := byteBounds(values)
		s.widen(t, table.AppendBytes(nil, low[:min(len(low), LongestBound)]), table.AppendBytes(nil, high[:min(len(high), LongestBound)]))
	case t.Kind == table.Float || t.Kind == table.Double:
		s.observeFloats(t, values)
	case width == 4:
		low, high := int32(math.MaxInt32), int32(math.MinInt32)
		for ; len(values) >= 4; values = values[4:] {
			low, high = min(low, table.Int32(values)), max(high, table.Int32(values))
		}
		s.widen(t, table.AppendInt32(nil, low), table.AppendInt32(nil, high))
	case width == 8:
		low, high := int64(math.MaxInt64), int64(math.MinInt64)
		for ; len(values) >= 8; values = values[8:] {
			low, high = min(low, table.Int64(values)), max(high, table.Int64(values))
		}
		s.widen(t, table.AppendInt64(nil, low), table.AppendInt64(nil, high))
	case width == 1:
		s.widen(t, table.AppendBool(nil, bytes.IndexByte(values, 0) < 0), table.AppendBool(nil, bytes.IndexByte(values, 1) >= 0))
	default:
		for ; len(values) > 0; values = values[width:] {
			s.widen(t, values[:width], values[:width])
		}
	}
}

func (s *Stats) observeFloats(t table.Type, values []byte) {
	low, high := math.Inf(1), math.Inf(-1)
	for width := t.Width(); len(values) > 0; values = values[width:] {
		if value := floatOf(values[:width]); value == value {
			low, high = min(low, value), max(high, value)
		} else {
			s.NaNs++
		}
	}
	switch {
	case low > high:
	case t.Kind == table.Float:
		s.widen(t, table.AppendFloat(nil, float32(low)), table.AppendFloat(nil, float32(high)))
	default:
		s.widen(t, table.AppendDouble(nil, low), table.AppendDouble(nil, high))
	}
}

func floatOf(cell []byte) float64 {
	if len(cell) == 4 {
		return float64(table.Float32(cell))
	}
	return table.Float64(cell)
}

func byteBounds(values []byte) (low, high []byte) {
	for first := true; len(values) > 0; first = false {
		end := table.LengthSize + int(table.Int32(values))
		value := values[table.LengthSize:end]
		switch {
		case first:
			low, high = value, value
		case bytes.Compare(value, low) < 0:
			low = value
		case bytes.Compare(value, high) > 0:
			high = value
		}
		values = values[end:]
	}
	return low, high
}

func (s *Stats) widen(t table.Type, low, high []byte) {
	if s.Min == nil || compareCells(t, low, s.Min) < 0 {
		s.Min = append(s.Min[:0], low...)
	}
	if s.Max == nil || compareCells(t, high, s.Max) > 0 {
		s.Max = append(s.Max[:0], high...)
	}
}

func compareCells(t table.Type, a, b []byte) int {
	switch width := t.Width(); {
	case width == 0:
		return bytes.Compare(table.Bytes(a), table.Bytes(b))
	case t.Kind == table.Float || t.Kind == table.Double: // -0 sorts before +0
		return cmp.Or(cmp.Compare(floatOf(a), floatOf(b)), cmp.Compare(int8(a[width-1]), int8(b[width-1])))
	case width == 4:
		return cmp.Compare(table.Int32(a), table.Int32(b))
	case width == 8:
		return cmp.Compare(table.Int64(a), table.Int64(b))
	default: // big-endian two's complement
		return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a[1:], b[1:]))
	}
}
