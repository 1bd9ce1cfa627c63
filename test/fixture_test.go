package test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/storage/s3"
	"github.com/tailrace-cdc/tailrace/internal/testlab"
	"github.com/tailrace-cdc/tailrace/state"
)

// fixture is a source database of one test's own, and a lake.
type fixture struct {
	t      *testing.T
	db     *sql.DB
	url    string
	dest   string
	reader *testlab.Reader
	dialect
	// env, properties and plain describe a lake of any other kind than the default.
	env        []string
	properties map[string]string
	plain      bool
	// stateDir is set by ownStateDir.
	stateDir string
	// topics is set if the changes go through Kafka.
	topics *topics
	// database is the source's server.
	database database
}

type database interface {
	Start(settings ...string) error
	Stop(syscall.Signal)
}

// dialect is what differs between sources in the tests that all share.
type dialect struct {
	namespace string
	quote     func(name string) string
	// canonical returns the rows of a FROM clause in the text that testlab.Scan has.
	canonical func(f *fixture, from string, columns []testlab.ScanColumn) [][]*string
}

func newFixture(t *testing.T, server database, db *sql.DB, url string, d dialect) *fixture {
	t.Helper()
	t.Cleanup(func() { _ = db.Close() })
	reader, err := testlab.PyIceberg()
	testlab.Require(t, err)
	return &fixture{t: t, database: server, db: db, url: url, dest: filepath.Join(t.TempDir(), "lake"), reader: reader, dialect: d}
}

// withDest returns the fixture with another, empty lake.
func (f fixture) withDest(name string) *fixture {
	f.dest = filepath.Join(f.t.TempDir(), name)
	return &f
}

func (f fixture) withURL(url string) *fixture {
	f.url = url
	return &f
}

func (f *fixture) exec(statements ...string) {
	f.t.Helper()
	for _, statement := range statements {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		_, err := f.db.ExecContext(ctx, statement)
		cancel()
		require.NoError(f.t, err, "%.300s", statement)
	}
}

func (f *fixture) value(query string) (value string) {
	f.t.Helper()
	require.NoError(f.t, f.db.QueryRow(query).Scan(&value), query)
	return value
}

// await waits until a query gives a value.
func (f *fixture) await(query, want string) {
	f.t.Helper()
	eventually(f.t, func() error {
		if got := f.value(query); got != want {
			return fmt.Errorf("%s gives %s, not %s", query, got, want)
		}
		return nil
	})
}

// session is a connection of its own, for transactions that stay open.
type session struct {
	t    *testing.T
	conn *sql.Conn
}

func (f *fixture) session(statements ...string) session {
	f.t.Helper()
	conn, err := f.db.Conn(context.Background())
	require.NoError(f.t, err)
	f.t.Cleanup(func() { go conn.Close() }) // it would wait for a statement that is blocked
	s := session{f.t, conn}
	s.exec(statements...)
	return s
}

func (s session) exec(statements ...string) {
	s.t.Helper()
	for _, statement := range statements {
		require.NoError(s.t, s.try(statement), "%.300s", statement)
	}
}

func (s session) try(statement string) error {
	_, err := s.conn.ExecContext(context.Background(), statement)
	return err
}

// start runs a command on the fixture's source and lake, after any environment variables.
func (f *fixture) start(arguments ...string) *process {
	f.t.Helper()
	return f.onLake(append(slices.Clone(arguments), "--source", f.url)...)
}

// onLake runs a command that takes no source.
func (f *fixture) onLake(arguments ...string) *process {
	f.t.Helper()
	return start(f.t, slices.Concat(f.env, arguments, []string{"--dest", f.dest})...)
}

// daemon starts run with a short commit interval.
func (f *fixture) daemon(flags ...string) *process {
	f.t.Helper()
	return f.daemonWith("X=", flags...)
}

func (f *fixture) daemonWith(variable string, flags ...string) *process {
	f.t.Helper()
	return f.start(append([]string{variable, "run", "--commit-interval", "100ms"}, flags...)...)
}

// once catches up.
func (f *fixture) once(flags ...string) *process {
	f.t.Helper()
	if f.topics != nil {
		return f.onceThroughKafka(flags...)
	}
	return f.start(append([]string{"run", "--once"}, flags...)...).exits(0)
}

