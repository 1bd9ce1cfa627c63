package test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tailrace-cdc/tailrace/internal/testlab"
)

type marker struct {
	Position string
	Files    []struct{ Name string }
}

func (m marker) names() (names []string) {
	for _, file := range m.Files {
		names = append(names, file.Name)
	}
	return slices.Sorted(slices.Values(names))
}

func parquetFiles(t *testing.T, dir string) []string {
	t.Helper()
	paths, err := filepath.Glob(dir + "/*.parquet")
	require.NoError(t, err)
	return paths
}

func TestParquetRewritesOnlyFilesWithChangedRows(t *testing.T) {
	f := newPostgres(t).using(asParquet)
	f.exec(`CREATE TABLE "Orders" (id int PRIMARY KEY, v text)`)
	dir := filepath.Join(f.dest, "public/Orders")
	f.once()
	f.equal("Orders")
	require.NoError(t, errors.Join(os.WriteFile(dir+"/_SUCCESS", nil, 0o600), os.Chmod(dir, 0o750)))
	for id := range 3 {
		f.exec(`INSERT INTO "Orders" SELECT x + 10 * ` + strconv.Itoa(id) + `, 'v' FROM generate_series(1, 9) x`)
		f.once()
	}
	before := parquetFiles(t, dir)
	f.exec(`DELETE FROM "Orders" WHERE id = 15`)
	f.once().neverCopied()
	f.equal("Orders")
	after := parquetFiles(t, dir)
	require.Equal(t, []string{before[0], before[2]}, after[:2])
	require.Len(t, after, 3)
	require.FileExists(t, dir+"/_SUCCESS")
	info, err := os.Stat(dir)
	require.NoError(t, err)
	require.EqualValues(t, 0o750, info.Mode().Perm())
	require.Len(t, slices.DeleteFunc(filesUnder(t, f.dest), func(path string) bool { return !strings.HasSuffix(path, ".parquet") }), 3, "no replaced file is left")
}

func TestLocalParquetFilesAndPositionSwitchAtOnce(t *testing.T) {
	t.Parallel()
	s := sources[0]
	f := s.start(t).using(asParquet)
	f.once()
	stopWriting := s.write(f, seed(t)+6)
	p := f.daemon()
	positions := map[string]bool{}
	for len(positions) < 25 && p.running() {
		dir, err := os.OpenRoot(filepath.Join(f.dest, "public/accounts"))
		require.NoError(t, err)
		listed, listErr := dir.Open(".")
		require.NoError(t, listErr)
		names, listErr := listed.Readdirnames(0)
		data, readErr := dir.ReadFile("_tailrace.json")
		current, statErr := os.Stat(dir.Name())
		opened, _ := listed.Stat()
		require.NoError(t, errors.Join(statErr, listed.Close(), dir.Close()), "the directory is always there")
		if !os.SameFile(current, opened) { // this reader was slow, and what it opened has been cleared away
			continue
		}
		var m marker
		require.NoError(t, errors.Join(listErr, readErr, json.Unmarshal(data, &m)))
		require.Equal(t, append(m.names(), "_tailrace.json"), slices.Sorted(slices.Values(names)))
		positions[m.Position] = true
	}
	stopWriting()
	p.stop()
	f.equal(workloadTables...)
}

func TestParquetOnAnObjectStoreRollsForward(t *testing.T) {
	f := newPostgres(t).using(onS3, asParquet)
	f.exec(simpleTable)
	f.once()
	f.exec("DELETE FROM t WHERE id = 1")
	f.daemonWith("FAILPOINT=mixed:1:kill").exits(-1)
	require.Len(t, f.scan("t").Rows, 3, "a scan sees both versions of the file")
	f.onLake("show", "t").exits(0, "(1 row")
	p := f.daemon("--commit-interval", "1h")
	f.converges("t")
	p.stop().neverCopied()
}

func TestParquetLeavesOthersFilesAlone(t *testing.T) {
	f := newPostgres(t).using(asParquet)
	f.exec(simpleTable)
	dir := filepath.Join(f.dest, "public/t")
	theirs := dir + "/part-m-00000"
	require.NoError(t, errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(theirs, nil, 0o600)))
	f.start("backfill").exits(1, "tailrace did not make", "--overwrite")
	f.start("backfill", "--format", "iceberg").exits(0)
	require.Equal(t, []string{theirs}, filesUnder(t, dir))
	p := f.daemon("--overwrite").logs(1, "msg=committed")
	require.NoFileExists(t, theirs)
	p.stop()

	p = f.daemon()
	f.exec("DELETE FROM t WHERE id = 1")
	p.logs(1, "msg=committed")
	require.NoError(t, os.WriteFile(theirs, nil, 0o600))
	f.exec("DELETE FROM t WHERE id = 2")
	p.logs(1, "msg=parked").stop()
	require.NoError(t, os.Remove(theirs))
	f.once()
	f.equal("t")

	f.exec("INSERT INTO t VALUES (3)")
	f.once()
	require.NoError(t, os.RemoveAll(dir))
	f.once().exits(0, "someone else changed the lake table")
	f.equal("t")
}

