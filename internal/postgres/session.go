package postgres

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// ValueSearchPath is the search path under which values such as regclass are printed.
const ValueSearchPath = "public"

// MajorVersion returns the version of the server at the other end, such as 17.
func MajorVersion(conn *pgconn.PgConn) int {
	version := conn.ParameterStatus("server_version") + "."
	major, _ := strconv.Atoi(version[:strings.IndexFunc(version, func(r rune) bool { return r < '0' || r > '9' })])
	return major
}

// sessionSettings makes values print as on a stock server, and lifts the timeouts of the role.
func sessionSettings(conn *pgconn.PgConn) map[string]string {
	settings := map[string]string{
		"TimeZone": "UTC", "DateStyle": "ISO, MDY", "IntervalStyle": "postgres", "extra_float_digits": "1", "bytea_output": "hex",
		"lc_monetary": "C", "quote_all_identifiers": "off", "standard_conforming_strings": "on", "search_path": "pg_catalog",
		"statement_timeout": "0", "idle_in_transaction_session_timeout": "0", "lock_timeout": "5s",
		"row_security": "off", // fail rather than filter
		"jit":          "off",
	}
	if MajorVersion(conn) >= 17 {
		settings["transaction_timeout"] = "0"
	}
	if Unencoded(conn) { // or one bad byte would stop the stream of every table for good
		settings["client_encoding"] = "SQL_ASCII"
	}
	return settings
}

// Unencoded reports whether the database lets text hold any bytes.
func Unencoded(conn *pgconn.PgConn) bool {
	return conn.ParameterStatus("server_encoding") == "SQL_ASCII"
}

// setStatements returns statements that each end with a semicolon.
func setStatements(verb string, settings map[string]string) (statements []string) {
	for name, value := range settings {
		statements = append(statements, fmt.Sprintf("%s %s = %s;", verb, name, Literal(value)))
	}
	return statements
}

// Session is a connection that is opened when needed, and again after it breaks.
// All its work is in transactions with local settings, so nothing leaks through a pooler.
type Session struct {
	server *Server
	// Bulk gives the connection a large read buffer.
	Bulk bool
	// AsUser leaves the role's search path, time zone and row security in force, for its triggers, defaults and queries.
	AsUser bool

	mu   sync.Mutex
	conn *pgx.Conn
}

// NewSession returns a session that is not yet connected.
func (s *Server) NewSession() *Session { return &Session{server: s} }

// The ways to begin a transaction.
const (
	Read  = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
	Poll  = "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY;"
	Write = "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE; SET LOCAL synchronous_commit = local;"
)

// ReadSnapshot begins a transaction that sees an exported snapshot.
func ReadSnapshot(id string) string { return Read + "SET TRANSACTION SNAPSHOT " + Literal(id) + ";" }

// Begin starts a transaction that the caller ends. Until then the caller must be the only user.
func (s *Session) Begin(ctx context.Context, begin string) (tx pgx.Tx, err error) {
	err = s.start(ctx, func(settings []string) error {
		tx, err = s.conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: begin + strings.Join(settings, "")})
		return err
	})
	return tx, err
}

// start connects if need be, and makes a transaction's first exchange, which must be one that can be repeated.
func (s *Session) start(ctx context.Context, exchange func(settings []string) error) (err error) {
	for {
		if s.conn == nil || s.conn.IsClosed() {
			s.conn = s.server.spares.take(s.Bulk)
		}
		fresh := s.conn == nil
		if fresh {
			if s.conn, err = s.server.connect(ctx, s.Bulk); err != nil {
				return err
			}
		}
		settings := sessionSettings(s.conn.PgConn())
		settings["TimeZone"] = cmp.Or(s.server.zone, settings["TimeZone"])
		for _, name := range []string{"search_path", "TimeZone", "row_security", "lock_timeout"} {
			if s.AsUser {
				delete(settings, name)
			}
		}
		if err = exchange(setStatements("SET LOCAL", settings)); err == nil {
			return nil
		}
		closeConn(s.conn.PgConn())
		if fresh { // an old connection may just have timed out while idle
			return Classify(err)
		}
	}
}

// Do runs work in a transaction, and commits if it succeeds.
func (s *Session) Do(ctx context.Context, begin string, work func(tx pgx.Tx) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	tx, err := s.Begin(ctx, begin)
	if err != nil {
		return err
	}
	defer tx.Rollback(ctx)
	if err := work(tx); err != nil {
		return Classify(err)
	}
	return Classify(tx.Commit(ctx))
}

// Exec runs statements in a transaction of their own.
func (s *Session) Exec(ctx context.Context, sql string, args ...any) error {
	return s.Do(ctx, Write, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, sql, args...)
		return err
	})
}

// Close gives up the connection. The session can still be used afterwards.
func (s *Session) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != nil && !s.server.spares.keep(s.conn, s.Bulk) {
		closeConn(s.conn.PgConn())
	}
	s.conn = nil
}

// Select returns a query's rows as structs, matched by position.
func Select[Row any](ctx context.Context, tx pgx.Tx, sql string, args ...any) ([]*Row, error) {
	rows, _ := tx.Query(ctx, sql, args...) // the error comes with the rows
	return pgx.CollectRows(rows, pgx.RowToAddrOfStructByPos[Row])
}

// SelectValues returns the one column of a query's rows.
func SelectValues[Value any](ctx context.Context, tx pgx.Tx, sql string, args ...any) ([]Value, error) {
	rows, _ := tx.Query(ctx, sql, args...)
	return pgx.CollectRows(rows, pgx.RowTo[Value])
}
