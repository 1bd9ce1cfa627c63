package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const following = " ON DELETE CASCADE ON UPDATE CASCADE"

// chain makes a grandparent that is not selected, a parent p, and rows of each for t.
func chain(key string) string {
	return fmt.Sprintf(`CREATE TABLE left_out (filler text, k %s PRIMARY KEY); INSERT INTO left_out VALUES ('', 1), ('', 2), ('', 3), ('', 4);
		CREATE TABLE p (k %[1]s, n int, PRIMARY KEY (k, n), FOREIGN KEY (k) REFERENCES left_out (k)%[2]s);
		INSERT INTO p SELECT k, n FROM left_out, (SELECT 1 n UNION SELECT 2) ns;`, key, following)
}

func child(key, actions string) string {
	return fmt.Sprintf(`CREATE TABLE t (id int PRIMARY KEY, n int, k %s, up int, FOREIGN KEY (k, n) REFERENCES p (k, n)%s, FOREIGN KEY (up) REFERENCES t (id) ON DELETE CASCADE);
		INSERT INTO t VALUES (1, 1, 1, NULL), (2, 2, 1, NULL), (3, 1, 2, 1), (4, 1, 3, 3), (5, 2, 3, NULL), (6, NULL, 2, 5), (7, 1, 4, NULL);`, key, actions)
}

var cascades = map[string]schemaCase{
	"through levels and a table's own rows": {chain("int") + child("int", following), []string{
		"UPDATE left_out SET k = 9 WHERE k = 3; UPDATE p SET n = 7 WHERE k = 9 AND n = 2",
		"INSERT INTO t VALUES (8, 1, 4, 4), (9, 1, 4, 2); UPDATE t SET up = NULL WHERE id = 9; DELETE FROM left_out WHERE k = 1; INSERT INTO t VALUES (3, 1, 2, 7)",
		"BEGIN; DELETE FROM p WHERE k = 9; INSERT INTO p VALUES (9, 7); INSERT INTO t VALUES (5, 7, 9, NULL); COMMIT",
		"SET foreign_key_checks = 0; DELETE FROM left_out WHERE k = 9; SET foreign_key_checks = 1; DELETE FROM t WHERE id = 7",
	}},
	"to NULL, by bytes, while the tables are altered": {chain("varbinary(9)") + child("varbinary(9)", " ON DELETE SET NULL ON UPDATE SET NULL"), []string{
		"DELETE FROM left_out WHERE k = '1'; ALTER TABLE left_out DROP filler; UPDATE left_out SET k = '2 ' WHERE k = '2'",
		"ALTER TABLE p ADD x int DEFAULT 1 FIRST; DELETE FROM left_out WHERE k = '3'",
		"ALTER TABLE t ADD x int FIRST; DELETE FROM p WHERE k = '4'",
	}},
	"a child with no key": {
		chain("decimal(9,2)") + "CREATE TABLE t (k decimal(9,2), v int, FOREIGN KEY (k) REFERENCES left_out (k)" + following + "); INSERT INTO t VALUES (1, 0), (1, 0), (2, 0), (2, 0), (2, 1)",
		[]string{"DELETE FROM t WHERE k = 2 LIMIT 1; UPDATE left_out SET k = 2.5 WHERE k = 2; DELETE FROM left_out WHERE k = 1"},
	},
	"by a collation": {
		`CREATE TABLE left_out (k varchar(9) PRIMARY KEY) CHARSET utf8mb4; INSERT INTO left_out VALUES ('abc'), ('x');
		CREATE TABLE t (id int PRIMARY KEY, k varchar(9), FOREIGN KEY (k) REFERENCES left_out (k)` + following + `) CHARSET utf8mb4; INSERT INTO t VALUES (1, 'ábc'), (2, 'X')`,
		[]string{copies + "DELETE FROM left_out WHERE k = 'abc'", copies + "UPDATE left_out SET k = 'y'"},
	},
	"through a table that is not in the lake": {
		`CREATE TABLE g (k int PRIMARY KEY); INSERT INTO g VALUES (1), (2); CREATE TABLE left_out (k int PRIMARY KEY, FOREIGN KEY (k) REFERENCES g (k)` + following + `);
		INSERT INTO left_out VALUES (1), (2); CREATE TABLE t (k int PRIMARY KEY, FOREIGN KEY (k) REFERENCES left_out (k)` + following + "); INSERT INTO t VALUES (1), (2)",
		[]string{"DELETE FROM left_out WHERE k = 1", copies + "DELETE FROM g"},
	},
	"by a foreign key that came and went": {
		"CREATE TABLE p (k int PRIMARY KEY); INSERT INTO p VALUES (1), (2), (3); CREATE TABLE t (k int PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)",
		[]string{
			copies + "ALTER TABLE t ADD CONSTRAINT f FOREIGN KEY (k) REFERENCES p (k) ON DELETE CASCADE; DELETE FROM p WHERE k = 1; ALTER TABLE t DROP FOREIGN KEY f",
			"ALTER TABLE t ADD FOREIGN KEY (k) REFERENCES p (k) ON DELETE CASCADE; DELETE FROM p WHERE k = 2",
		},
	},
}