func TestSparkAndHiveReadParquet(t *testing.T) {
	onlyInTestAll(t)
	f := newPostgres(t).using(asParquet)
	f.exec(`CREATE TABLE t (id int PRIMARY KEY, big bigint, flag bool, ratio float8, born date, label text, tags text[], price numeric(9,2), total numeric(18,2), seen timestamptz);
		INSERT INTO t SELECT i, i, true, i / 2.0, '2024-02-29', 'é', '{a}', -1.5, 12345678901.25, '2024-01-01 10:00:00.123456+00' FROM generate_series(1, 3) i`)
	f.once("--compression", "snappy")
	f.exec("DELETE FROM t WHERE id = 1; UPDATE t SET label = NULL WHERE id = 2")
	f.once("--compression", "snappy")
	dir := filepath.Join(f.dest, "public/t")
	output, err := testlab.SparkSQL(t.TempDir(),
		"SELECT * FROM parquet.`"+dir+"` ORDER BY id",
		"SET spark.sql.hive.convertMetastoreParquet = false", // so that Hive's own reader is used
		"CREATE EXTERNAL TABLE t (id int, big bigint, flag boolean, ratio double, born date, label string, tags array<string>, price decimal(9,2), total decimal(18,2), seen bigint) "+
			"STORED AS PARQUET LOCATION '"+dir+"'",
		"SELECT id, big, flag, ratio, born, label, tags, price, total, timestamp_micros(seen) FROM t ORDER BY id")
	testlab.Require(t, err)
	const rows = "2\t2\ttrue\t1.0\t2024-02-29\tNULL\t[\"a\"]\t-1.50\t12345678901.25\t2024-01-01 10:00:00.123456\n" +
		"3\t3\ttrue\t1.5\t2024-02-29\té\t[\"a\"]\t-1.50\t12345678901.25\t2024-01-01 10:00:00.123456\n"
	require.Equal(t, 2, strings.Count(output, rows), output)
}

func TestDuckDBReadsEveryTypeAfterARewrite(t *testing.T) {
	f := newPostgres(t).using(asParquet)
	create, inserts := typeTable("every", slices.Concat(binaryTypes, textTypes), postgresLiteral)
	f.exec(postgresTypeSetup, create)
	f.exec(inserts...)
	f.exec("CREATE TABLE prices (id int PRIMARY KEY, few numeric(9,2), many numeric(18,2), list numeric(5,1)[])",
		"INSERT INTO prices SELECT i, i % 3 - 1, i * -1234567.89, ARRAY[i % 1000, NULL, -0.1] FROM generate_series(1, 20000) i")
	flags := []string{"--table", "every", "--table", "prices"}
	f.once(flags...)
	f.exec("UPDATE every SET id = -1 WHERE id = 1; DELETE FROM prices WHERE id = 1")
	f.once(flags...).neverCopied()
	f.equal("every", "prices")
}

func TestParquetKeepsOddNamesApartAndRefusesNewerManifests(t *testing.T) {
	f := newPostgres(t).using(asParquet)
	names := []string{"t", "T", "a b", "a/b", "..", "../../escaped", "_tailrace", ".hidden"}
	f.exec(`CREATE SCHEMA "_tailrace"`)
	for i, name := range names {
		f.exec(`CREATE TABLE "_tailrace".` + quotePostgres(name) + ` AS SELECT ` + strconv.Itoa(i) + ` AS n`)
	}
	f.start("backfill").exits(0)
	for i, name := range names {
		f.onLake("show", name, "--json").exits(0, `{"n":`+strconv.Itoa(i)+`}`)
	}
	files := parquetFiles(t, f.dest+"/[a-z]*/[a-zA-Z]*")
	require.Len(t, files, len(names))
	require.Len(t, filesUnder(t, filepath.Dir(f.dest)), 3*len(names), "each has its data, its marker and its manifest")

	manifests, err := filepath.Glob(f.dest + "/_tailrace/tables/*/t/versions/*.json")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(manifests[0], []byte(`{"format": 2}`), 0o600))
	f.start("backfill").exits(1, "a newer tailrace")
}
