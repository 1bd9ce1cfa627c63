package test

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// holdCommits makes each commit wait, logged but invisible, for a replica that never answers.
func (f mysqlFixture) holdCommits() (waiting string, release func()) {
	side, setup := "source", "INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'"
	if f.server.MariaDB {
		side, setup = "master", "SET GLOBAL rpl_semi_sync_master_wait_point = AFTER_SYNC"
	} else if f.oldMySQL() {
		f.t.Skip("conda-forge's MySQL 5.7 has no semi-sync plugin")
	}
	f.exec(setup)
	f.exec(fmt.Sprintf("SET GLOBAL rpl_semi_sync_%s_timeout = 3600000, GLOBAL rpl_semi_sync_%[1]s_enabled = ON", side))
	return "SELECT count(*) FROM information_schema.PROCESSLIST WHERE STATE LIKE '%semi-sync ACK%'",
		func() { f.exec("SET GLOBAL rpl_semi_sync_" + side + "_enabled = OFF") }
}

func TestMySQLTransactionThatIsLoggedButInvisibleStillArrives(t *testing.T) {
	forEachFlavour(t, func(t *testing.T, f mysqlFixture) {
		f.exec(simpleTable + "CREATE TABLE added LIKE t; INSERT INTO added SELECT * FROM t; ALTER TABLE added ADD old int; UPDATE added SET old = 1")
		running := f.withDest("running")
		p := running.daemon().logs(2, "msg=streaming")
		waiting, release := f.holdCommits()
		writer, done := f.session("BEGIN", "UPDATE t SET v = 'held' WHERE id = 1", "DELETE FROM added WHERE id = 2"), make(chan error)
		go func() { done <- writer.try("COMMIT") }()
		f.await(waiting, "1")
		require.Equal(t, "one", f.value("SELECT v FROM t WHERE id = 1"))

		// A first start, and a copy by a reader that has already passed the transaction.
		first := f.daemon().logs(2, "msg=streaming")
		start(t, "resync", "added", "--dest", running.dest).exits(0)
		p.logs(3, "msg=streaming")
		require.Equal(t, "1", f.value(waiting))
		release()
		require.NoError(t, <-done)
		f.converges("t", "added")
		running.converges("t", "added")
		require.Equal(t, []int{2, 3}, []int{first.stop().count("msg=copied"), p.stop().count("msg=copied")})
	})
}

func TestMySQLPreparedTransactionCommitsAfterRestarts(t *testing.T) {
	forEachFlavour(t, func(t *testing.T, f mysqlFixture) {
		f.exec(simpleTable)
		f.session("XA START 'x'", "UPDATE t SET v = 'prepared' WHERE id = 1", "XA END 'x'", "XA PREPARE 'x'")
		f.exec("FLUSH LOGS")
		p := f.daemon().logs(1, "msg=streaming")
		f.equal("t")
		f.server.Stop(syscall.SIGTERM)
		require.NoError(t, f.server.Start())
		eventually(t, f.db.Ping)
		f.exec("INSERT INTO t VALUES (3, 'after the restart')", "XA COMMIT 'x'")
		f.converges("t")
		require.Equal(t, 1, p.stop().count("msg=copied"))
	})
}

func TestMySQLLostPositionStopsUntilResync(t *testing.T) {
	forEachFlavour(t, func(t *testing.T, f mysqlFixture) {
		f.exec(simpleTable)
		f.once()
		mend := func() {
			f.start("run").exits(1, "tailrace resync")
			f.start("resync").exits(0)
			f.once()
			f.equal("t")
		}
		f.exec("INSERT INTO t VALUES (3, 'purged')", "FLUSH LOGS")
		eventually(t, func() error { // a file stays while anything still reads it
			f.exec("FLUSH LOGS", "PURGE BINARY LOGS TO 'binlog.000002'")
			if _, err := f.db.Exec("SHOW BINLOG EVENTS IN 'binlog.000001'"); err == nil {
				return errors.New("the file is still there")
			}
			return nil
		})
		mend()
		if _, err := f.db.Exec("RESET MASTER"); err != nil {
			f.exec("RESET BINARY LOGS AND GTIDS")
		}
		mend()

		other := startMySQL(t, t.Name()[strings.LastIndexByte(t.Name(), '/')+1:])
		other.exec(simpleTable + strings.Repeat("UPDATE t SET id = id + 10;", 50))
		f.exec("DELETE FROM t WHERE id = 3")
		f.once()
		f.withURL(other.url).start("run").exits(1, "tailrace resync")
	})
}

