package mysql

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/export"
	"github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// staging implements export.Staging.
type staging struct{ *transaction }

// quoted names a table beside the target.
func (t *transaction) quoted(name string) string {
	return mysql.Qualified(table.Name{Namespace: t.target.Namespace, Table: name})
}

func (s staging) Quoted() string { return s.quoted(s.key.String()) }

func (t *transaction) Stage(ctx context.Context) (export.Staging, error) {
	if t.token == "" {
		return nil, nil
	}
	s, definitions := staging{t}, ""
	for _, c := range t.columns {
		column := c.Native.(*mysql.Column)
		declared := column.Declared
		if column.Type == "enum" || column.Type == "set" { // the catalog garbles some labels
			declared = "text"
		}
		if column.Collation != "" && column.Type != "json" {
			declared += " COLLATE " + mysql.Identifier(column.Collation)
		}
		definitions += c.Quoted + " " + declared + " NULL, "
	}
	err := t.aside.Do(ctx, func(c *mysql.Conn) error {
		return c.Exec(ctx, "DROP TABLE IF EXISTS "+s.Quoted(), "CREATE TABLE "+s.Quoted()+" ("+definitions+export.Origin+" bigint PRIMARY KEY) ENGINE = InnoDB")
	})
	if mysql.Code(err) != 0 && !problem.IsTransient(err) {
		return nil, nil
	}
	return s, err
}

func (s staging) Fill(ctx context.Context, chunks iter.Seq[*export.Chunk]) error {
	w, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer w.conn.Close()
	if err = w.conn.Exec(ctx, "START TRANSACTION"); err == nil {
		err = w.load(ctx, s.Quoted(), append(s.columns[:len(s.columns):len(s.columns)], &export.Column{Quoted: export.Origin}), chunks)
	}
	if err != nil {
		return err
	}
	return w.conn.Exec(ctx, "COMMIT")
}

func (staging) Prepare(bool) []string { return nil }

func unlock(ctx context.Context, c *mysql.Conn, key export.Key) {
	_ = c.Exec(ctx, fmt.Sprintf("DO RELEASE_LOCK('%s')", key)) // it goes with the connection too
}

// dropIfFree drops an export's tables, unless its lock stays taken for some seconds.
func dropIfFree(ctx context.Context, c *mysql.Conn, key export.Key, seconds int, quoted ...string) error {
	if free, err := tryLock(ctx, c, key, seconds); err != nil {
		return err
	} else if !free {
		return export.ErrPending
	}
	defer unlock(ctx, c, key)
	return c.Exec(ctx, fmt.Sprint("SET lock_wait_timeout = ", max(1, seconds)), "DROP TABLE IF EXISTS "+strings.Join(quoted, ", "))
}

// sweep removes the tables of exports that have died. It may fail, since the next tries again.
func (d *Database) sweep(ctx context.Context) {
	_ = d.aside.Do(ctx, func(c *mysql.Conn) error {
		left, err := c.Query(ctx, "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES WHERE TABLE_NAME LIKE '"+table.StagingPrefix+"%'")
		for _, row := range left {
			if key, ours := export.KeyIn(row[1]); ours {
				_ = dropIfFree(ctx, c, key, 0, mysql.Qualified(table.Name{Namespace: row[0], Table: row[1]}))
			}
		}
		return err
	})
}
