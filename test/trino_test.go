package test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/tailrace-cdc/tailrace/internal/testlab"
)

// trino reads lakes through a JDBC catalog that points at their current metadata.
type trino struct {
	*testlab.Trino
	catalog postgresFixture
}

func startTrino(t *testing.T) trino {
	t.Helper()
	onlyInTestAll(t)
	catalog := newPostgres(t)
	catalog.exec(`CREATE TABLE iceberg_tables (catalog_name text, table_namespace text, table_name text, metadata_location text, previous_metadata_location text,
			PRIMARY KEY (catalog_name, table_namespace, table_name));
		CREATE TABLE iceberg_namespace_properties (catalog_name text, namespace text, property_key text, property_value text,
			PRIMARY KEY (catalog_name, namespace, property_key))`)
	server, err := catalog.server.StartTrino()
	testlab.Require(t, err)
	t.Cleanup(server.Close)
	return trino{server, catalog}
}

// shared puts a fixture's tables in Trino's own catalog, which tailrace did not create.
func (tr trino) shared(f *fixture) { f.usePostgresCatalog(tr.catalog) }

// attach returns Trino's name for the current version of a lake table.
func (tr trino) attach(f *fixture, name string) string {
	f.t.Helper()
	if f.properties["type"] == "sql" {
		return "lake." + f.namespace + "." + name
	}
	db, err := sql.Open("sqlite", filepath.Join(f.dest, "catalog.db"))
	require.NoError(f.t, err)
	defer db.Close()
	var location string
	require.NoError(f.t, db.QueryRow("SELECT metadata_location FROM iceberg_tables WHERE table_name = ?", name).Scan(&location))
	alias := "t" + tr.catalog.value("SELECT count(*) FROM iceberg_tables")
	_, err = tr.catalog.db.Exec("INSERT INTO iceberg_tables VALUES ('default', 'db', $1, $2)", alias, location)
	require.NoError(f.t, err)
	return "lake.db." + alias
}

