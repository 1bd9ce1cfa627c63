package mysql

import (
	"errors"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Class is a group of types whose values are decoded alike.
type Class int

// The classes.
const (
	Text Class = iota
	Binary
	Integer
	Float
	Double
	Decimal
	Date
	Datetime
	Timestamp
	Time
)

var classes = map[string]Class{
	"tinyint": Integer, "smallint": Integer, "mediumint": Integer, "int": Integer, "bigint": Integer, "year": Integer,
	"float": Float, "double": Double, "decimal": Decimal, "date": Date, "datetime": Datetime, "timestamp": Timestamp, "time": Time,
	"json": Text, "uuid": Text, "inet4": Text, "inet6": Text,
}

// Class returns the column's class.
func (c *Column) Class() Class {
	if class, ok := classes[c.Type]; ok {
		return class
	}
	if c.Charset == "" || c.Charset == "binary" {
		return Binary
	}
	return Text
}

// Unsigned reports whether an integer has no sign.
func (c *Column) Unsigned() bool { return c.Type == "year" || strings.Contains(c.Declared, "unsigned") }

// LakeType returns the type that the column has by default.
func (c *Column) LakeType() table.Type {
	switch class := c.Class(); {
	case c.Type == "bigint" && c.Unsigned():
		return table.Type{Kind: table.Decimal, Precision: 20}
	case c.Type == "bigint" || c.Type == "int" && c.Unsigned():
		return table.Type{Kind: table.Long}
	case class == Decimal && c.Precision <= table.MaxPrecision:
		return table.Type{Kind: table.Decimal, Precision: c.Precision, Scale: c.Scale}
	default:
		return table.Type{Kind: [...]table.Kind{
			Text: table.String, Binary: table.Binary, Integer: table.Int, Float: table.Float, Double: table.Double, Decimal: table.String,
			Date: table.Date, Datetime: table.Timestamp, Timestamp: table.TimestampTZ, Time: table.String,
		}[class]}
	}
}

// Layout is how a table's rows get into the lake.
type Layout struct {
	Schema  *table.Schema
	Columns []*Column
}

// NewLayout maps some of a table's columns to the lake.
func (c *Catalog) NewLayout(t *Table, columns []*Column, overrides table.Overrides) (*Layout, *problem.Problem) {
	if len(columns) == 0 || slices.ContainsFunc(columns, func(column *Column) bool { return !column.Readable }) {
		return nil, c.Unreadable(t.Name)
	}
	layout := &Layout{&table.Schema{Name: t.Name}, columns}
	for _, column := range columns {
		lake, class := column.LakeType(), column.Class()
		if chosen, ok := overrides.For(t.Name, column.Name); ok && chosen != lake {
			storesText := class == Text && strings.HasSuffix(column.Type, "char") || strings.HasSuffix(column.Type, "text")
			if lake = chosen; class == Binary || chosen.Kind == table.Decimal && class != Decimal || chosen.Kind == table.Binary && !storesText {
				return nil, problem.New("column %s cannot be stored as %s", column.Name, chosen).
					Fix("--type takes string for all but binary columns, decimal(p,s) for DECIMAL and binary for text")
			}
		}
		if layout.Schema.Index(column.Name) >= 0 {
			return nil, problem.New("two columns are named %s", column.Name).Fix("give each column a name of its own with AS")
		}
		zeroIsNull := (class == Date || class == Datetime || class == Timestamp) && lake.Kind != table.String
		layout.Schema.Columns = append(layout.Schema.Columns, table.Column{Name: column.Name, Type: lake, Required: column.NotNull && !zeroIsNull})
	}
	for _, column := range t.Key {
		layout.Schema.Key = append(layout.Schema.Key, slices.Index(columns, column))
	}
	if slices.Contains(layout.Schema.Key, -1) {
		layout.Schema.Key = nil
	}
	return layout, nil
}

// Decode appends the cell for a value. It appends nothing for one that becomes NULL.
type Decode func(dst, value []byte) ([]byte, error)

// ErrMalformed means that the server sent something other than what the catalog promised.
var ErrMalformed = errors.New("the value is not of the column's type")

// Explain turns a column's decoding error into a problem that names the row.
func (l *Layout) Explain(column int, err error, cell func(column int) []byte) error {
	if errors.Is(err, ErrMalformed) {
		return err
	}
	return l.Schema.Misfit(column, err, cell, table.String)
}
