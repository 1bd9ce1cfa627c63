// Package convert turns cells of one type into another's, text included. It never rounds a decimal or a time, and never guesses.
package convert

import (
	"bytes"
	"encoding/hex"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Options settles what values leave open.
type Options struct {
	// DateOrder is dmy or mdy, for dates that do not begin with their year.
	DateOrder    string
	DecimalComma bool
	// Zone is where times without one are. If it is nil, none can be converted to or from an instant.
	Zone *time.Location
	// EpochMillis reads an integer as a time, and SpacedHex a text as bytes, as Sqoop writes them.
	EpochMillis, SpacedHex bool
}

// Func appends the cell for one that is not NULL. Its errors are problems whose cause follows the value in a sentence.
// One goroutine may use it.
type Func func(dst, cell []byte) ([]byte, error)

// Apply fills a vector with another's cells, or returns the row that cannot be converted.
func (f Func) Apply(into, from *table.Vector) (row int, err error) {
	into.Data, into.Ends = into.Data[:0], into.Ends[:0]
	for row := range from.Ends {
		if cell := from.Cell(row); len(cell) > 0 {
			if into.Data, err = f(into.Data, cell); err != nil {
				return row, err
			}
		}
		into.EndCell()
	}
	return 0, nil
}

// New returns the conversion between two types, or nil if cells stay as they are.
func (o Options) New(from, to table.Type) Func {
	switch {
	case from.List && to.List:
		return eachElement(from, o.New(from.Element(), to.Element()))
	case to.List:
		return refuse(problem.New("is not a list").Fix("give the column a list"))
	case from.List && to.Kind != table.String:
		return refuse(problem.New("is a list").Fix("use an array, JSON or text column"))
	case from.List:
		return func(dst, cell []byte) ([]byte, error) {
			dst, start := table.BeginBytes(dst)
			return table.EndBytes(from.AppendJSON(dst, cell), start), nil
		}
	case to.Kind == table.String && (from.Kind == table.String || from.Kind == table.Binary):
		return checkText
	case from == to:
		return nil
	}
	if direct := o.direct(from, to); direct != nil {
		return direct
	}
	parse := o.parser(to)
	var text []byte
	return func(dst, cell []byte) ([]byte, error) {
		if from.Kind == table.String {
			return parse(dst, table.Bytes(cell))
		}
		if text = from.AppendSQL(text[:0], cell, true); from.Kind == table.Bool && to.Kind == table.String {
			text = strconv.AppendBool(text[:0], cell[0] != 0)
		}
		return parse(dst, text)
	}
}

// direct returns a conversion that cannot go through text, if the types have one.
func (o *Options) direct(from, to table.Type) Func {
	timed := to.Kind == table.Date || to.Kind == table.Timestamp || to.Kind == table.TimestampTZ
	if from.Kind != table.String {
		o.DecimalComma, o.SpacedHex = false, false
	}
	switch {
	case from.Kind == table.Long && timed && o.EpochMillis:
		return func(dst, cell []byte) ([]byte, error) {
			if millis := table.Int64(cell); millis*1000/1000 == millis {
				return o.appendTime(dst, to.Kind, millis*1000, true)
			}
			return dst, errRange
		}
	case (from.Kind == table.Long || from.Kind == table.Int) && timed:
		return refuse(problem.New("is a number, and the column takes times").Fix("if it counts milliseconds since 1970, as Sqoop's do, give --epoch-millis"))
	case from.Kind == table.Float && to.Kind == table.Double:
		return func(dst, cell []byte) ([]byte, error) {
			return table.AppendDouble(dst, float64(table.Float32(cell))), nil
		}
	case from.Kind == table.Double && to.Kind == table.Decimal:
		parse := o.parser(to)
		return func(dst, cell []byte) ([]byte, error) {
			if exact, err := parse(dst, strconv.AppendFloat(nil, table.Float64(cell), 'e', -1, 64)); err == nil {
				return exact, nil
			}
			return parse(dst, strconv.AppendFloat(nil, table.Float64(cell), 'e', 14, 64)) // digits past the 15th are the noise of sums
		}
	}
	return nil
}

func refuse(cause *problem.Problem) Func {
	return func(dst, _ []byte) ([]byte, error) { return dst, cause }
}

var errNotUTF8 = problem.New("is not UTF-8").Fix("name the file's character set with --encoding, such as windows-1252")

func checkText(dst, cell []byte) ([]byte, error) {
	if !utf8.Valid(table.Bytes(cell)) {
		return dst, errNotUTF8
	}
	return append(dst, cell...), nil
}

func eachElement(from table.Type, convert Func) Func {
	if convert == nil {
		return nil
	}
	return func(dst, cell []byte) (_ []byte, err error) {
		dst = append(dst, table.ListStart)
		for element := range from.Elements(cell) {
			if len(element) == 0 {
				dst = append(dst, table.NullElement)
			} else if dst, err = convert(append(dst, table.Element), element); err != nil {
				break
			}
		}
		return dst, err
	}
}

// parser returns what reads a scalar from text. It is a Func but for that.
func (o Options) parser(to table.Type) Func {
	switch to.Kind {
	case table.Bool:
		return parseBool
	case table.Date, table.Timestamp, table.TimestampTZ:
		return func(dst, text []byte) ([]byte, error) { return o.parseTime(dst, to.Kind, bytes.TrimSpace(text)) }
	case table.Binary:
		return o.parseBytes
	case table.String:
		return func(dst, text []byte) ([]byte, error) { return table.AppendBytes(dst, text), nil }
	}
	return (&numbers{Type: to, decimalComma: o.DecimalComma}).parse
}

var errNotBool = problem.New("is neither true nor false").Fix("write true, t, yes, y, on or 1, or their opposites")

func parseBool(dst, text []byte) ([]byte, error) {
	if value, ok := truth(bytes.TrimSpace(text)); ok {
		return table.AppendBool(dst, value), nil
	}
	return dst, errNotBool
}

func truth(text []byte) (value, ok bool) {
	var lower [5]byte
	for i := range min(len(text), len(lower)) {
		lower[i] = text[i] | 0x20
	}
	switch string(lower[:min(len(text), len(lower))]) {
	case "true", "t", "yes", "y", "on", "1":
		value, ok = true, true
	case "false", "f", "no", "n", "off", "0":
		ok = true
	}
	return value, ok && len(text) <= len(lower) && text[0] >= '0'
}

var errNotHex = problem.New("is not pairs of hexadecimal digits").Fix(`write bytes as \x0aff`)

func (o Options) parseBytes(dst, text []byte) (_ []byte, err error) {
	digits, isHex := bytes.CutPrefix(text, []byte(`\x`))
	if o.SpacedHex {
		digits = bytes.ReplaceAll(digits, []byte(" "), nil)
	} else if !isHex {
		return table.AppendBytes(dst, text), nil
	}
	dst, start := table.BeginBytes(dst)
	if dst, err = hex.AppendDecode(dst, digits); err != nil {
		return dst, errNotHex
	}
	return table.EndBytes(dst, start), nil
}
