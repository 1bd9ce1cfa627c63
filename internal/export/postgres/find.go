// Package postgres exports to PostgreSQL.
package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/export"
	"github.com/tailrace-cdc/tailrace/internal/postgres"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Database implements export.Database.
type Database struct {
	server *postgres.Server
	// aside is for all that is not part of the export's transaction.
	aside *postgres.Session
}

var _ export.Database = (*Database)(nil)

// New returns one that is not yet connected.
func New(server *postgres.Server) *Database { return &Database{server, newSession(server)} }

func newSession(server *postgres.Server) *postgres.Session {
	session := server.NewSession()
	session.AsUser = true
	return session
}

// Close implements export.Database.
func (d *Database) Close() { d.aside.Close() }

// object is a relation or a routine. Visible ones are found by the search path.
type object struct {
	OID                    int64
	Namespace, Table, Kind string
	Visible                bool
}

func (o *object) name() table.Name { return table.Name{Namespace: o.Namespace, Table: o.Table} }

// attribute is a column or a parameter.
type attribute struct {
	Name, Declared      string
	TypeOID             int64
	Typmod              int32
	Required, Generated bool
}

const (
	relationsQuery = `
SELECT c.oid::int8, n.nspname, c.relname, c.relkind::text, pg_catalog.pg_table_is_visible(c.oid) IS TRUE
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'`

	routinesQuery = `
SELECT p.oid::int8, n.nspname, p.proname, p.prokind::text, pg_catalog.pg_function_is_visible(p.oid) IS TRUE
FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace
WHERE p.prokind IN ('f', 'p') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'`

	// A trigger may fill in a NULL.
	columnsQuery = `
SELECT a.attname, pg_catalog.format_type(a.atttypid, a.atttypmod), a.atttypid::int8, a.atttypmod,
	a.attnotnull AND NOT EXISTS (SELECT FROM pg_catalog.pg_trigger g WHERE g.tgrelid = a.attrelid AND NOT g.tgisinternal), a.attgenerated <> ''
FROM pg_catalog.pg_attribute a WHERE a.attrelid = $1::int8::oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`

	// For a parameter, Generated marks one that cannot be given a value.
	parametersQuery = `
SELECT coalesce(nullif(a.name, ''), '$' || a.number), pg_catalog.format_type(a.type, -1), a.type::int8, -1, false, coalesce(a.mode NOT IN ('i', 'b'), false)
FROM pg_catalog.pg_proc p, unnest(coalesce(p.proallargtypes, p.proargtypes::oid[]), p.proargmodes, p.proargnames) WITH ORDINALITY a (type, mode, name, number)
WHERE p.oid = $1::int8::oid AND (p.prokind = 'p' OR coalesce(a.mode NOT IN ('o', 't'), true)) ORDER BY a.number`

	// An inheritance child or a partition has keys of its own.
	surroundingsQuery = `
SELECT coalesce((SELECT k.conrelid::regclass::text FROM pg_catalog.pg_constraint k WHERE k.contype = 'f' AND k.confdeltype IN ('c', 'n', 'd') AND k.conrelid <> ALL (family)
		AND k.confrelid = ANY (family) LIMIT 1), ''),
	EXISTS (SELECT FROM pg_catalog.pg_class c WHERE c.oid = ANY (family) AND c.relkind = 'f'),
	extract(timezone FROM timestamptz '2001-01-01') = 0 AND extract(timezone FROM timestamptz '2001-07-01') = 0
FROM (SELECT ARRAY(SELECT relid::oid FROM pg_catalog.pg_partition_tree($1::int8::oid)) || $1::int8::oid) f (family)`
)

// Find implements export.Database.
func (d *Database) Find(ctx context.Context, name string, procedure bool) (target *export.Target, err error) {
	objects, attributes, what := relationsQuery, columnsQuery, "table"
	if procedure {
		objects, attributes, what = routinesQuery, parametersQuery, "procedure"
	}
	err = d.aside.Do(ctx, postgres.Read, func(tx pgx.Tx) error {
		all, err := postgres.Select[object](ctx, tx, objects)
		if err != nil {
			return err
		}
		found, err := choose(all, name, what)
		if err != nil {
			return err
		}
		if target, err = describe(ctx, tx, found, procedure); err == nil {
			target.Columns, err = readColumns(ctx, tx, attributes, found.OID)
		}
		return err
	})
	if err == nil && procedure && (len(target.Columns) == 0 || slices.ContainsFunc(target.Columns, func(c *export.Column) bool { return c.Generated })) {
		err = problem.New("%s has no parameters, or some that are OUT or VARIADIC", target.Name).Fix("call it from a procedure that has one IN parameter for each column")
	}
	return target, err
}

func choose(all []*object, name, what string) (*object, error) {
	var found []*object
	var names []string
	for _, o := range all {
		if names = append(names, o.name().String()); o.Visible {
			names = append(names, o.Table)
		}
		if o.Visible && o.Table == name || o.name().String() == name {
			found = append(found, o)
		}
	}
	if len(found) > 1 {
		return nil, problem.New("%d %ss are named %s", len(found), what, name).Fix("give the one that you mean a name of its own")
	} else if len(found) == 0 {
		return nil, problem.New("the database has no %s named %s", what, name).Fix("%s", problem.Suggest(name, names, "create it first, or name it as SCHEMA.NAME"))
	}
	return found[0], nil
}

func describe(ctx context.Context, tx pgx.Tx, o *object, procedure bool) (*export.Target, error) {
	t := &export.Target{Name: o.name(), Quoted: postgres.Qualified(o.name())}
	if t.Rows = t.Quoted; o.Kind == postgres.Plain {
		t.Rows = "ONLY " + t.Quoted
	}
	var foreign bool
	oid := o.OID
	if procedure {
		t.Call, oid = map[string]string{"p": "CALL ", "f": "SELECT "}[o.Kind]+t.Quoted, 0
	}
	if err := tx.QueryRow(ctx, surroundingsQuery, oid).Scan(&t.Cascades, &foreign, &t.UTC); err != nil {
		return nil, err
	}
	if !procedure && (foreign || o.Kind != postgres.Plain && o.Kind != postgres.Partitioned) {
		return nil, problem.New("%s is a view, or is or has a foreign table, so its writes may not be all or nothing", t.Name).Fix("export to the table that holds the rows")
	}
	return t, nil
}

func readColumns(ctx context.Context, tx pgx.Tx, query string, oid int64) (columns []*export.Column, err error) {
	attributes, err := postgres.Select[attribute](ctx, tx, query, oid)
	if err != nil {
		return nil, err
	}
	var typed []*postgres.Column
	for _, a := range attributes {
		typed = append(typed, &postgres.Column{TypeOID: a.TypeOID, Typmod: a.Typmod})
	}
	types, err := postgres.ReadTypes(ctx, tx, typed)
	for i := 0; i < len(attributes) && err == nil; i++ {
		a, in := attributes[i], types.Intake(typed[i])
		columns = append(columns, &export.Column{
			Name: a.Name, Quoted: postgres.Identifier(a.Name), Type: in.Type, Declared: a.Declared,
			Digits: in.Digits, Text: in.Text, Required: a.Required, Generated: a.Generated, Dated: in.Dated, Clock: types.Declared(typed[i]) == "time", Native: in,
		})
	}
	return columns, err
}
