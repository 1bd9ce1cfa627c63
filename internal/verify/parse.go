package verify

import (
	"bytes"
	"encoding/hex"
	"math/big"
	"strconv"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// parse appends the cell for a value as a source prints it, or reports that the lake could not hold it.
// These share nothing with the decoders of copies and logs, so that a fault in one of those shows.
type parse func(dst, text []byte) (_ []byte, ok bool)

func parserOf(t table.Type) parse {
	if t.List {
		return parseList(parserOf(t.Element()))
	}
	switch t.Kind {
	case table.Bool:
		return func(dst, text []byte) ([]byte, bool) { return table.AppendBool(dst, string(text) == "t"), true }
	case table.Int:
		return func(dst, text []byte) ([]byte, bool) {
			number, err := strconv.Atoi(string(text))
			return table.AppendInt32(dst, int32(number)), err == nil && number == int(int32(number))
		}
	case table.Long:
		return func(dst, text []byte) ([]byte, bool) {
			number, err := strconv.Atoi(string(text))
			return table.AppendInt64(dst, int64(number)), err == nil
		}
	case table.Float:
		return func(dst, text []byte) ([]byte, bool) {
			number, err := strconv.ParseFloat(string(text), 32)
			return table.AppendFloat(dst, float32(number)), err == nil
		}
	case table.Double:
		return func(dst, text []byte) ([]byte, bool) {
			number, err := strconv.ParseFloat(string(text), 64)
			return table.AppendDouble(dst, number), err == nil
		}
	case table.Decimal:
		return parseDecimal(t)
	case table.Date, table.Timestamp, table.TimestampTZ:
		return parseTime(t.Kind)
	case table.Binary:
		return func(dst, text []byte) ([]byte, bool) {
			dst, start := table.BeginBytes(dst)
			dst, err := hex.AppendDecode(dst, bytes.TrimPrefix(text, []byte(`\x`)))
			return table.EndBytes(dst, start), err == nil
		}
	default:
		return func(dst, text []byte) ([]byte, bool) { return table.AppendBytes(dst, text), true }
	}
}

func parseDecimal(t table.Type) parse {
	var digits []byte
	return func(dst, text []byte) ([]byte, bool) {
		whole, fraction, _ := bytes.Cut(text, []byte("."))
		fraction = bytes.TrimRight(fraction, "0")
		digits = append(append(digits[:0], whole...), fraction...)
		for range t.Scale - len(fraction) {
			digits = append(digits, '0')
		}
		if len(fraction) > t.Scale || len(bytes.TrimLeft(digits, "-0")) > t.Precision {
			return dst, false
		}
		if t.Width() <= 8 {
			unscaled, err := strconv.Atoi(string(digits))
			return t.AppendUnscaled(dst, int64(unscaled)), err == nil
		}
		if unscaled, ok := new(big.Int).SetString(string(digits), 10); ok {
			return t.AppendBigUnscaled(dst, unscaled), true
		}
		return dst, false
	}
}

// parseTime reads year, month, day, hour, minute, second and fraction in UTC, whatever stands between them.
func parseTime(kind table.Kind) parse {
	return func(dst, text []byte) ([]byte, bool) {
		var parts [7]int
		part, fractionDigits := 0, 0
		for _, c := range text {
			if '0' <= c && c <= '9' {
				parts[part], fractionDigits = 10*parts[part]+int(c-'0'), fractionDigits+part/6
			} else if part++; c == '+' || part == len(parts) {
				break
			}
		}
		for range 9 - fractionDigits {
			parts[6] *= 10
		}
		if bytes.HasSuffix(text, []byte("BC")) {
			parts[0] = 1 - parts[0]
		}
		instant := time.Date(parts[0], time.Month(parts[1]), parts[2], parts[3], parts[4], parts[5], parts[6], time.UTC)
		switch {
		case string(text) == "infinity":
			instant = time.UnixMicro(table.LastInstant)
		case string(text) == "-infinity":
			instant = time.UnixMicro(table.FirstInstant)
		case parts == [7]int{}:
			return dst, true
		case parts[1] == 0 || parts[2] == 0 || parts[2] > 28 && instant.Day() != parts[2]:
			return dst, false
		}
		if kind == table.Date {
			return table.AppendInt32(dst, int32(instant.Unix()/(24*60*60))), true
		}
		return table.AppendInt64(dst, instant.UnixMicro()), true
	}
}

func parseList(parseElement parse) parse {
	var element []byte
	return func(dst, text []byte) (_ []byte, ok bool) {
		if ok = bytes.HasPrefix(text, []byte("{")) && !bytes.HasPrefix(text, []byte("{{")); !ok || len(text) == 2 {
			return append(dst, table.ListStart), ok
		}
		dst, element = append(dst, table.ListStart), element[:0]
		var inQuotes, wasQuoted, escaped bool
		for _, c := range text[1:] {
			switch {
			case escaped:
				element, escaped = append(element, c), false
			case c == '\\':
				escaped = true
			case c == '"':
				inQuotes, wasQuoted = !inQuotes, true
			case inQuotes || c != ',' && c != '}':
				element = append(element, c)
			case !wasQuoted && string(element) == "NULL":
				dst, element = append(dst, table.NullElement), element[:0]
			default:
				if dst, ok = parseElement(append(dst, table.Element), element); !ok {
					return dst, false
				}
				element, wasQuoted = element[:0], false
			}
		}
		return dst, true
	}
}
