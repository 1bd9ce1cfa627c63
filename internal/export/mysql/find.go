// Package mysql exports to MySQL and MariaDB.
package mysql

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/export"
	"github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Database implements export.Database.
type Database struct {
	server *mysql.Server
	// aside is for all that is not part of the export's transaction.
	aside *mysql.Session
}

var _ export.Database = (*Database)(nil)

// New returns one that is not yet connected.
func New(server *mysql.Server) *Database { return &Database{server.ForWriting(), server.NewSession()} }

// Close implements export.Database.
func (d *Database) Close() { d.aside.Close() }

// Find implements export.Database.
func (d *Database) Find(ctx context.Context, name string, procedure bool) (target *export.Target, err error) {
	err = d.aside.Do(ctx, func(c *mysql.Conn) error {
		find := d.findTable
		if procedure {
			find = d.findProcedure
		}
		if target, err = find(ctx, c, name); err != nil {
			return err
		}
		target.Quoted, target.Rows = mysql.Qualified(target.Name), mysql.Qualified(target.Name)
		utc, err := c.Query(ctx, `SELECT CONVERT_TZ('2001-01-01', @@global.time_zone, '+00:00') = '2001-01-01' AND CONVERT_TZ('2001-07-01', @@global.time_zone, '+00:00') = '2001-07-01'`)
		target.UTC = err == nil && utc[0][0] == "1"
		for _, column := range target.Columns { // instants are sent with the session in UTC
			if d.server.OwnZone && column.Type.Kind == table.TimestampTZ {
				column.Type.Kind = table.Timestamp
			}
			column.Staged = column.Type.Kind == table.TimestampTZ && !target.UTC
		}
		return err
	})
	return target, err
}

func (d *Database) names(text string, name table.Name) bool {
	return name.Namespace == d.server.Database && name.Table == text || name.String() == text
}

func (d *Database) findTable(ctx context.Context, c *mysql.Conn, name string) (*export.Target, error) {
	var known []string
	catalog, err := mysql.ReadTables(ctx, c, func(t *mysql.Table) bool {
		known = append(known, t.Table, t.String())
		return d.names(name, t.Name)
	})
	if err != nil {
		return nil, err
	} else if len(catalog.Selected) == 0 {
		return nil, problem.New("the database has no table named %s that %s may use", name, catalog.Account).
			Fix("%s", problem.Suggest(name, slices.DeleteFunc(known, func(other string) bool { return other == name }), "create it first, grant INSERT on it, or name it as DATABASE.NAME"))
	}
	t := catalog.Selected[0]
	database, own := mysql.Literal(t.Namespace), mysql.Literal(t.Table)
	facts, err := c.Query(ctx, `SELECT (SELECT TRANSACTIONS FROM information_schema.ENGINES WHERE ENGINE = `+mysql.Literal(t.Engine)+`),
		(SELECT CONCAT(CONSTRAINT_SCHEMA, '.', TABLE_NAME) FROM information_schema.REFERENTIAL_CONSTRAINTS WHERE UNIQUE_CONSTRAINT_SCHEMA = `+database+` AND REFERENCED_TABLE_NAME = `+own+`
			AND DELETE_RULE IN ('CASCADE', 'SET NULL') AND (CONSTRAINT_SCHEMA <> `+database+` OR TABLE_NAME <> `+own+`) LIMIT 1),
		EXISTS (SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = `+database+` AND EVENT_OBJECT_TABLE = `+own+`)`)
	switch {
	case err != nil:
		return nil, err
	case t.Kind == "VIEW":
		return nil, problem.New("%s is a view, so its writes may not be all or nothing", t.Name).Fix("export to the table that holds the rows")
	case facts[0][0] != "YES":
		return nil, problem.New("%s is a %s table, which cannot undo a failed export", t.Name, t.Engine).Fix("ALTER TABLE %s ENGINE = InnoDB;", mysql.Qualified(t.Name))
	}
	target := &export.Target{Name: t.Name, Cascades: facts[0][1]}
	for _, column := range t.Columns {
		described := describe(column)
		described.Required = column.NotNull && !column.Counter && facts[0][2] == "0" // a trigger may fill in a NULL
		target.Columns = append(target.Columns, described)
	}
	target.Unique, err = uniqueKeys(ctx, c, t.Name)
	return target, err
}

func uniqueKeys(ctx context.Context, c *mysql.Conn, name table.Name) ([][]string, error) {
	rows, err := c.Query(ctx, "SELECT SEQ_IN_INDEX, COLUMN_NAME FROM information_schema.STATISTICS WHERE NON_UNIQUE = 0 AND TABLE_SCHEMA = "+mysql.Literal(name.Namespace)+
		" AND TABLE_NAME = "+mysql.Literal(name.Table)+" ORDER BY INDEX_NAME <> 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX")
	keys := [][]string{}
	for _, row := range rows {
		if row[0] == "1" {
			keys = append(keys, nil)
		}
		keys[len(keys)-1] = append(keys[len(keys)-1], row[1])
	}
	return keys, err
}

func describe(column *mysql.Column) *export.Column {
	c := &export.Column{
		Name: column.Name, Quoted: mysql.Identifier(column.Name), Type: column.LakeType(), Declared: column.Declared, Digits: -1,
		Generated: column.Virtual || column.Stored, Bits: column.Type == "bit", Clock: column.Type == "time", Native: column,
	}
	for _, ending := range []string{"char", "text", "binary", "blob", "set"} {
		c.Text = c.Text || strings.HasSuffix(column.Type, ending)
	}
	if class := column.Class(); class == mysql.Datetime || class == mysql.Timestamp || class == mysql.Time {
		c.Digits = column.Scale
	}
	return c
}

func (d *Database) findProcedure(ctx context.Context, c *mysql.Conn, name string) (*export.Target, error) {
	rows, err := c.Query(ctx, `SELECT SPECIFIC_SCHEMA, SPECIFIC_NAME, PARAMETER_MODE, PARAMETER_NAME, DATA_TYPE, DTD_IDENTIFIER, NUMERIC_PRECISION,
		coalesce(DATETIME_PRECISION, NUMERIC_SCALE), CHARACTER_SET_NAME FROM information_schema.PARAMETERS WHERE ROUTINE_TYPE = 'PROCEDURE' ORDER BY ORDINAL_POSITION`)
	target, known := &export.Target{}, []string{}
	for _, row := range rows {
		procedure := table.Name{Namespace: row[0], Table: row[1]}
		if known = append(known, procedure.Table); !d.names(name, procedure) {
			continue
		} else if row[2] != "IN" {
			return nil, problem.New("%s has parameters that are OUT", procedure).Fix("call it from a procedure that has one IN parameter for each column")
		}
		precision, _ := strconv.Atoi(row[6]) // NULL is 0
		scale, _ := strconv.Atoi(row[7])
		target.Name, target.Call = procedure, "CALL "+mysql.Qualified(procedure)
		target.Columns = append(target.Columns, describe(&mysql.Column{Name: row[3], Type: strings.ToLower(row[4]), Declared: row[5], Precision: precision, Scale: scale, Charset: row[8]}))
	}
	if err == nil && target.Call == "" {
		err = problem.New("the database has no procedure named %s that has parameters and that this user may call", name).Fix("%s", problem.Suggest(name, known, "create it first, or grant EXECUTE on it"))
	}
	return target, err
}
