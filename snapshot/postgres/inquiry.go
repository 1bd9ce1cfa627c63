package postgres

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	pg "github.com/tailrace-cdc/tailrace/internal/postgres"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

var _ snapshot.Inquirer = (*Source)(nil)

// Identifier implements snapshot.Inquirer.
func (*Source) Identifier(name string) string { return pg.Identifier(name) }

// Literal implements snapshot.Inquirer.
func (*Source) Literal(text string) string { return pg.Literal(text) }

const usersPath = "SET LOCAL search_path TO DEFAULT;"

func (s *Source) texts(ctx context.Context, query string, arguments ...any) (values []string, err error) {
	err = s.session.Do(ctx, pg.Poll, func(tx pgx.Tx) error {
		if _, err = tx.Exec(ctx, usersPath); err == nil {
			values, err = pg.SelectValues[string](ctx, tx, query, arguments...)
		}
		return err
	})
	return values, err
}

// Databases implements snapshot.Inquirer.
func (s *Source) Databases(ctx context.Context) ([]string, error) {
	return s.texts(ctx, "SELECT datname::text FROM pg_catalog.pg_database ORDER BY 1")
}

// SearchPath implements snapshot.Inquirer.
func (s *Source) SearchPath(ctx context.Context) ([]string, error) {
	return s.texts(ctx, "SELECT pg_catalog.unnest(pg_catalog.current_schemas(false))::text")
}

// Indexed implements snapshot.Inquirer.
func (s *Source) Indexed(ctx context.Context, name table.Name, column string) (bool, error) {
	found, err := s.texts(ctx, `SELECT a.attname::text FROM pg_catalog.pg_index i JOIN pg_catalog.pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[0]
		WHERE i.indrelid = $1::text::regclass AND a.attname::text = $2 AND i.indisvalid AND i.indpred IS NULL`, pg.Qualified(name), column)
	return len(found) > 0, err
}

// Values implements snapshot.Inquirer.
func (s *Source) Values(ctx context.Context, query string) (values []string, err error) {
	err = s.session.Do(ctx, pg.Poll, func(tx pgx.Tx) error {
		results, err := tx.Conn().PgConn().Exec(ctx, usersPath+"SELECT * FROM "+snapshot.Subquery(query)+" v LIMIT 1").ReadAll()
		if err != nil {
			return s.refusal(err)
		}
		for _, value := range slices.Concat(results[len(results)-1].Rows...) {
			values = append(values, string(value))
		}
		return nil
	})
	return values, err
}

// Eval implements snapshot.Inquirer. It opens no transaction, since some statements allow none.
func (s *Source) Eval(ctx context.Context, statement string) (answer snapshot.Answer, err error) {
	conn, err := s.server.ConnectAsClient(ctx)
	if err != nil {
		return answer, err
	}
	defer conn.Close(ctx)
	results := conn.Exec(ctx, statement)
	for first := true; results.NextResult(); first = false {
		rows := results.ResultReader()
		for i := 0; first && i < len(rows.FieldDescriptions()); i++ {
			field := rows.FieldDescriptions()[i]
			answer.Columns, answer.Widths = append(answer.Columns, field.Name), append(answer.Widths, width(field))
		}
		for first && rows.NextRow() {
			row := make([]*string, len(rows.Values()))
			for i, value := range rows.Values() {
				if value != nil {
					row[i] = new(string(value))
				}
			}
			answer.Rows = append(answer.Rows, row)
		}
		tag, _ := rows.Close() // the results report it too
		answer.Changed += tag.RowsAffected()
	}
	return answer, results.Close()
}

func width(field pgconn.FieldDescription) int {
	const unlimited = 1 << 30
	switch size := int(field.TypeModifier) - 4; {
	case size >= 0 && (field.DataTypeOID == pgtype.VarcharOID || field.DataTypeOID == pgtype.BPCharOID):
		return size
	case size >= 0 && field.DataTypeOID == pgtype.NumericOID:
		return 1 + size>>16 + min(1, size&0xffff)
	}
	if fixed := map[uint32]int{pgtype.BoolOID: 1, pgtype.Int2OID: 6, pgtype.Int4OID: 11, pgtype.Float4OID: 15, pgtype.DateOID: 13, pgtype.TimeOID: 15}[field.DataTypeOID]; fixed > 0 {
		return fixed
	}
	return unlimited
}

