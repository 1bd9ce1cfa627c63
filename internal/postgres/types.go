package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tailrace-cdc/tailrace/internal/problem"
)

// Type is a row of pg_type, with what its values' text depends on.
type Type struct {
	OID  int64
	Kind string // typtype
	// Base and Typmod are a domain's. Element is an array's.
	Base, Element int64
	Typmod        int32
	Delimiter     string
	// Parts are the types of a composite's fields, or a range's bounds.
	Parts []int64
	// Labels is an enum's labels, each with the transaction that wrote it.
	Labels string
	// Editors are the transactions that are renaming a label, or tried to.
	Editors []int64
	// Length is the size of its values, or negative if that varies.
	Length int
	// Pristine reports that its values have always printed as they do now, as far as the type itself goes.
	Pristine bool
	Category string // typcategory
	Name     string
}

// Types holds the types of some columns, and all the types that those are made of.
type Types map[int64]*Type

// int2vector and oidvector have an element type, but do not print as arrays.
const typesQuery = `
SELECT t.oid::int8, t.typtype::text, t.typbasetype::int8,
	coalesce((SELECT e.oid::int8 FROM pg_type e WHERE e.oid = t.typelem AND e.typarray = t.oid), 0),
	t.typtypmod, t.typdelim::text,
	ARRAY(SELECT a.atttypid::int8 FROM pg_attribute a WHERE a.attrelid = t.typrelid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum)
		|| ARRAY(SELECT r.rngsubtype::int8 FROM pg_range r WHERE t.oid IN (r.rngtypid, r.rngmultitypid)),
	ARRAY(SELECT e.enumlabel || ':' || e.xmin::text FROM pg_enum e WHERE e.enumtypid = t.oid ORDER BY e.oid)::text,
	ARRAY(SELECT e.xmax::text::int8 FROM pg_enum e WHERE e.enumtypid = t.oid AND e.xmax::text <> '0'),
	t.typlen, t.typtype <> 'c' AND NOT (t.typnamespace = 'pg_catalog'::regnamespace AND t.typname ~ '^(reg|aclitem)')
		AND NOT EXISTS (SELECT FROM pg_enum e WHERE e.enumtypid = t.oid AND (e.xmin::text, e.cmin::text) <> (t.xmin::text, t.cmin::text)),
	t.typcategory::text, t.typname
FROM pg_type t WHERE t.oid = ANY ($1::int8[]::oid[])`

// ReadTypes describes the types of columns.
func ReadTypes(ctx context.Context, tx pgx.Tx, columns []*Column) (Types, error) {
	types, wanted := Types{}, map[int64]bool{}
	for _, column := range columns {
		wanted[column.TypeOID] = true
	}
	for len(wanted) > 0 {
		found, err := Select[Type](ctx, tx, typesQuery, sortedKeys(wanted))
		if err != nil {
			return nil, err
		}
		if len(found) < len(wanted) {
			return nil, problem.Transient(errors.New("a type was made or dropped just now"))
		}
		clear(wanted)
		for _, t := range found {
			types[t.OID] = t
		}
		for _, t := range found {
			for _, oid := range t.madeOf() {
				if types[oid] == nil {
					wanted[oid] = true
				}
			}
		}
	}
	return types, nil
}

func (t *Type) madeOf() []int64 {
	if inner := max(t.Base, t.Element); inner != 0 {
		return []int64{inner}
	}
	return t.Parts
}

// Closure returns a type and all that it is made of.
func (types Types) Closure(oid int64) []*Type {
	closure := []*Type{types[oid]}
	for _, inner := range types[oid].madeOf() {
		closure = append(closure, types.Closure(inner)...)
	}
	return closure
}

// underDomains returns the type that a domain is based on, with the modifier that applies to it.
func (types Types) underDomains(oid int64, typmod int32) (*Type, int32) {
	t := types[oid]
	for ; t.Base != 0; t = types[t.Base] {
		typmod = max(typmod, t.Typmod)
	}
	return t, typmod
}

// Declared names a column's type under any domains, such as int4 or bit(1).
func (types Types) Declared(column *Column) string {
	t, typmod := types.underDomains(column.TypeOID, column.Typmod)
	if t.OID == pgtype.BitOID {
		return fmt.Sprintf("bit(%d)", typmod)
	}
	return t.Name
}

// Meaning returns text that changes when a type would print other values for the same stored bytes.
func (types Types) Meaning(oid int64) (meaning string) {
	for _, t := range types.Closure(oid) {
		if t.OID == pgtype.VarcharOID {
			meaning += fmt.Sprintln(pgtype.TextOID, t.Labels)
		} else if t.Base == 0 {
			meaning += fmt.Sprintln(t.OID, t.Labels)
		}
	}
	return meaning
}

// Shape returns text that changes when the columns would give other values for the same rows.
func (types Types) Shape(columns []*Column) string {
	var shape []byte
	for _, column := range columns {
		shape = fmt.Appendf(shape, "%d %q %d %t %q", column.Number, column.Name, column.Typmod, column.NotNull, column.Generated)
		for _, t := range types.Closure(column.TypeOID) {
			shape = fmt.Appendf(shape, " %d %s", t.OID, t.Labels)
		}
		shape = append(shape, '\n')
	}
	return string(shape)
}
