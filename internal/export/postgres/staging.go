package postgres

import (
	"context"
	"iter"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/export"
	"github.com/tailrace-cdc/tailrace/internal/postgres"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// staging implements export.Staging. It is unlogged, so it costs no WAL and no publication has it.
type staging struct{ *transaction }

func (s staging) Quoted() string {
	return postgres.Qualified(table.Name{Namespace: s.target.Namespace, Table: s.key.String()})
}

// granteesQuery finds those whom default privileges let read a new table.
const granteesQuery = `
SELECT DISTINCT CASE WHEN a.grantee = 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
FROM pg_catalog.pg_class c, pg_catalog.aclexplode(c.relacl) a WHERE c.oid = $1::text::regclass AND a.grantee <> c.relowner`

func (t *transaction) Stage(ctx context.Context) (export.Staging, error) {
	s := staging{t}
	// Selecting from a row of NULLs gives the target's types and collations, and needs no right to read it.
	create := "DROP TABLE IF EXISTS " + s.Quoted() + "; CREATE UNLOGGED TABLE " + s.Quoted() + " WITH (autovacuum_enabled = off) AS SELECT " +
		export.List(t.columns, "%s", ", ") + ", 0::int8 AS " + export.Origin + " FROM (SELECT (NULL::" + t.target.Quoted + ").*) t WITH NO DATA"
	t.staged = true
	err := t.aside.Do(ctx, begin, func(tx pgx.Tx) error {
		if err := tx.Conn().PgConn().Exec(ctx, create).Close(); err != nil {
			return err
		}
		grantees, err := postgres.SelectValues[string](ctx, tx, granteesQuery, s.Quoted())
		for i := 0; i < len(grantees) && err == nil; i++ {
			_, err = tx.Exec(ctx, "REVOKE ALL ON "+s.Quoted()+" FROM "+grantees[i])
		}
		return err
	})
	if postgres.Code(err) != "" && !problem.IsTransient(err) {
		t.staged = false
		return nil, nil
	}
	return s, err
}

func (s staging) Fill(ctx context.Context, chunks iter.Seq[*export.Chunk]) error {
	session := newSession(s.server)
	defer session.Close()
	return session.Do(ctx, begin, func(tx pgx.Tx) error {
		return s.copyIn(ctx, tx, s.Quoted(), export.List(s.columns, "%s, ", "")+export.Origin, chunks)
	})
}

func (s staging) Prepare(byOrigin bool) []string {
	if byOrigin {
		return []string{"CREATE INDEX ON " + s.Quoted() + " (" + export.Origin + ")", "ANALYZE " + s.Quoted()}
	}
	return []string{"ANALYZE " + s.Quoted()}
}

// dropStaging waits a while for the transaction's lock, which a broken connection may still hold.
func (t *transaction) dropStaging() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	for !t.dropIfFree(ctx, t.key, staging{t}.Quoted()) {
		if time.Sleep(20 * time.Millisecond); ctx.Err() != nil {
			slog.Warn("the staging table is left for the next export to remove", "table", staging{t}.Quoted())
			return
		}
	}
}

// dropIfFree drops a staging table unless an export has its lock.
func (d *Database) dropIfFree(ctx context.Context, key export.Key, quoted string) (dropped bool) {
	err := d.aside.Do(ctx, begin+"SET LOCAL lock_timeout = '2s';", func(tx pgx.Tx) error {
		if err := tx.QueryRow(ctx, "SELECT pg_catalog.pg_try_advisory_xact_lock($1)", int64(key)).Scan(&dropped); err != nil || !dropped {
			return err
		}
		_, err := tx.Exec(ctx, "DROP TABLE IF EXISTS "+quoted)
		return err
	})
	return dropped && err == nil
}

// sweep removes the staging tables of exports that have died. It may fail, since the next tries again.
func (d *Database) sweep(ctx context.Context) {
	var left []*object
	_ = d.aside.Do(ctx, postgres.Poll, func(tx pgx.Tx) (err error) {
		left, err = postgres.Select[object](ctx, tx, relationsQuery+" AND c.relpersistence = 'u' AND pg_catalog.starts_with(c.relname, $1) AND pg_catalog.pg_has_role(c.relowner, 'USAGE')", table.StagingPrefix)
		return err
	})
	for _, o := range left {
		if key, ours := export.KeyIn(o.Table); ours {
			d.dropIfFree(ctx, key, postgres.Qualified(o.name()))
		}
	}
}
