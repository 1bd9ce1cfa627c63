package table

import (
	"encoding/hex"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"
)

// Format returns a cell that is not NULL as text. A list is a JSON array.
func (t Type) Format(cell []byte) string {
	if t.List {
		return string(t.AppendJSON(nil, cell))
	}
	switch t.Kind {
	case Bool:
		return strconv.FormatBool(cell[0] != 0)
	case Int:
		return strconv.Itoa(int(Int32(cell)))
	case Long:
		return strconv.FormatInt(Int64(cell), 10)
	case Float:
		return formatFloat(float64(Float32(cell)), 32)
	case Double:
		return formatFloat(Float64(cell), 64)
	case Decimal:
		return string(t.AppendDecimalText(nil, cell))
	case Date:
		return time.Unix(int64(Int32(cell))*secondsPerDay, 0).UTC().Format(time.DateOnly)
	case Timestamp:
		return time.UnixMicro(Int64(cell)).UTC().Format("2006-01-02T15:04:05.999999")
	case TimestampTZ:
		return time.UnixMicro(Int64(cell)).UTC().Format(time.RFC3339Nano)
	case Binary:
		return `\x` + hex.EncodeToString(Bytes(cell))
	default:
		return string(Bytes(cell))
	}
}

func formatFloat(value float64, bits int) string {
	switch size := math.Abs(value); {
	case math.IsInf(value, 1):
		return "Infinity"
	case math.IsInf(value, -1):
		return "-Infinity"
	case size == 0 || 1e-6 <= size && size < 1e21:
		return strconv.FormatFloat(value, 'f', -1, bits)
	}
	return strconv.FormatFloat(value, 'g', -1, bits)
}

// AppendJSON appends a cell as JSON. Decimals are strings, so that no parser rounds them.
func (t Type) AppendJSON(dst, cell []byte) []byte {
	if len(cell) == 0 {
		return append(dst, "null"...)
	}
	if t.List {
		dst = append(dst, '[')
		separator := ""
		for element := range t.Elements(cell) {
			dst = t.Element().AppendJSON(append(dst, separator...), element)
			separator = ","
		}
		return append(dst, ']')
	}
	text := t.Format(cell)
	switch t.Kind {
	case Bool, Int, Long:
		return append(dst, text...)
	case Float, Double:
		if json.Valid([]byte(text)) {
			return append(dst, text...)
		}
	}
	return AppendJSONString(dst, text)
}

// AppendJSONString appends text as a JSON string.
func AppendJSONString(dst []byte, text string) []byte {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\<>&`, r) }) {
		return append(append(append(dst, '"'), text...), '"')
	}
	quoted, _ := json.Marshal(text) // a string always marshals
	return append(dst, quoted...)
}
