package mysql

import (
	"encoding/hex"
	"math"
	"regexp"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/export"
	"github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Wires implements export.Transaction.
func (t *transaction) Wires() (bulk, literals export.Wire) {
	literals = export.Wire{Field: field(true), Start: func(int) string { return "(" }, Between: ",", End: "),", Null: "NULL"}
	if t.infile {
		return export.Wire{Field: field(false), Start: func(int) string { return "" }, Between: "\t", End: "\n", Null: `\N`}, literals
	}
	return literals, literals
}

var (
	errNotFinite = problem.New("is not a number that MySQL holds").Fix("make it NULL, or use a text column")
	errCalendar  = problem.New("is outside the years that MySQL holds").Fix("correct it, or use a text column")

	// zeroDate matches the dates that only MySQL has.
	zeroDate = regexp.MustCompile(`^\d{4}-(00-\d\d|\d\d-00)( \d\d:\d\d:\d\d(\.\d{1,6})?)?$`)
)

// field encodes for LOAD DATA, where bytes are in hexadecimal, or else as literals.
func field(literal bool) func(*export.Column) export.Field {
	protect := export.AppendEscaped
	if literal {
		protect = func(dst, text []byte) []byte { return append(dst, mysql.Literal(string(text))...) }
	}
	return func(c *export.Column) export.Field {
		if c == nil {
			c = &export.Column{Type: table.Type{Kind: table.Long}, Native: &mysql.Column{}}
		}
		t, isYear := c.Type, c.Native.(*mysql.Column).Type == "year"
		var text []byte
		return export.Field{
			Append: func(dst, cell []byte) ([]byte, error) {
				switch t.Kind {
				case table.String:
					return protect(dst, table.Bytes(cell)), nil
				case table.Binary:
					if literal {
						return append(hex.AppendEncode(append(dst, "X'"...), table.Bytes(cell)), '\''), nil
					}
					return hex.AppendEncode(dst, table.Bytes(cell)), nil
				case table.Float:
					return appendDouble(dst, float64(table.Float32(cell))) // the server reads a double, and narrows that
				case table.Double:
					return appendDouble(dst, table.Float64(cell))
				case table.Date, table.Timestamp, table.TimestampTZ:
					return appendTime(dst, t, cell, &text, protect)
				}
				if isYear && table.Int32(cell) < 100 { // the server would add a century
					if table.Int32(cell) != 0 {
						return dst, errCalendar
					}
					return append(dst, "0000"...), nil
				}
				return t.AppendSQL(dst, cell, false), nil
			},
			Word: func(dst, text []byte) ([]byte, bool) {
				return protect(dst, text), t.Kind >= table.Date && t.Kind <= table.TimestampTZ && zeroDate.Match(text)
			},
		}
	}
}

func appendDouble(dst []byte, value float64) ([]byte, error) {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return dst, errNotFinite
	}
	return strconv.AppendFloat(dst, value, 'e', -1, 64), nil
}

func appendTime(dst []byte, t table.Type, cell []byte, text *[]byte, protect func(dst, text []byte) []byte) ([]byte, error) {
	*text = t.AppendSQL((*text)[:0], cell, false)
	if end := len(*text) - len(" BC"); string((*text)[end:]) == " BC" && string((*text)[:5]) == "0001-" { // its year 0
		*text, (*text)[3] = (*text)[:end], '0'
	} else if (*text)[4] != '-' || string((*text)[end:]) == " BC" {
		return dst, errCalendar
	}
	return protect(dst, *text), nil
}
