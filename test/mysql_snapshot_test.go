package test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// rangeSizes runs a backfill, and returns the rows in each of the ranges that it read.
func (f mysqlFixture) rangeSizes(flags ...string) (sizes []int) {
	f.t.Helper()
	f.exec("TRUNCATE mysql.general_log; SET GLOBAL log_output = 'TABLE', GLOBAL general_log = ON")
	f.start(append([]string{"backfill"}, flags...)...).exits(0)
	f.exec("SET GLOBAL general_log = OFF")
	for _, row := range f.selectText("SELECT argument FROM mysql.general_log WHERE command_type = 'Execute' AND argument LIKE '% WHERE %' AND argument NOT LIKE '%LIMIT 0'", 1) {
		size, err := strconv.Atoi(f.value("SELECT count(*) FROM (" + *row[0] + ") r"))
		require.NoError(f.t, err)
		sizes = append(sizes, size)
	}
	return sizes
}

func TestMySQLRangesStayEvenOnSkewedKeys(t *testing.T) {
	forEachFlavour(t, func(t *testing.T, f mysqlFixture) {
		const rows = 24000
		f.exec("GRANT LOCK TABLES ON shop.* TO app")
		for name, key := range map[string][3]string{
			"integer":   {"k bigint", "k", "CASE i WHEN 0 THEN -9223372036854775808 WHEN 1 THEN 9223372036854775807 ELSE IF(i < 900, i * i * i, -i) END"},
			"unsigned":  {"k bigint unsigned", "k", "18446744073709551615 - IF(i % 9 = 0, i * 1000000000, i)"},
			"text":      {"k varchar(30) CHARSET latin1 COLLATE latin1_german2_ci", "k", "CONCAT(ELT(LEAST(1 + i % 40, 3), 'Ä''', 'z', 'B\\\\'), i)"},
			"binary":    {"k binary(4)", "k", "UNHEX(LPAD(HEX(IF(i % 7 = 0, i * 65536, i)), 8, '0'))"},
			"composite": {"tenant int, k datetime(3), e enum('z', 'a')", "tenant, k, e", "i < 50, '2024-01-01' + INTERVAL i * 1000 MICROSECOND, 1 + i % 2"},
		} {
			f.exec(fmt.Sprintf("CREATE TABLE `%s` (%s, padding text, PRIMARY KEY (%s)); INSERT INTO `%[1]s` SELECT %[4]s, repeat('x', 1000) FROM %[5]s WHERE i < %[6]d; ANALYZE TABLE `%[1]s`",
				name, key[0], key[1], key[2], numbers, rows))
			sizes := f.rangeSizes("--table", name)
			f.equal(name)
			require.GreaterOrEqual(t, len(sizes), 3, name)
			require.Less(t, slices.Max(sizes), rows/2, "%s: %v", name, sizes)
		}
		f.exec("UPDATE `integer` SET padding = IF(k % 5 = 0, NULL, k % 100)")
		for _, flags := range [][]string{{"--split-by", "padding"}, {"--split-by", "k", "--boundary-query", "SELECT -9000, -1000"}} {
			f.start(append([]string{"backfill", "--table", "integer"}, flags...)...).exits(0)
			f.equal("integer")
		}
		query := "SELECT k, CAST(padding AS decimal(7,1)) AS d, CAST(padding AS char(3)) AS c FROM `integer` WHERE k < 0 OR k > 9000"
		require.Len(t, f.rangeSizes("--table", "q", "--split-by", "c", "--query", query+" AND $CONDITIONS"), 5)
		f.equalTo("q", "("+query+") q")
	}, "mysql", "mariadb")
}

func TestMySQLBackfillNeedsOnlySelectAndNoBinlog(t *testing.T) {
	t.Parallel()
	f := startMySQL(t, "mysql", "skip-log-bin")
	f.exec(simpleTable + "CREATE VIEW loud AS SELECT id, upper(v) AS v FROM t; CREATE USER reader; GRANT SELECT ON shop.* TO reader")
	reader := f.withURL("jdbc:" + f.server.URL("") + "?user=reader&useSSL=false&zeroDateTimeBehavior=round")
	reader.start("backfill", "--table", "t", "--table", "loud").exits(0, "reading on one connection")
	f.equal("t", "loud")
	reader.start("backfill", "--columns", "v", "--where", "id = 2").exits(0)
	f.equalTo("t", "(SELECT v FROM t WHERE id = 2) t")
	reader.start("run").exits(1, "no binlog", "tailrace backfill")
}

