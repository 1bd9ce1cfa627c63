package test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// movingRows has values in TOAST, and room in its first pages for rows from its last.
const movingRows = `CREATE TABLE t (id int PRIMARY KEY, n int, padding text, body text) WITH (autovacuum_enabled = off);
	ALTER TABLE t ALTER padding SET STORAGE PLAIN, ALTER body SET STORAGE EXTERNAL;
	INSERT INTO t SELECT i, 0, repeat('p', 900), CASE WHEN i % 50 = 0 THEN repeat(md5(i::text), 100) END FROM generate_series(1, 24000) i;
	DELETE FROM t WHERE id < 2000 AND id % 2 = 1`

// interruptedCopy starts a copy of t, and holds it before its fourth range once the others are saved.
func (f *fixture) interruptedCopy(flags ...string) (*process, gate) {
	f.t.Helper()
	gate := newGate(f.t, "range", 4)
	p := f.start(append([]string{gate.variable, "run", "-m", "1", "--commit-interval", "1us"}, flags...)...).logs(1, atFailpoint)
	f.awaitSaved(3)
	return p, gate
}

func (f *fixture) awaitSaved(files int) {
	f.t.Helper()
	eventually(f.t, func() error {
		if tables := f.checkpoint().Tables; len(tables) == 0 || tables[len(tables)-1].Copy.Saved < files {
			return fmt.Errorf("%d files of the copy are not saved: %+v", files, tables)
		}
		return nil
	})
}

func TestPostgresInterruptedCopyKeepsItsRanges(t *testing.T) {
	forEachFormat(t, func(t *testing.T, format setUp) {
		f := newPostgres(t, "log_statement=all")
		f.using(format).exec(movingRows, "VACUUM t")
		p, _ := f.interruptedCopy()
		// Rows move to the first pages, which are read, and to the last, which are not.
		f.exec("UPDATE t SET n = 1 WHERE id > 23500", "UPDATE t SET n = 2 WHERE id BETWEEN 2000 AND 4000")
		written := f.value("SELECT pg_current_wal_lsn()")
		f.exec("UPDATE t SET id = -id WHERE id IN (100, 20000)")
		f.awaitSaved(4)
		eventually(t, func() error {
			if !f.slotPassed(written) {
				return errors.New("the copy holds back the log")
			}
			return nil
		})
		p.kill()
		require.NoError(t, os.RemoveAll(filepath.Join(f.dest, ".tailrace")))
		require.NotEqual(t, "0", f.value("SELECT count(*) FROM t WHERE id > 23500 AND body IS NOT NULL AND ctid < '(400,0)'"))
		f.exec("UPDATE t SET n = 3 WHERE id % 100 = 0", "DELETE FROM t WHERE id % 350 = 0", "UPDATE t SET body = body || '!' WHERE id % 450 = 0")

		f.once("-m", "2").exits(0, "ranges=3")
		f.equal("t")
		require.Len(t, regexp.MustCompile(`WHERE ctid < `).FindAllString(f.server.Log(), -1), 1, "readings of the first range")
		require.Empty(t, filesUnder(t, filepath.Join(f.dest, "_tailrace", "copies")))
	})
}

func TestPostgresInterruptedCopyStartsOverIfRowsMovedUnlogged(t *testing.T) {
	for _, statement := range []string{"VACUUM FULL t", "ALTER TABLE t DROP n, ADD n int DEFAULT 1"} {
		t.Run(statement, func(t *testing.T) {
			f := newPostgres(t)
			f.exec(movingRows)
			p, _ := f.interruptedCopy()
			p.kill()
			f.exec(statement)
			f.once().exits(0, "copied again")
			f.equal("t")
		})
	}
}

func TestPostgresCopyThatWasPublishedJustBeforeACrashIsKept(t *testing.T) {
	f := newPostgres(t)
	f.exec(movingRows)
	p, _ := f.interruptedCopy()
	p.kill()
	f.daemonWith("FAILPOINT=published:1:kill").exits(-1)
	f.exec("UPDATE t SET n = 1 WHERE id < 100")
	f.once().neverCopied()
	f.equal("t")
}

func TestPostgresLongCopyRenewsItsView(t *testing.T) {
	f := newPostgres(t)
	f.exec(movingRows, "VACUUM t")
	p, gate := f.interruptedCopy("--renew-after", "1us")
	f.exec("UPDATE t SET n = 1 WHERE id > 23500", "UPDATE t SET n = 2 WHERE id BETWEEN 2000 AND 4000")
	views := p.count("new view")
	require.GreaterOrEqual(t, views, 3)
	f.await("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'tailrace' AND backend_xmin IS NOT NULL", "1") // only the last is open
	gate.open()
	p.streams(1).stop()
	f.equal("t")
	require.Greater(t, p.count("new view"), views)
	require.Zero(t, p.count("copied again"))
}

func TestPostgresCopyKeepsItsRangesWhenItsConnectionsBreak(t *testing.T) {
	f := newPostgres(t)
	f.exec(movingRows, "VACUUM t")
	p, gate := f.interruptedCopy()
	f.exec("UPDATE t SET n = 1 WHERE id > 23500", "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE state = 'idle in transaction' AND xact_start < now() - INTERVAL '1 ms' AND query ~ 'pg_(export|blocking|stat_clear)'")
	gate.open()
	p.streams(1).stop()
	f.equal("t")
	require.Equal(t, []int{1, 0}, []int{p.count("keeps its ranges"), p.count("copied again")})
}

func TestMySQLInterruptedCopyKeepsItsRanges(t *testing.T) {
	forEachFlavour(t, func(t *testing.T, f mysqlFixture) {
		f.exec("CREATE TABLE t (k varchar(20) PRIMARY KEY, id int, v text)", "INSERT INTO t SELECT LPAD(i, 9, 'é'), i, repeat('x', 1000) FROM "+numbers+" WHERE i < 30000; ANALYZE TABLE t")
		p, _ := f.interruptedCopy()
		f.exec("UPDATE t SET k = CONCAT('!', k) WHERE id % 100 = 1")
		f.awaitSaved(4)
		p.kill()
		f.exec("UPDATE t SET k = CONCAT('~', k) WHERE id % 100 = 2", "DELETE FROM t WHERE id % 100 = 3")
		p = f.once().exits(0, "ranges=3")
		f.equal("t")
		rows, err := strconv.Atoi(regexp.MustCompile(`msg=copied \S+ rows=(\d+)`).FindStringSubmatch(p.stderr.String())[1])
		require.NoError(t, err)
		require.NotEqual(t, 29700, rows, "the first ranges are from before the changes")
	})
}
