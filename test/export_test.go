package test

import (
	"cmp"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestExportModes(t *testing.T) {
	forEachTarget(t, func(t *testing.T, db target) {
		db.exec("CREATE TABLE t (id int PRIMARY KEY, v varchar(20), kept int DEFAULT 7); CREATE TABLE own (id int, v varchar(20))")
		const all = "SELECT * FROM t ORDER BY id"
		first, changes := writeFiles(t, "a.csv", "id,v\n0,zero\n1,one\n", "b.csv", "V,ID\ntwo,2\n", "_SUCCESS", ""), writeFiles(t, "a", "id,v\n2,\n3,three\n")
		for name, way := range map[string][]string{"staged": {"--stage"}, "one writer": {"-m", "1"}, "own table": {"--staging-table", "own"}, "limited": {"--to", db.limited}} {
			t.Log(name)
			export := func(from string, flags ...string) *process {
				return db.export(from, append(append(flags, "--table", "t"), way...)...)
			}
			db.exec("DELETE FROM t")
			export(first).exits(0, "t: 3 rows read, 3 inserted")
			db.exec("UPDATE t SET kept = 8")
			export(changes, "--update-key", "id").exits(0, "2 rows read, 1 updated\n")
			db.has(all, "0|zero|8", "1|one|8", "2|NULL|8")
			export(changes, "--update-key", "id", "--update-mode", "allowinsert").exits(0, "1 updated, 1 inserted")
			db.has(all, "0|zero|8", "1|one|8", "2|NULL|8", "3|three|7")
			repeated := export(writeFiles(t, "1", "id,v\n4,early\n1,early\n", "2", "id,v\n1,late\n4,late\n"), "--update-key", "id", "--update-mode", "allowinsert")
			if name == "own table" {
				repeated.exits(1, "more than once")
			} else {
				repeated.exits(0)
				db.has("SELECT id FROM t WHERE v = 'late' ORDER BY 1", "1", "4")
			}
			require.Contains(t, export(changes, "--replace", "--columns", "id", "--json").exits(0).stdout.String(), `"read":2,"inserted":2,"updated":0,"deleted":`)
			db.has(all, "2|NULL|7", "3|NULL|7")
			db.has("SELECT * FROM own")
			db.has(stagingTables, "0")
		}
		db.exec("INSERT INTO own VALUES (9, 'theirs')")
		db.export(first, "--table", "t", "--replace", "--staging-table", "own").exits(1, "has 1 row\n", "--clear-staging-table")
		db.has("SELECT * FROM own", "9|theirs")
		db.export(first, "--table", "t", "--replace", "--staging-table", "own", "--clear-staging-table").exits(0)
		db.has("SELECT id FROM t UNION ALL SELECT id FROM own ORDER BY 1", "0", "1", "2")

		db.exec("CREATE TABLE child (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE); INSERT INTO child VALUES (1); CREATE VIEW seen AS SELECT * FROM t")
		db.export(first, "--table", "t", "--replace").exits(1, "would also change those of", "child")
		db.export(first, "--table", "seen").exits(1, "is a view")
		db.export(first, "--table", "chidl").exits(1, "did you mean child?")
		db.export(first, "--table", "own", "--update-key", "idd").exits(1, "did you mean id?")
		db.export(first, "--table", "own", "--replace", "--update-key", "id").exits(2)
		db.export(writeFiles(t, "empty", ""), "--table", "own", "--replace").exits(1, "no bytes")
		db.export(t.TempDir(), "--table", "own").exits(1, "no file at or under")
		db.has("SELECT * FROM child", "1")
	})
}

func TestExportCallsAProcedure(t *testing.T) {
	forEachTarget(t, func(t *testing.T, db target) {
		db.exec("CREATE TABLE t (id int PRIMARY KEY, v varchar(40))")
		body := "BEGIN INSERT INTO t VALUES (n, upper(label)); IF n = 99 THEN COMMIT; END IF; %s END"
		if db.name == "postgres" {
			db.exec("CREATE PROCEDURE put(n int, label text) LANGUAGE plpgsql AS $$" + fmt.Sprintf(body, "") + "$$")
		} else {
			db.exec("CREATE PROCEDURE put(n int, label text) " + fmt.Sprintf(body, "SELECT n;"))
		}
		for _, as := range []*fixture{db.fixture, db.withURL(db.limited)} {
			db.exec("DELETE FROM t")
			as.export(writeFile(t, "1,a'); drop table t; --\n2,\n"), "--call", "put").exits(0, "2 rows read")
			as.export(writeFile(t, "c,3\n"), "--call", "put", "--columns", "label,n").exits(0)
			as.export(writeFile(t, "4,d\n5,e\n1,again\n"), "--call", "put").exits(1, "line 3 is refused", `label="again"`)
			as.export(writeFile(t, "4,d\n99,commits\n"), "--call", "put").exits(1, "line 2")
			db.has("SELECT * FROM t ORDER BY 1", "1|A'); DROP TABLE T; --", "2|NULL", "3|C")
		}
	})
}

func TestMySQLExportIgnoresOnlyTheWarningOfAStatementLog(t *testing.T) {
	t.Parallel()
	db := startTarget(t, "mysql")
	db.exec("CREATE TABLE t (id int PRIMARY KEY, v decimal(3,1), stamp text); SET GLOBAL binlog_format = STATEMENT",
		"CREATE PROCEDURE put(n int, amount text) INSERT INTO t VALUES (n, amount, uuid())")
	db.export(writeFile(t, "1,0.5\n2,1.5\n"), "--call", "put").exits(0, "2 rows read")
	db.export(writeFile(t, "3,0.5\n4,1.55\n5,2\n"), "--call", "put").exits(1, "line 2 is refused", "truncated")
	db.has("SELECT id, v FROM t ORDER BY id", "1|0.5", "2|1.5")
}

func TestExportIsAllOrNothing(t *testing.T) {
	forEachTarget(t, func(t *testing.T, db target) {
		db.exec("CREATE TABLE t (id int PRIMARY KEY, v varchar(20)); INSERT INTO t VALUES (-1, 'old')")
		const summary, old, replaced = "SELECT count(*), min(id) FROM t", "1|-1", "12000|0"
		files := func(last string) string {
			return writeFiles(t, "1", numbered(0, 9000), "2", numbered(9000, 11000), "3", numbered(11000, 12000)+last)
		}
		good, commit := files(""), map[bool]string{true: "commit", false: "COMMIT"}[db.name == "postgres"]
		for _, as := range []*fixture{db.fixture, db.withURL(db.limited)} {
			replace := []string{"--table", "t", "--replace"}
			as.export(files("77,again\n"), replace...).exits(1, "/3, line 1001", "77")
			as.export(files("12000,\"open\n"), replace...).exits(1, "/3, line 1001, field 2: a quote is never closed")
			as.cutAt("row 11500", false).export(good, replace...).exits(1, "the target is as it was")
			as.cutAt(map[bool]string{true: "DELETE FROM ONLY", false: "DELETE FROM `shop`.`t`"}[db.name == "postgres"], true).export(good, replace...).exits(1)
			db.has(stagingTables, "0")
			for _, step := range []string{"chunk:3", "exported:1"} {
				as.export(good, append([]string{"FAILPOINT=" + step + ":kill"}, replace...)...).exits(-1, atFailpoint)
			}
			require.Equal(t, as == db.fixture, db.value(stagingTables) != "0")
			db.has(summary, old)
			as.export(good, replace...).exits(0, "12,000 inserted")
			db.has(summary, replaced)
			db.has(stagingTables, "0")
			db.exec("DELETE FROM t; INSERT INTO t VALUES (-1, 'old')")
		}

		db.export(files("77,again\n"), "--table", "t").exits(1, "/3, line 1001", "77")
		db.export(good, "FAILPOINT=chunk:3:kill", "--table", "t").exits(-1)
		db.has(summary, old)

		// Only the target's own transaction is to lose its reply.
		one := []string{"--table", "t", "--replace"}
		small, last := writeFile(t, "5,new\n"), map[bool]string{true: "pg_current_xact_id", false: "DELETE FROM `shop`.`t`"}[db.name == "postgres"]
		for _, as := range []*fixture{db.fixture, db.withURL(db.limited)} {
			undelivered := as.cutAfter(last, commit, false).export(small, one...).ends()
			require.Contains(t, undelivered.stderr.String(), "the reply to the commit was lost")
			if db.name != "postgres" && as != db.fixture { // it was prepared, so the commit is made up for
				undelivered.exits(0)
				db.has(summary, "1|5")
				db.exec("UPDATE t SET id = -1")
				as.cutAfter("XA END", "XA PREPARE", true).export(small, one...).exits(1, "before the commit")
			} else {
				undelivered.exits(1, "before the commit")
			}
			db.has(summary, old)
			as.cutAfter(last, commit, true).export(small, one...).exits(0, "the reply to the commit was lost", "1 inserted")
			db.has(summary, "1|5")
			db.has(stagingTables, "0")
			db.exec("UPDATE t SET id = -1")
		}
	})
}

func TestExportsTakeTurnsAndClearUpAfterOthers(t *testing.T) {
	forEachTarget(t, func(t *testing.T, db target) {
		db.exec("CREATE TABLE t (id int, v text); CREATE TABLE other (id int, v text); CREATE TABLE third (id int, v text)")
		rows, gate := writeFile(t, numbered(0, 3)), newGate(t, "staged", 1)
		first := db.export(rows, gate.variable, "--table", "t", "--replace").logs(1, atFailpoint)
		during := db.value(stagingTables)
		if db.name == "postgres" { // default privileges would let this role read the rows
			db.has("SELECT has_table_privilege('limited', oid, 'SELECT') FROM pg_class WHERE relname LIKE '%tailrace%'", "false")
		}
		db.start("backfill").exits(0)
		require.NotContains(t, strings.Join(filesUnder(t, db.dest), " "), "tailrace_export")
		db.export(rows, "FAILPOINT=staged:1:kill", "--table", "other", "--stage").exits(-1)
		eventually(t, func() error { // once the server has noticed the death
			if db.export(rows, "--table", "third").exits(0); db.value(stagingTables) != during {
				return fmt.Errorf("%s staging tables are left, not %s", db.value(stagingTables), during)
			}
			return nil
		})
		second := db.export(rows, "--table", "t", "--replace").logs(1, "waiting for another export")
		gate.open()
		first.exits(0)
		second.exits(0, "3 deleted")
		db.has("SELECT count(*) FROM t", "3")

		gate = newGate(t, "exported", 1)
		stopped := db.export(rows, gate.variable, "--table", "t", "--stage").logs(1, atFailpoint)
		stopped.signal(syscall.SIGTERM)
		time.Sleep(200 * time.Millisecond)
		gate.open()
		db.has("SELECT count(*) FROM t", map[int]string{0: "6", 1: "3"}[stopped.ends().code])
		db.has(stagingTables, "0")
	})
}

func TestExportNamesTheBadValue(t *testing.T) {
	forEachTarget(t, func(t *testing.T, db target) {
		timestamp := map[bool]string{true: "timestamp(0)", false: "datetime"}[db.name == "postgres"]
		db.exec(`CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
			CREATE TABLE t (id smallint NOT NULL, label varchar(5), price decimal(5,2), day date, at ` + timestamp + `, parent int, FOREIGN KEY (parent) REFERENCES parent (id))`)
		for line, want := range map[string][]string{
			"x,a,1,,,":                      {"column id", `"x" is not a number`},
			"70000,a,1,,,":                  {"column id", `"70000"`},
			",a,1,,,":                       {"column id", "NULL is not allowed"},
			"2,too long,1,,,":               {"column label", `"too long" is refused`},
			"2,\xe9,1,,,":                   {"column label", "not UTF-8", "--encoding"},
			"2,a,1.005,,,":                  {"column price", `"1.005" has more digits`},
			"2,a,1000,,,":                   {"column price", `"1000" is out of`},
			"2,a,1,25/12/2024,,":            {"column day", `"25/12/2024"`, "--date-order"},
			"2,a,1,2023-02-29,,":            {"column day", "not in the calendar"},
			"2,a,1,,2024-01-01 10:00:00.5,": {"column at", "more digits"},
			"2,a,1,,,9":                     {"is refused", `parent="9"`},
			"2,a,1,,":                       {"has 5 fields", "not 6"},
		} {
			file := writeFiles(t, "in.csv", "id,label,price,day,at,parent\n1,\"a\nb\",1,,,1\n"+line+"\n3,c,1,,,\n")
			db.export(file, "--table", "t").exits(1, append(want, "in.csv, line 4")...)
			db.export(file, "--table", "t", "--stage").exits(1, append(want, "in.csv, line 4")...)
		}
		db.has("SELECT * FROM t")
		if db.name != "postgres" {
			db.exec("CREATE TABLE plain (id int) ENGINE = MyISAM; CREATE TABLE narrow (v varchar(3) CHARSET latin1, e enum('a'))")
			db.export(writeFile(t, "1\n"), "--table", "plain").exits(1, "MyISAM", "ENGINE = InnoDB")
			db.export(writeFile(t, "a,a\n日,a\n"), "--table", "narrow").exits(1, "line 2, column v", `"日"`)
			db.export(writeFile(t, "a,a\nb,b\n"), "--table", "narrow").exits(1, "line 2, column e", `"b"`)
		}
	})
}

func TestExportKeepsNamesAndValuesAsText(t *testing.T) {
	forEachTarget(t, func(t *testing.T, db target) {
		const name, key, column = "t\"`'; drop table x; --%s", "k`\" %d", "v'\\ ; $1 ?"
		db.exec(fmt.Sprintf("CREATE TABLE %s (%s varchar(60) PRIMARY KEY, %s text)", db.quote(name), db.quote(key), db.quote(column)))
		values := []string{"'); DROP TABLE x; --", `\'; SELECT 1; /*`, `\N`, `\.`, "NULL", "a\tb\r\nc\\", `$$ " $1 ? %s`, "\x1a😀"}
		file := ""
		for _, value := range append([]string{""}, values...) {
			quoted := func(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }
			file += quoted(cmp.Or(value, key)) + "," + quoted(cmp.Or(value, column)) + "\n"
		}
		path := writeFile(t, file)
		for _, as := range []*fixture{db.fixture, db.withURL(db.limited)} {
			for _, mode := range [][]string{{"--replace"}, {"--update-key", key, "--update-mode", "allowinsert"}} {
				db.exec("DELETE FROM " + db.quote(name))
				as.export(path, append(mode, "--table", name)...).exits(0)
				as.export(path, append(mode, "--table", name)...).exits(0)
				require.ElementsMatch(t, values, db.rows("SELECT "+db.quote(key)+" FROM "+db.quote(name)))
				require.ElementsMatch(t, values, db.rows("SELECT "+db.quote(column)+" FROM "+db.quote(name)))
			}
		}
	})
}