func TestMySQLStarvedLockFallsBackToOneConnection(t *testing.T) {
	forEachFlavour(t, func(_ *testing.T, f mysqlFixture) {
		f.exec(simpleTable + "GRANT LOCK TABLES ON shop.* TO app")
		f.session("BEGIN", "DELETE FROM t WHERE id = 1")
		f.start("backfill").exits(0, "reading on one connection")
		f.equal("t")
	}, "mysql", "mariadb")
}

func TestMySQLCheckNamesEachGrantAndSetting(t *testing.T) {
	forEachFlavour(t, func(t *testing.T, f mysqlFixture) {
		f.exec(simpleTable + `CREATE DATABASE hidden; CREATE TABLE hidden.p (id int PRIMARY KEY); CREATE TABLE scratch (id int) ENGINE MEMORY;
			CREATE TABLE child (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES hidden.p (id) ON DELETE CASCADE);
			CREATE USER reader; GRANT SELECT ON shop.* TO reader; SET GLOBAL binlog_format = MIXED, GLOBAL binlog_row_image = MINIMAL`)
		reader := f.withURL(f.server.URL("reader"))
		reader.start("check").exits(1, "binlog_format = 'ROW';", "binlog_row_image = 'FULL';", "GRANT REPLICATION CLIENT ON *.* TO 'reader'@'%';",
			"GRANT REPLICATION SLAVE ON", "GRANT SELECT ON `hidden`.`p` TO", "ENGINE = InnoDB;")
		f.exec(reader.start("check", "--sql").exits(0).stdout.String(), "SET GLOBAL binlog_format = 'ROW', GLOBAL binlog_row_image = 'FULL'")
		reader.start("check", "--table", "t").exits(0, "1 of 1")
		require.NoDirExists(t, f.dest)

		f.withURL(f.server.URL("app:wrong")).start("run").exits(1, "cannot connect", "--password-file")
		home := t.TempDir()
		require.NoError(t, os.WriteFile(home+"/.my.cnf", []byte("\ufeff[client]\r\nuser = app\r\npassword=\"secret\" # shared\r\n[mysql]\r\nno-auto-rehash\r\n"), 0o600))
		f.withURL(f.server.URL("")).start("HOME="+home, "check", "--table", "t").exits(0)

		authority, certificate, key := writeCertificate(t)
		stranger, _, _ := writeCertificate(t)
		require.NoError(t, errors.Join(f.server.WriteFile("cert.pem", certificate), f.server.WriteFile("key.pem", key)))
		f.server.Stop(syscall.SIGTERM)
		require.NoError(t, f.server.Start("binlog-do-db=shop", "ssl-cert="+f.server.Dir+"/cert.pem", "ssl-key="+f.server.Dir+"/key.pem"))
		eventually(t, f.db.Ping)
		f.start("check", "--table", "t").exits(1, "binlog-do-db")
		if f.oldMySQL() {
			return // its TLS library has no cipher in common with Go
		}
		f.exec("ALTER USER app REQUIRE SSL")
		f.withURL(f.url+"?ssl-mode=verify_identity&ssl-ca="+authority).start("backfill", "--table", "t").exits(0)
		f.withURL(f.url+"?ssl-ca="+stranger).start("backfill").exits(1, "ssl-ca=FILE")
		f.withURL(f.url+"?ssl-mode=disabled").start("backfill").exits(1, "Access denied")
	}, "mysql", "mariadb")
}

func TestMySQLSlowCopyOutlastsTimeoutsAndGivesWayToDDL(t *testing.T) {
	forEachFlavour(t, func(t *testing.T, f mysqlFixture) {
		f.exec("CREATE TABLE big (v mediumtext); INSERT INTO big SELECT repeat('x', 20000) FROM " + numbers + " WHERE i < 1400; SET GLOBAL net_write_timeout = 1")
		for _, command := range [][]string{{"backfill"}, {"run", "--once"}} {
			gate := newGate(t, "snapshot", 1)
			p := f.start(append([]string{gate.variable}, command...)...).logs(1, atFailpoint)
			time.Sleep(2500 * time.Millisecond)
			require.Equal(t, "1", f.value("SELECT count(*) FROM information_schema.PROCESSLIST WHERE INFO LIKE 'SELECT `v`%'"))
			f.exec("ALTER TABLE big ADD " + command[0] + " int DEFAULT 7")
			gate.open()
			p.exits(0)
			f.equal("big")
		}
	}, "mysql", "mariadb")
}

func TestMySQLExampleConfigRuns(t *testing.T) {
	forEachFlavour(t, func(_ *testing.T, f mysqlFixture) {
		f.exec("CREATE TABLE customers (id int PRIMARY KEY, birthday date); INSERT INTO customers VALUES (1, '1990-00-00')")
		f.once("--config", "../configs/mysql.yaml")
		f.equal("customers")
	}, "mariadb")
}