func (f mysqlFixture) logsCascades() bool {
	return len(f.selectText("SHOW VARIABLES LIKE 'innodb_native_foreign_keys'", 2)) > 0
}

func TestMySQLCascades(t *testing.T) {
	forEachFlavour(t, func(t *testing.T, f mysqlFixture) {
		all := map[string]schemaCase{}
		for name, c := range cascades {
			// MySQL 9.6 needs no copies, and itself refuses an update that cascades on through a composite key.
			if !f.logsCascades() || !strings.Contains(fmt.Sprint(c.steps), copies) && !strings.Contains(c.setup, "REFERENCES p (k, n)") {
				all[name] = c
			}
		}
		format := with()
		if f.server.MariaDB {
			format = asParquet
		}
		runSchemasInTurn(t, f, all, format)
	}, "mysql", "mariadb")
}

func TestMySQLCascadeLargerThanMemory(t *testing.T) {
	forEachFlavour(t, func(_ *testing.T, f mysqlFixture) {
		schemaCase{
			"CREATE TABLE p (k int PRIMARY KEY); INSERT INTO p VALUES (0), (1), (2); CREATE TABLE t (id int PRIMARY KEY, k int, v text, FOREIGN KEY (k) REFERENCES p (k)" + following + ");" +
				"INSERT INTO t SELECT i, IF(i < 9, 1 + i % 2, 0), repeat('x', 5000) FROM " + numbers + " WHERE i < 20000",
			[]string{"UPDATE p SET k = 3 WHERE k = 1; DELETE FROM p WHERE k = 0; DELETE FROM p WHERE k = 2"},
		}.run(f.using(), "--table", "t")
	}, "mariadb")
}

func TestMySQLCascadeDuringACopy(t *testing.T) {
	for name, c := range map[string]struct {
		statement string
		copies    int
	}{
		"a deletion is replayed":       {"DELETE FROM p WHERE k = 1; INSERT INTO p VALUES (1); UPDATE t SET k = 1 WHERE id % 9 = 0", 1},
		"an update needs one position": {"DELETE FROM p WHERE k = 1; UPDATE p SET k = 1 WHERE k = 2", 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startMySQL(t, "mariadb")
			f.exec("CREATE TABLE p (k int PRIMARY KEY); INSERT INTO p VALUES (0), (1), (2); CREATE TABLE t (id int PRIMARY KEY, k int, v text, FOREIGN KEY (k) REFERENCES p (k)"+following+")",
				"INSERT INTO t SELECT i, i % 3, repeat('x', 1000) FROM "+numbers+" WHERE i < 20000; ANALYZE TABLE t")
			gate := newGate(t, "range", 2)
			p := f.daemonWith(gate.variable, "--table", "t", "-m", "1").logs(1, atFailpoint)
			f.exec(c.statement)
			gate.open()
			p.streams(1).stop()
			f.equal("t")
			require.Equal(t, c.copies, p.count("msg=copied"))
		})
	}
}

func TestMySQLCopyMissesNoHeldCommitThatItCannotReplay(t *testing.T) {
	forEachFlavour(t, func(t *testing.T, f mysqlFixture) {
		f.exec(simpleTable)
		waiting, release := f.holdCommits()
		writer, done := f.session("SET binlog_row_image = MINIMAL"), make(chan error)
		go func() { done <- writer.try("UPDATE t SET v = 'held'") }()
		f.await(waiting, "1")
		p := f.daemon().logs(1, "only part of a row")
		release()
		require.NoError(t, <-done)
		p.streams(1).stop()
		f.equal("t")
	})
}