func (tr trino) text(t *testing.T, query string) (rows [][]*string) {
	t.Helper()
	found, err := tr.Query(query)
	require.NoError(t, err, "%.300s", query)
	for _, values := range found {
		row := make([]*string, len(values))
		for i, value := range values {
			if value != nil {
				row[i] = new(fmt.Sprint(value))
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func canonicalTrino(value, lakeType string) string {
	if element, isList := strings.CutPrefix(lakeType, "list<"); isList {
		return fmt.Sprintf("'[' || array_join(transform(%s, e -> coalesce('<' || %s || '>', 'null')), ',') || ']'", value, canonicalTrino("e", strings.TrimSuffix(element, ">")))
	}
	const micros = `CAST(date_diff('day', DATE '1970-01-01', CAST(V AS date)) * 86400000000 + (hour(V) * 3600 + minute(V) * 60 + second(V)) * 1000000
		+ CAST(regexp_extract(CAST(V AS varchar), '\.(\d{6})', 1) AS bigint) AS varchar)`
	expression, ok := map[string]string{
		"float": "IF(is_nan(V), 'NaN', lower(to_hex(to_ieee754_32(V))))", "double": "IF(is_nan(V), 'NaN', lower(to_hex(to_ieee754_64(V))))",
		"date": "CAST(date_diff('day', DATE '1970-01-01', V) AS varchar)", "timestamp": micros, "timestamptz": micros, "binary": "lower(to_hex(V))",
	}[lakeType]
	if !ok {
		expression = "CAST(V AS varchar)"
	}
	return strings.ReplaceAll(expression, "V", value)
}

// trinoLiteral returns a constant for canonical text, which Trino pushes down to the statistics.
func trinoLiteral(text, lakeType string) string {
	switch lakeType {
	case "float":
		return "from_ieee754_32(X'" + text + "')"
	case "double":
		return "from_ieee754_64(X'" + text + "')"
	case "binary":
		return "X'" + text + "'"
	case "date":
		return "date_add('day', " + text + ", DATE '1970-01-01')"
	case "timestamp", "timestamptz":
		var micros int64
		_, _ = fmt.Sscan(text, &micros)
		at := time.UnixMicro(micros).UTC()
		return fmt.Sprintf("TIMESTAMP '%s%s'", at.Format("2006-01-02 15:04:05.000000"), map[string]string{"timestamptz": " UTC"}[lakeType])
	case "string":
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return fmt.Sprintf("CAST('%s' AS %s)", text, strings.Replace(lakeType, "long", "bigint", 1))
}

// requireEqual checks a whole table against the source.
func (tr trino) requireEqual(f *fixture, name string) (alias string, columns []testlab.ScanColumn, rows [][]*string) {
	f.t.Helper()
	alias, columns = tr.attach(f, name), f.scan(name).Columns
	var list []string
	for _, column := range columns {
		list = append(list, canonicalTrino(`"`+column.Name+`"`, column.Type))
	}
	rows = f.canonical(f, f.quote(name), columns)
	require.NoError(f.t, difference(name, tr.text(f.t, "SELECT "+strings.Join(list, ", ")+" FROM "+alias), rows))
	return alias, columns, rows
}

// requireFiltersFind checks that a filter for each value of the source finds that value's row.
func (tr trino) requireFiltersFind(f *fixture, name string) {
	f.t.Helper()
	alias, columns, rows := tr.requireEqual(f, name)
	for i, column := range columns {
		var queries []string
		var ids [][]*string
		for _, row := range rows {
			ids = append(ids, row[:1])
			condition := " IS NULL"
			if row[i] != nil && (strings.HasPrefix(column.Type, "list") || *row[i] == "NaN" && column.Type != "string") {
				condition = " IS NOT NULL"
			} else if row[i] != nil {
				condition = " = " + trinoLiteral(*row[i], column.Type)
			}
			queries = append(queries, fmt.Sprintf("SELECT id FROM %s WHERE id = %s AND %s%s", alias, *row[0], column.Name, condition))
		}
		require.NoError(f.t, difference(name+" filtered by "+column.Name, tr.text(f.t, strings.Join(queries, " UNION ALL ")), ids))
	}
}

func TestTrinoReadsEveryType(t *testing.T) {
	tr := startTrino(t)
	f := startPostgres(t)
	f.exec(postgresTypeSetup)
	lakes := buildTypeLakes(f.fixture, slices.Concat(binaryTypes, textTypes), postgresLiteral)
	tr.requireFiltersFind(lakes.copied, "every")
	tr.requireFiltersFind(lakes.logged, "every")
}

func TestTrinoReadsFoldedTablesInEveryCodec(t *testing.T) {
	tr := startTrino(t)
	s := sources[0]
	f := s.start(t).withDest("lake 100% é")
	for i, codec := range []string{"zstd", "snappy", "gzip", "none"} {
		stopWriting := s.write(f, seed(t)+uint64(i))
		p := f.daemon("--compression", codec).logs(4, "msg=committed")
		stopWriting()
		p.stop()
	}
	f.exec("ALTER TABLE items DROP label, ADD label int", "ALTER TABLE accounts RENAME balance TO credit", "ALTER TABLE documents ADD n int NOT NULL DEFAULT 1")
	f.once().neverCopied()
	for _, name := range workloadTables {
		tr.requireEqual(f, name)
	}
}

// maintain has Trino rewrite a table and then remove all earlier files. Its commit fails if rows were deleted meanwhile.
func (tr trino) maintain(f *fixture, name string) (err error) {
	execute := "ALTER TABLE " + tr.attach(f, name) + " EXECUTE "
	if _, err = tr.Query(execute + "optimize"); err == nil {
		_, err = tr.Query(execute + "expire_snapshots(retention_threshold => '0s')")
	}
	return err
}

func TestTrinoOptimizesAndExpiresInTheMiddleOfAWorkload(t *testing.T) {
	tr, s := startTrino(t), sources[0]
	f := s.start(t).using(tr.shared, with("TAILRACE_PARTITION_BY=events=region,items=truncate(20000,id)"))
	f.once()
	stopWriting := s.write(f, seed(t)+4)
	// Held between writing its files and committing them, the round must move its deletes to Trino's files.
	gate := newGate(t, "written", 8)
	p := f.daemonWith(gate.variable, "--commit-interval", "300ms").logs(1, atFailpoint)
	for _, name := range workloadTables {
		require.NoError(t, tr.maintain(f, name))
	}
	gate.open()
	p.logs(len(workloadTables), "another engine has committed").logs(p.count("msg=committed")+10, "msg=committed").stop().neverCopied()
	require.Zero(t, p.count("starting again"))

	// Unhindered, the two race. Trino can only win within a commit interval, so that grows whenever it loses.
	interval := 3 * time.Second
	p = f.daemon("--commit-interval", interval.String())
	for range 2 {
		for _, name := range workloadTables {
			for err := tr.maintain(f, name); err != nil; err = tr.maintain(f, name) {
				interval += interval / 2
				require.Less(t, interval, time.Minute, err)
				p.stop().neverCopied()
				p = f.daemon("--commit-interval", interval.String()).logs(1, "msg=committed")
			}
		}
		p.logs(p.count("msg=committed")+1, "msg=committed")
	}
	stopWriting()
	p.stop().neverCopied()
	require.NoError(t, tr.maintain(f, "items"))
	f.exec("DELETE FROM items WHERE id % 5 = 0")
	f.once().exits(0, `msg="indexing keys" table=public.items`).neverCopied()
	f.equal(workloadTables...)
	for _, name := range workloadTables {
		tr.requireEqual(f, name)
	}

	tr.text(t, "DELETE FROM "+tr.attach(f, "accounts")+" WHERE id = 1")
	f.once().exits(0, "someone else changed the lake table")
	tr.requireEqual(f, "accounts")
}

func TestCompactionRewritesTrinosFilesOfEveryType(t *testing.T) {
	tr := startTrino(t)
	f := startPostgres(t).using(tr.shared)
	create, inserts := typeTable("every", binaryTypes, postgresLiteral)
	f.exec(postgresTypeSetup, create, inserts[0])
	f.once("--table", "every")
	f.exec(inserts[1:]...)
	f.once("--table", "every")
	require.NoError(t, tr.maintain(f, "every"))
	f.exec("DELETE FROM every WHERE id = 1")
	f.once("--table", "every", "--write-mode", "copy-on-write").exits(0, "indexing keys").neverCopied()
	f.equal("every")
}

func TestTrinoPrunesByEveryPartitionTransform(t *testing.T) {
	tr := startTrino(t)
	f := startPostgres(t).using(tr.shared)
	for _, name := range buildPartitionedTables(f) {
		tr.requireFiltersFind(f, name)
	}
}
