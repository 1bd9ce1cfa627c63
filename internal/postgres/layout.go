package postgres

import (
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Layout is how a table's rows get from the wire into the lake.
type Layout struct {
	Schema  *table.Schema
	Columns []*Column
	forms   []form
}

// form is how one column's values are decoded.
type form struct {
	lake table.Type
	// scalar is the type of the value or its elements, or 0 for one that is kept as it prints.
	scalar    int64
	delimiter byte
	// declared reports that every number fits the lake's decimal.
	declared  bool
	unencoded bool
}

// lakeKinds holds the types with a binary decoder. All others are strings, and must arrive as text.
var lakeKinds = map[int64]table.Kind{
	pgtype.BoolOID: table.Bool, pgtype.Int2OID: table.Int, pgtype.Int4OID: table.Int, pgtype.Int8OID: table.Long, pgtype.OIDOID: table.Long,
	pgtype.Float4OID: table.Float, pgtype.Float8OID: table.Double, pgtype.ByteaOID: table.Binary,
	pgtype.DateOID: table.Date, pgtype.TimestampOID: table.Timestamp, pgtype.TimestamptzOID: table.TimestampTZ,
	pgtype.NumericOID: table.String, pgtype.TextOID: table.String, pgtype.JSONBOID: table.String, pgtype.UUIDOID: table.String, pgtype.TimeOID: table.String,
}

// NewLayout maps columns to the lake. key holds indexes into columns.
func (c *Catalog) NewLayout(name table.Name, columns []*Column, key []int, overrides table.Overrides) (*Layout, *problem.Problem) {
	layout := &Layout{Schema: &table.Schema{Name: name, Key: key}, Columns: columns}
	for _, column := range columns {
		if layout.Schema.Index(column.Name) >= 0 {
			return nil, problem.New("two columns are named %s", column.Name).Fix("give each column a name of its own with AS")
		}
		f := c.Types.defaultForm(column)
		if chosen, ok := overrides.For(name, column.Name); ok {
			if f, ok = f.as(chosen); !ok {
				return nil, problem.New("column %s cannot be stored as %s", column.Name, chosen).
					Fix("--type takes string for any column, decimal(p,s) for numeric and binary for text")
			}
		}
		f.unencoded = c.Unencoded
		layout.forms = append(layout.forms, f)
		layout.Schema.Columns = append(layout.Schema.Columns, table.Column{Name: column.Name, Type: f.lake, Required: column.NotNull})
	}
	return layout, nil
}

func (types Types) defaultForm(column *Column) form {
	printed := form{lake: table.Type{Kind: table.String}}
	f := printed
	t, typmod := types.underDomains(column.TypeOID, column.Typmod)
	if t.Element != 0 {
		if t, typmod = types.underDomains(t.Element, typmod); t.Element != 0 {
			return printed // an array of a domain over an array
		}
		f.lake.List, f.delimiter = true, t.Delimiter[0]
	}
	oid := t.OID
	if t.Kind == "e" || oid == pgtype.VarcharOID || oid == pgtype.BPCharOID || oid == pgtype.NameOID || oid == pgtype.JSONOID {
		oid = pgtype.TextOID // their binary form is their text
	}
	if kind, ok := lakeKinds[oid]; ok {
		f.scalar, f.lake.Kind = oid, kind
	}
	if oid == pgtype.NumericOID && typmod >= 4 {
		// Since PostgreSQL 15 the scale can be negative, or larger than the precision.
		precision, scale := int((typmod-4)>>16), int((typmod-4)&0x7ff^0x400)-0x400
		if precision = max(precision-min(scale, 0), scale); precision <= table.MaxPrecision {
			f.lake.Kind, f.lake.Precision, f.lake.Scale, f.declared = table.Decimal, precision, max(scale, 0), true
		}
	}
	return f
}

// as returns the form that stores values as the type that a user chose.
func (f form) as(chosen table.Type) (_ form, ok bool) {
	switch {
	case chosen == f.lake:
		return f, true
	case chosen.Kind == table.Decimal:
		chosen.List = f.lake.List
		return form{lake: chosen, scalar: f.scalar, delimiter: f.delimiter}, f.scalar == pgtype.NumericOID
	case chosen.Kind == table.Binary:
		return form{lake: chosen, scalar: f.scalar}, f.scalar == pgtype.TextOID && !f.lake.List
	case f.scalar == pgtype.NumericOID && !f.lake.List:
		return form{lake: chosen, scalar: f.scalar}, true
	}
	return form{lake: chosen}, true
}

// Binary reports whether the column's binary form can be decoded.
func (l *Layout) Binary(column int) bool { return l.forms[column].scalar != 0 }

// IsText reports whether the server keeps a column's values as text, whatever the lake makes of them.
func (l *Layout) IsText(column int) bool { return l.forms[column].scalar == pgtype.TextOID }

// Delimiter returns what the server prints between a list's elements.
func (l *Layout) Delimiter(column int) byte { return l.forms[column].delimiter }

// AllBinary reports whether every column's binary form can be decoded.
func (l *Layout) AllBinary() bool {
	for column := range l.forms {
		if !l.Binary(column) {
			return false
		}
	}
	return true
}