func (f mysqlFixture) replicate(primary mysqlFixture) {
	statement := "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = 'app', MASTER_PASSWORD = 'secret', MASTER_AUTO_POSITION = 1; START SLAVE"
	if f.server.MariaDB {
		statement = strings.Replace(statement, "MASTER_AUTO_POSITION = 1", "MASTER_USE_GTID = slave_pos", 1)
		f.exec("RESET MASTER")
	} else if !f.oldMySQL() {
		statement = strings.NewReplacer("MASTER TO", "REPLICATION SOURCE TO GET_SOURCE_PUBLIC_KEY = 1,", "MASTER", "SOURCE", "SLAVE", "REPLICA").Replace(statement)
	}
	f.exec(fmt.Sprintf(statement, primary.server.Port))
}

func TestMySQLFailoverWithGTIDs(t *testing.T) {
	forEachFlavour(t, func(t *testing.T, f mysqlFixture) {
		flavour := t.Name()[strings.LastIndexByte(t.Name(), '/')+1:]
		replica := startMySQL(t, flavour, "server-id=2", "log-slave-updates=OFF")
		replica.replicate(f)
		replica.dest = f.dest
		f.exec(simpleTable)
		replica.await("SELECT count(*) FROM information_schema.TABLES WHERE TABLE_SCHEMA = 'shop'", "1")
		replica.start("check").exits(1, "does not log what it applies")

		replica = startMySQL(t, flavour, "server-id=3", "log-slave-updates=ON")
		replica.replicate(f)
		replica.dest = f.dest
		f.once()
		f.exec("INSERT INTO t VALUES (3, 'not yet in the lake')")
		replica.await("SELECT count(*) FROM information_schema.TABLES WHERE TABLE_SCHEMA = 'shop'", "1")
		replica.await("SELECT count(*) FROM t", "3")
		f.server.Stop(syscall.SIGKILL)
		replica.exec("UPDATE t SET v = 'on the new primary'")
		replica.once().neverCopied()
		replica.equal("t")
	}, "mysql-gtid", "mariadb")
}

func TestMySQLTwoPipelinesAndAnIdleOneKeepUp(t *testing.T) {
	forEachFlavour(t, func(t *testing.T, f mysqlFixture) {
		f.exec(simpleTable + "CREATE TABLE busy (id int PRIMARY KEY)")
		other := f.withDest("other")
		quiet, busy := f.daemon("--table", "t").logs(1, "msg=streaming"), other.daemon().logs(2, "msg=streaming")
		f.exec("INSERT INTO busy VALUES (1); FLUSH LOGS; INSERT INTO busy VALUES (2)")
		other.converges("busy")
		eventually(t, func() error {
			if at := f.checkpoint().Position; !strings.HasPrefix(string(at), "binlog.000002:") {
				return fmt.Errorf("the checkpoint is still at %s", at)
			}
			return nil
		})
		require.Zero(t, quiet.stop().count("level=WARN")+busy.stop().count("level=WARN"))
		require.Len(t, f.scan("t").Snapshots, 1)
		f.start("drop", "--yes").exits(0, "nothing of its own")
	})
}

func TestMySQLReconnectInsideATransaction(t *testing.T) {
	forEachFlavour(t, func(t *testing.T, f mysqlFixture) {
		f.exec("CREATE TABLE bag (n int, padding text)")
		f.once()
		f.exec("INSERT INTO bag SELECT 1, repeat('x', 800) FROM " + numbers)
		gate := newGate(t, "applied", 20)
		p := f.daemonWith(gate.variable).logs(1, atFailpoint)
		f.exec("KILL " + f.value("SELECT max(ID) FROM information_schema.PROCESSLIST WHERE COMMAND LIKE 'Binlog Dump%'"))
		gate.open()
		p.logs(1, "starting again").logs(1, "msg=committed").stop().neverCopied()
		totals, err := f.reader.Sums(f.lakeTable("bag"), "n")
		require.NoError(t, err)
		require.Equal(t, []int64{0, 100000}, totals)
	}, "mysql", "mariadb")
}