func (f *fixture) lakeTable(name string) testlab.LakeTable {
	return testlab.LakeTable{Dest: f.dest, Namespace: f.namespace, Table: name, Properties: f.properties, Plain: f.plain}
}

func (f *fixture) scan(name string) testlab.Scan {
	f.t.Helper()
	scan, err := f.reader.Scan(f.lakeTable(name))
	require.NoError(f.t, err)
	return scan
}

func (f *fixture) checkpoint() state.Checkpoint {
	f.t.Helper()
	store := storage.NewStore(f.dest, func(origin string) (storage.FileSystem, error) {
		if bucket, onS3 := strings.CutPrefix(origin, "s3://"); onS3 {
			return s3.New(bucket, f.properties)
		}
		return storage.Local{}, nil
	})
	saved, err := state.Open(context.Background(), store)
	require.NoError(f.t, err)
	return saved.Current
}

// compare returns how a lake table differs from the rows of a FROM clause.
func (f *fixture) compare(lake testlab.LakeTable, from string) error {
	f.t.Helper()
	scan, err := f.reader.Scan(lake)
	if err != nil {
		return err
	}
	rows, err := f.db.Query("SELECT * FROM " + from + " LIMIT 0")
	require.NoError(f.t, err)
	names, err := rows.Columns()
	require.NoError(f.t, errors.Join(err, rows.Err(), rows.Close()))
	if !slices.EqualFunc(names, scan.Columns, func(name string, column testlab.ScanColumn) bool { return name == column.Name }) {
		return fmt.Errorf("%s has columns %v, not %v", lake.Table, scan.Columns, names)
	}
	return difference(lake.Table, scan.Rows, f.canonical(f, from, scan.Columns))
}

func difference(name string, got, want [][]*string) error {
	counts := map[string]int{}
	for _, row := range got {
		counts[rowText(row)]++
	}
	for _, row := range want {
		counts[rowText(row)]--
	}
	var lines []string
	for row, count := range counts {
		if count != 0 {
			lines = append(lines, fmt.Sprintf("%.6000s: %+d in the lake", row, count))
		}
	}
	if slices.Sort(lines); len(lines) > 0 {
		return fmt.Errorf("%s has %d rows, the source %d, and %d differ:\n%s", name, len(got), len(want), len(lines), strings.Join(lines[:min(6, len(lines))], "\n"))
	}
	return nil
}

func rowText(row []*string) string {
	texts := make([]string, len(row))
	for i, cell := range row {
		if texts[i] = "NULL"; cell != nil {
			texts[i] = strconv.Quote(*cell)
		}
	}
	return strings.Join(texts, " ")
}

func (f *fixture) selectText(query string, columns int) (all [][]*string) {
	f.t.Helper()
	rows, err := f.db.Query(query)
	require.NoError(f.t, err, "%.500s", query)
	defer rows.Close()
	for rows.Next() {
		row, targets := make([]*string, columns), make([]any, columns)
		for i := range row {
			targets[i] = &row[i]
		}
		require.NoError(f.t, rows.Scan(targets...))
		all = append(all, row)
	}
	require.NoError(f.t, rows.Err())
	return all
}

// equal checks that lake tables have the columns and rows of the source's.
func (f *fixture) equal(names ...string) {
	f.t.Helper()
	for _, name := range names {
		f.equalTo(name, f.quote(name))
	}
}

func (f *fixture) equalTo(name, from string) {
	f.t.Helper()
	require.NoError(f.t, f.compare(f.lakeTable(name), from))
}

// converges waits until a running pipeline has made tables equal.
func (f *fixture) converges(names ...string) {
	f.t.Helper()
	for _, name := range names {
		eventually(f.t, func() error { return f.compare(f.lakeTable(name), f.quote(name)) })
	}
}

func (f *fixture) requirePhase(name string, want state.Phase) {
	f.t.Helper()
	eventually(f.t, func() error {
		if slices.ContainsFunc(f.checkpoint().Tables, func(t state.Table) bool { return t.Table == name && t.Phase == want }) {
			return nil
		}
		return fmt.Errorf("%s is not %s: %+v", name, want, f.checkpoint())
	})
}
