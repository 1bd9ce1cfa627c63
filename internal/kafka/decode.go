package kafka

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"strconv"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// ErrMalformed means that a record is not as a capture writes it.
var ErrMalformed = errors.New("a record in Kafka is not as its capture wrote it")

var null = []byte("null")

// Envelope is a record's value in parts. Before and After start at their objects, and go on past them.
type Envelope struct {
	Op            byte
	Before, After []byte
}

// SplitEnvelope finds the parts of a value that a capture wrote. A quote inside a string is escaped, so no string can look like one of them.
func SplitEnvelope(value []byte) (e Envelope, ok bool) {
	e.Before, ok = bytes.CutPrefix(value, []byte(BeforePart))
	sourceEnd := bytes.LastIndexByte(value[:max(0, len(value)-1)], '}')
	op := sourceEnd + len(OpPart)
	if !ok || sourceEnd < 0 || op >= len(value) || string(value[sourceEnd:op]) != OpPart {
		return e, false
	}
	if e.After, ok = bytes.CutPrefix(e.Before, []byte("null"+AfterPart)); !ok {
		_, e.After, ok = bytes.Cut(e.Before, []byte("}"+AfterPart))
	}
	e.Op = value[op]
	return e, ok
}

// AppendRow reads an object with all columns. Those that blank reports, unless that is nil, become NULL.
func (c *Codec) AppendRow(rows *table.Batch, object []byte, blank func(column int) bool) (err error) {
	for column, label := range c.labels {
		if len(object) <= len(label) || !bytes.HasPrefix(object[1:], label) {
			return ErrMalformed
		}
		vector, t := &rows.Columns[column], c.Schema.Columns[column].Type
		start, dropped := len(vector.Data), blank != nil && blank(column)
		if dropped && t.Kind == table.Decimal { // it may be unavailable
			t.Kind = table.String
		}
		if vector.Data, object, err = cutValue(vector.Data, t, object[1+len(label):]); err != nil {
			return ErrMalformed
		}
		if dropped {
			vector.Data = vector.Data[:start]
		}
		vector.EndCell()
	}
	return nil
}

func cutValue(dst []byte, t table.Type, data []byte) (_, rest []byte, err error) {
	if rest, isNull := bytes.CutPrefix(data, null); isNull {
		return dst, rest, nil
	}
	switch {
	case len(data) < 2:
		return dst, nil, ErrMalformed
	case t.List:
		return cutList(dst, t.Element(), data)
	case t.Kind == table.String:
		return cutString(dst, data)
	}
	token, end := data[1:], bytes.IndexByte(data[1:], '"')
	if data[0] == '"' && end >= 0 {
		token, rest = token[:end], token[end+1:]
	} else {
		for end = 0; end < len(data) && data[end] != ',' && data[end] != '}' && data[end] != ']'; {
			end++
		}
		token, rest = data[:end], data[end:]
	}
	dst, err = appendScalar(dst, t, token)
	return dst, rest, err
}

func appendScalar(dst []byte, t table.Type, token []byte) ([]byte, error) {
	switch t.Kind {
	case table.Bool:
		return table.AppendBool(dst, string(token) == "true"), nil
	case table.Int, table.Date:
		number, err := parseInteger(token)
		return table.AppendInt32(dst, int32(number)), err
	case table.Long, table.Timestamp:
		number, err := parseInteger(token)
		return table.AppendInt64(dst, number), err
	case table.Float:
		number, err := strconv.ParseFloat(string(token), 32)
		return table.AppendFloat(dst, float32(number)), err
	case table.Double:
		number, err := strconv.ParseFloat(string(token), 64)
		return table.AppendDouble(dst, number), err
	case table.Decimal:
		return t.AppendDecimal(dst, token)
	case table.TimestampTZ:
		micros, err := parseInstant(token)
		return table.AppendInt64(dst, micros), err
	default:
		dst, start := table.BeginBytes(dst)
		dst, err := base64.StdEncoding.AppendDecode(dst, token)
		return table.EndBytes(dst, start), err
	}
}

// parseInteger spares most numbers the copy into a string.
func parseInteger(text []byte) (number int64, err error) {
	const safeDigits = 18
	for i, c := range text {
		if c-'0' > 9 || i == safeDigits {
			return strconv.ParseInt(string(text), 10, 64)
		}
		number = 10*number + int64(c-'0')
	}
	if len(text) == 0 {
		return 0, ErrMalformed
	}
	return number, nil
}

func parseInstant(text []byte) (micros int64, err error) {
	var instant time.Time
	end := 1 + bytes.IndexByte(text[min(1, len(text)):], '-')
	if end == len("2006") && text[0] != '-' {
		err = instant.UnmarshalText(text)
		return instant.UnixMicro(), err
	}
	year, err := strconv.Atoi(string(text[:min(end, len(text))]))
	if err != nil {
		return 0, err
	}
	const leapYear = 2000
	err = instant.UnmarshalText(append([]byte("2000"), text[end:]...))
	return instant.AddDate(year-leapYear, 0, 0).UnixMicro(), err
}

func cutList(dst []byte, element table.Type, data []byte) (_, rest []byte, err error) {
	if dst = append(dst, table.ListStart); data[1] == ']' {
		return dst, data[2:], nil
	}
	for len(data) > 0 && data[0] != ']' && err == nil {
		mark := byte(table.Element)
		if bytes.HasPrefix(data[1:], null) {
			mark = table.NullElement
		}
		dst, data, err = cutValue(append(dst, mark), element, data[1:])
	}
	return dst, data[min(1, len(data)):], err
}

func cutString(dst, data []byte) (_, rest []byte, err error) {
	dst, start := table.BeginBytes(dst)
	for rest, end := data[1:], -1; data[0] == '"' && err == nil; {
		if end < 0 {
			if end = bytes.IndexByte(rest, '"'); end < 0 {
				break
			}
		}
		escape := bytes.IndexByte(rest[:end], '\\')
		if escape < 0 {
			return table.EndBytes(append(dst, rest[:end]...), start), rest[end+1:], nil
		}
		size := len(`\"`)
		if dst = append(dst, rest[:escape]...); rest[escape+1] != 'u' {
			dst = append(dst, rest[escape+1])
		} else if size = len(`\u001f`); escape+size <= end {
			dst, err = hex.AppendDecode(dst, rest[escape+size-2:escape+size])
		} else {
			break
		}
		rest, end = rest[escape+size:], end-escape-size
	}
	return dst, nil, ErrMalformed
}
