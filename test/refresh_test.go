package test

import (
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tailrace-cdc/tailrace/state"
)

func TestTablesWithNoLogAreRefreshed(t *testing.T) {
	forEachSource(t, func(t *testing.T, s source, f *fixture) {
		if s.name == "mysql-gtid" {
			t.Skip("positions play no part")
		}
		f.exec("CREATE VIEW rich AS SELECT id, balance FROM accounts WHERE balance > 1000")
		flags := []string{"--table", "accounts", "--refresh", "rich=1h"}
		f.start(append([]string{"check"}, flags...)...).exits(0, "2 of 2")
		f.once(flags...)
		f.requirePhase("rich", state.Refreshed)
		f.exec("UPDATE accounts SET balance = 2000 WHERE id < 3")
		f.once(flags...).neverCopied()
		require.Empty(t, f.scan("rich").Rows, "it is not due")
		f.start("verify").exits(0)
		f.start("verify", "--table", "rich", "--repair").exits(3, "3 missing")
		f.once(flags...)
		f.equal("rich")

		p := f.daemon("--table", "accounts", "--refresh", "rich=200ms").logs(1, "msg=refreshed")
		f.exec("UPDATE accounts SET balance = 0 WHERE id = 1")
		f.converges("rich", "accounts")
		p.stop()
	})
}

func TestPostgresTableGoesBetweenRefreshAndStream(t *testing.T) {
	f := newPostgres(t)
	f.exec("CREATE TABLE t (id int); INSERT INTO t VALUES (1)")
	p := f.daemon("--refresh", "100ms").logs(1, "msg=refreshed")
	f.exec("UPDATE t SET id = 2")
	f.converges("t")
	f.exec("ALTER TABLE t ADD PRIMARY KEY (id)")
	p.streams(1)
	f.exec("ALTER TABLE t DROP CONSTRAINT t_pkey")
	f.requirePhase("t", state.Refreshed)
	f.await(publishedTables, "")
	f.exec("UPDATE t SET id = 3")
	f.converges("t")
	p.stop()
	f.start("run", "--refresh", "t=soon").exits(2, "TABLE=TIME")
}

func TestTableThatKeepsNeedingACopyBacksOff(t *testing.T) {
	f := newPostgres(t)
	f.exec(partedTable + "CREATE TABLE other (id int PRIMARY KEY)")
	p := f.daemon().streams(2)
	for i := 1; i <= 4; i++ {
		f.exec("TRUNCATE low")
		p.logs(2+i, "msg=streaming")
	}
	f.exec("TRUNCATE high", "INSERT INTO other VALUES (1)")
	f.converges("other", "t")
	var waits []time.Duration
	for _, match := range regexp.MustCompile(`copied again.* wait=(\S+)`).FindAllStringSubmatch(p.stop().stderr.String(), -1) {
		wait, err := time.ParseDuration(match[1])
		require.NoError(t, err)
		waits = append(waits, wait)
	}
	require.Len(t, waits, 5)
	require.Zero(t, waits[0])
	require.True(t, slices.Min(waits[1:]) > 0 && waits[4] >= 2*time.Second, "%v", waits)
}
