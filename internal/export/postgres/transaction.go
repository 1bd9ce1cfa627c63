package postgres

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/internal/export"
	"github.com/tailrace-cdc/tailrace/internal/postgres"
	"github.com/tailrace-cdc/tailrace/internal/problem"
)

// begin leaves synchronous_commit as the role has it. By the name, an incremental import knows it for a writer.
const begin = "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE; SET LOCAL application_name = 'tailrace export';"

// transaction implements export.Transaction. It holds the target's advisory lock.
type transaction struct {
	*Database
	target  *export.Target
	columns []*export.Column
	key     export.Key

	session *postgres.Session
	tx      pgx.Tx
	staged  bool
}

// Begin implements export.Database.
func (d *Database) Begin(ctx context.Context, target *export.Target, columns []*export.Column) (_ export.Transaction, err error) {
	t := &transaction{Database: d, target: target, columns: columns, key: export.KeyOf(target.Name), session: newSession(d.server)}
	d.sweep(ctx)
	var locked bool
	if t.tx, err = t.session.Begin(ctx, begin); err == nil {
		err = t.tx.QueryRow(ctx, "SELECT pg_catalog.pg_try_advisory_xact_lock($1)", int64(t.key)).Scan(&locked)
	}
	if err == nil && !locked {
		slog.Info("waiting for another export to end", "table", target.Name)
		_, err = t.tx.Exec(ctx, "SELECT pg_catalog.pg_advisory_xact_lock($1)", int64(t.key))
	}
	if err != nil {
		t.Close()
		return nil, t.explain(err, nil)
	}
	return t, nil
}

func (t *transaction) Load(ctx context.Context, into string, chunks iter.Seq[*export.Chunk]) error {
	return t.copyIn(ctx, t.tx, into, export.List(t.columns, "%s", ", "), chunks)
}

func (t *transaction) Exec(ctx context.Context, statement string) (int64, error) {
	if strings.HasPrefix(statement, "DELETE") { // row security would leave some in silence
		statement = "SET LOCAL row_security = off; " + statement
	}
	matched, err := t.Script(ctx, []string{statement})
	if err != nil {
		return 0, err
	}
	return matched[len(matched)-1], nil
}

func (t *transaction) Script(ctx context.Context, statements []string) (matched []int64, err error) {
	if len(statements) == 0 {
		return nil, nil
	}
	results := t.tx.Conn().PgConn().Exec(ctx, strings.Join(statements, ";"))
	for results.NextResult() {
		if tag, err := results.ResultReader().Close(); err == nil {
			matched = append(matched, tag.RowsAffected())
		}
	}
	if err := results.Close(); err != nil {
		return matched, t.explain(err, nil)
	}
	return matched, nil
}

func (t *transaction) Insert(into, columns string) string {
	return "INSERT INTO " + into + " (" + columns + ") OVERRIDING SYSTEM VALUE"
}

func (t *transaction) Update(staged string, columns []*export.Column, matching string) string {
	return "UPDATE " + t.target.Rows + " t SET " + export.List(columns, "%[1]s = s.%[1]s", ", ") + " FROM " + staged + " s WHERE " + matching
}

func (t *transaction) Commit(ctx context.Context) error {
	var id string
	if err := t.tx.QueryRow(ctx, "SELECT pg_catalog.pg_current_xact_id()::text").Scan(&id); err != nil {
		return t.explain(err, nil)
	}
	err := t.tx.Commit(ctx)
	if failure, answered := errors.AsType[*pgconn.PgError](err); err == nil {
		return nil
	} else if answered && failure.SeverityUnlocalized == "ERROR" {
		return t.explain(err, nil)
	}
	ask := fmt.Sprintf("SELECT pg_catalog.pg_xact_status(%s)", postgres.Literal(id))
	return export.Settle(err, "ask the database: "+ask, func() (committed bool, err error) {
		err = t.aside.Do(ctx, postgres.Poll, func(tx pgx.Tx) error {
			var status string
			if err := tx.QueryRow(ctx, ask).Scan(&status); err != nil || status != "in progress" {
				committed = status == "committed"
				return err
			}
			// The server may not have noticed that the connection is gone.
			_, err := tx.Exec(ctx, "SELECT pg_catalog.pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity WHERE backend_xid = $1::text::xid8::xid AND state <> 'active'", id)
			return problem.Transient(errors.Join(export.ErrPending, err))
		})
		if postgres.Code(err) == "22023" { // the id is in the future, since a crash has lost all of the transaction
			return false, nil
		}
		return committed, err
	})
}

func (t *transaction) Close() {
	if t.session.Close(); t.staged {
		t.dropStaging()
	}
}