const (
	// Every role sees all locks, and each transaction holds one on its own virtual id. A prepared one has no process. Other copies only read.
	othersQuery = `
SELECT l.virtualtransaction, a.xact_start FROM pg_catalog.pg_locks l LEFT JOIN pg_catalog.pg_stat_activity a USING (pid)
WHERE l.granted AND l.pid IS DISTINCT FROM pg_catalog.pg_backend_pid() AND CASE WHEN l.pid IS NULL
	THEN l.database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database())
	ELSE l.locktype = 'virtualxid' AND a.datname = pg_catalog.current_database() AND a.usesysid IS NOT NULL
		AND a.application_name !~ '^tailrace( mapper .*)?$' END`

	// A stamp with no zone may be on the server's clock or on the client's. In the hour that a clock will repeat, the horizon stays before that.
	horizonQuery = `
WITH others (id, began) AS (` + othersQuery + `), oldest (at) AS (SELECT least(pg_catalog.now(), min(began)) FROM others)
SELECT pg_catalog.to_char(min(least(at AT TIME ZONE zone, (at + interval '1 hour') AT TIME ZONE zone - interval '1 hour')), 'YYYY-MM-DD HH24:MI:SS'),
	pg_catalog.pg_is_in_recovery() OR EXISTS (SELECT FROM others WHERE began IS NULL)
FROM oldest, pg_catalog.pg_settings s, pg_catalog.unnest(ARRAY[s.setting, CASE WHEN $1 THEN s.setting ELSE s.reset_val END]) zone WHERE s.name = 'TimeZone'`

	// Taking a number locks its sequence as writing locks a table.
	writersQuery = `
WITH RECURSIVE family (oid) AS (
	SELECT pg_catalog.to_regclass(nullif($1, ''))::oid UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN family ON inhparent = oid
)
SELECT DISTINCT virtualtransaction FROM pg_catalog.pg_locks
WHERE mode = 'RowExclusiveLock' AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()) AND ($1 = '' OR relation IN (
	SELECT oid FROM family
	UNION SELECT objid FROM pg_catalog.pg_depend WHERE classid = 'pg_class'::regclass AND refobjid IN (SELECT oid FROM family)
	UNION SELECT refobjid FROM pg_catalog.pg_depend JOIN pg_catalog.pg_attrdef d ON classid = 'pg_attrdef'::regclass AND objid = d.oid WHERE adrelid IN (SELECT oid FROM family)
) OR NOT EXISTS (SELECT FROM pg_catalog.pg_class WHERE oid = pg_catalog.to_regclass(nullif($1, '')) AND relkind IN ('r', 'p')))`
)

// Horizon implements snapshot.Inquirer.
func (s *Source) Horizon(ctx context.Context, instants bool) (at string, hidden bool, err error) {
	_, err = s.texts(ctx, "SELECT pg_sleep(1.001 - extract(microseconds FROM clock_timestamp())::int8 % 1000000 / 1e6)::text") // so that this second's rows are before it
	if err == nil {
		err = s.session.Do(ctx, pg.Poll, func(tx pgx.Tx) error { return tx.QueryRow(ctx, horizonQuery, instants).Scan(&at, &hidden) })
	}
	return at, hidden, err
}

// AwaitWriters implements snapshot.Inquirer.
func (s *Source) AwaitWriters(ctx context.Context, rows snapshot.Writes, patience time.Duration) (hidden bool, err error) {
	name := ""
	if rows.Table.Table != "" {
		name = pg.Qualified(rows.Table)
	}
	list := func(all bool) ([]string, error) {
		if all {
			return s.texts(ctx, "SELECT id FROM ("+othersQuery+") o (id)")
		}
		return s.texts(ctx, writersQuery, name)
	}
	earlier, err := list(rows.Stamped)
	if err != nil {
		return false, err
	}
	remain := func(all bool) (bool, error) {
		now, err := list(all)
		return slices.ContainsFunc(now, func(id string) bool { return slices.Contains(earlier, id) }), err
	}
	if hidden, err = snapshot.Await(ctx, time.Now().Add(patience), func() (bool, error) { return remain(rows.Stamped) }); err != nil {
		return false, err
	}
	if writes, err := remain(false); err != nil || writes {
		return false, cmp.Or(err, error(snapshot.ErrStillOpen))
	}
	standby, err := s.Values(ctx, "SELECT pg_catalog.pg_is_in_recovery()")
	return hidden && rows.Stamped || slices.Contains(standby, "t"), err
}
