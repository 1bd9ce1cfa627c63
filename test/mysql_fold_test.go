package test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// inTurn runs cases on one server, each in a new database and lake.
func inTurn[Case any](t *testing.T, f mysqlFixture, all map[string]Case, run func(Case, *fixture)) {
	t.Helper()
	f.db.SetMaxOpenConns(1)
	for name, c := range all {
		t.Run(name, func(t *testing.T) {
			lake := f.withDest("lake")
			lake.t = t
			lake.exec("DROP DATABASE shop; CREATE DATABASE shop; USE shop")
			run(c, lake)
		})
	}
}

func runInTurn(t *testing.T, f mysqlFixture, all map[string]foldCase, check func(p *process)) {
	t.Helper()
	inTurn(t, f, all, func(c foldCase, lake *fixture) { c.run(lake, check) })
}

func TestMySQLFolds(t *testing.T) {
	forEachFlavour(t, func(t *testing.T, f mysqlFixture) {
		compress := "SET binlog_transaction_compression = ON;"
		if f.server.MariaDB {
			compress = "SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10;"
		} else if f.oldMySQL() {
			compress = ""
		}
		runInTurn(t, f, map[string]foldCase{
			"keys": {
				"CREATE TABLE t (a varchar(9), b varchar(9), x binary(3), v int, PRIMARY KEY (a, b, x)); INSERT INTO t VALUES ('a', 'bc', x'01', 0), ('ab', 'c', x'01', 0)",
				[]string{"UPDATE t SET a = 'A' WHERE a = 'a'", "UPDATE t SET x = x'0001'; REPLACE INTO t VALUES ('AB', 'C', x'0001', 1)", "DELETE FROM t WHERE a = 'a'"},
			},
			"a unique index for a key": {
				"CREATE TABLE t (n int UNIQUE, code char(3) NOT NULL UNIQUE) ENGINE MyISAM; INSERT INTO t VALUES (NULL, 'a'), (NULL, 'b')",
				[]string{"UPDATE t SET code = 'c' WHERE code = 'a'", "DELETE FROM t WHERE code = 'b'"},
			},
			"equal rows": {
				"CREATE TABLE t (a int, b text); INSERT INTO t VALUES (1, NULL), (1, NULL), (1, '')",
				[]string{"DELETE FROM t WHERE b IS NULL LIMIT 1", "INSERT INTO t VALUES (1, ''); UPDATE t SET a = 2 WHERE b = '' LIMIT 1"},
			},
			"truncate": {simpleTable, []string{
				"INSERT INTO t VALUES (3, ''); TRUNCATE t; INSERT INTO t VALUES (1, 'last')", "USE mysql; /* why */ truncate table `shop` . `t`; USE shop",
			}},
			"savepoints and XA": {simpleTable, []string{
				"BEGIN; INSERT INTO t VALUES (3, ''); SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; COMMIT",
				"XA START 'a'; DELETE FROM t; XA END 'a'; XA PREPARE 'a'; XA ROLLBACK 'a'",
				"XA START 'a', 'b'; DELETE FROM t WHERE id = 1; XA END 'a', 'b'; XA PREPARE 'a', 'b'; XA COMMIT 'a', 'b'",
				"XA START 'c'; UPDATE t SET v = 'x'; XA END 'c'; XA COMMIT 'c' ONE PHASE",
			}},
			"compression, rotation and a huge row": {"CREATE TABLE t (id int PRIMARY KEY, v longtext); INSERT INTO t VALUES (0, repeat('é', 17000000))", []string{
				"UPDATE t SET id = -1; FLUSH LOGS; FLUSH LOGS",
				compress + "DELETE FROM t; INSERT INTO t SELECT i, repeat('z', 99) FROM " + numbers + " WHERE i < 3000; UPDATE t SET v = 'y' WHERE id % 2 = 0",
				"TRUNCATE TABLE t /* long enough to be compressed */; INSERT INTO t VALUES (1, 'a')",
			}},
			"statements that change no row of it": {simpleTable + "CREATE TABLE other (t int)", []string{
				`CREATE TABLE copy LIKE t; ALTER TABLE other ADD u int, ADD FOREIGN KEY (t) REFERENCES t (id); ANALYZE TABLE t; OPTIMIZE TABLE t;
				CREATE INDEX i ON t (v(3)); CREATE VIEW w AS SELECT * FROM t; GRANT SELECT ON shop.* TO app; DROP TABLE copy`,
			}},
			"parents' changes that do not cascade": {
				`CREATE TABLE p (id int PRIMARY KEY, v int); INSERT INTO p VALUES (1, 0), (2, 0);
				CREATE TABLE t (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE); INSERT INTO t VALUES (1), (2)`,
				[]string{"UPDATE p SET v = 1; INSERT INTO p VALUES (3, 0)", "SET foreign_key_checks = 0; DELETE FROM p; SET foreign_key_checks = 1"},
			},
		}, (*process).neverCopied)
	})
}

func TestMySQLChangesThatTheLogLeavesOut(t *testing.T) {
	forEachFlavour(t, func(t *testing.T, f mysqlFixture) {
		all := map[string]foldCase{
			"swaps and partitions": {simpleTable + "ALTER TABLE t PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (2), PARTITION high VALUES LESS THAN MAXVALUE)", []string{
				"ALTER TABLE t TRUNCATE PARTITION low", "CREATE TABLE ghost LIKE t; INSERT INTO ghost VALUES (7, ''); RENAME TABLE t TO old, ghost TO t",
				"DROP TABLE IF EXISTS ghost, t; CREATE TABLE t LIKE old",
			}},
			"sessions that log less": {simpleTable + "CREATE TABLE other (id int); CREATE TRIGGER side AFTER INSERT ON other FOR EACH ROW DELETE FROM t WHERE id = 1", []string{
				"SET binlog_row_image = MINIMAL; UPDATE t SET v = 'x'; SET binlog_row_image = FULL",
				"SET binlog_format = STATEMENT; INSERT INTO other VALUES (1); SET binlog_format = ROW",
			}},
		}
		if !f.server.MariaDB && !f.oldMySQL() {
			all["partial JSON"] = foldCase{`CREATE TABLE t (id int PRIMARY KEY, j json); INSERT INTO t VALUES (1, JSON_OBJECT('a', 1, 'b', 2, 'c', repeat('x', 999)))`, []string{
				"SET binlog_row_value_options = PARTIAL_JSON; UPDATE t SET j = JSON_SET(j, '$.a', 5, '$.b', 6); SET binlog_row_value_options = ''",
			}}
		}
		runInTurn(t, f, all, func(p *process) { require.Equal(p.t, 1, p.count("msg=streaming")) })
	})
}

func TestMySQLInvisibleAndVirtualColumns(t *testing.T) {
	forEachFlavour(t, func(t *testing.T, f mysqlFixture) {
		if f.oldMySQL() {
			t.Skip("invisible columns came with MySQL 8")
		}
		f.exec("CREATE TABLE t (id int PRIMARY KEY, twice int AS (id * 2) VIRTUAL, hidden int DEFAULT 7 INVISIBLE, kept int AS (id + 1) STORED); INSERT INTO t (id) VALUES (1), (2)")
		if !f.server.MariaDB {
			f.exec("CREATE INDEX expression ON t ((hidden + 1))")
		}
		f.once().exits(0, "virtual column twice is left out")
		f.exec("UPDATE t SET hidden = 8, id = 3 WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t (id) VALUES (9)")
		f.once().neverCopied()
		f.equalTo("t", "(SELECT id, hidden, kept FROM t) t")
	}, "mysql", "mariadb")
}
