package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"

	"github.com/go-mysql-org/go-mysql/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/dburl"
	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/testlab"
)

type mysqlBench struct {
	*bench
	server *testlab.MySQL
	// url turns TLS off, as the peers have it.
	url string
}

func (b *bench) mysql() error {
	if !b.wants("mysql backfill", "mysql verify", "mysql export", "mysql changes", "mysql shapes") {
		return nil
	}
	// The last three only make the load and the changes quicker to produce.
	server, err := testlab.StartMySQL("mysql", "innodb-buffer-pool-size=4G", "innodb-redo-log-capacity=4G", "max-binlog-size=1G",
		"innodb-doublewrite=0", "innodb-flush-log-at-trx-commit=2", "sync-binlog=0")
	if err != nil {
		return err
	}
	defer server.Close()
	m := &mysqlBench{b, server, server.URL("root") + "?ssl-mode=disabled"}
	log.Println("loading MySQL")
	if _, err := m.query("source bench/workloads/orders.mysql.sql"); err != nil {
		return err
	}
	return errors.Join(b.group("mysql backfill", m.backfill), b.group("mysql verify", m.verify), b.group("mysql export", m.export), b.group("mysql changes", m.follow),
		b.group("mysql shapes", m.shapes))
}

func (m *mysqlBench) client(program string, arguments ...string) *exec.Cmd {
	return testlab.Command(m.server.Bin, program, append([]string{"--no-defaults", "-h127.0.0.1", fmt.Sprint("-P", m.server.Port), "-uroot", "--ssl-mode=DISABLED"}, arguments...)...)
}

// query returns the values that statements print.
func (m *mysqlBench) query(statements string) ([]string, error) {
	return m.queryIn("shop", statements)
}

func (m *mysqlBench) queryIn(database string, statements ...string) ([]string, error) {
	settings := fmt.Sprintf("SET @rows = %d, @changes = %d, time_zone = '+00:00', group_concat_max_len = 10000", m.rows, m.changes)
	return runScript(m.client("mysql", "-NB", database), append([]string{settings}, statements...))
}

func (m *mysqlBench) checksums() (map[string]int64, error) { return m.checksumsOf("orders") }

func (m *mysqlBench) checksumsOf(table string) (map[string]int64, error) {
	names, sums := checksumList(map[string]string{
		"%s": "order_id customer_id is_gift", "FLOOR(%s * 1e2 + 0.25e0)": "total discount", "DATEDIFF(%s, '1970-01-01')": "ship_date",
		"TIMESTAMPDIFF(MICROSECOND, '1970-01-01', %s)": "created_at updated_at", "LENGTH(%s) * 100 + INSTR(%[1]s, '1')": "status email address note",
	})
	values, err := m.query("SELECT " + sums + " FROM " + table)
	return zipChecksums(names, values), err
}

func (m *mysqlBench) backfill() error {
	want, err := m.checksums()
	if err != nil {
		return err
	}
	middle := []string{}
	for i := 1; i < readers; i++ {
		cut, err := m.query(fmt.Sprintf("SELECT order_id FROM orders ORDER BY 1 LIMIT 1 OFFSET %d", m.rows*i/readers))
		if err != nil {
			return err
		}
		middle = append(middle, cut...)
	}
	discard := []string{"discard-mysql", m.url}
	for i, cuts := 0, append(append([]string{"0"}, middle...), "1e18"); i < readers; i++ {
		discard = append(discard, fmt.Sprintf("SELECT * FROM orders WHERE order_id >= %s AND order_id < %s", cuts[i], cuts[i+1]))
	}
	check, peerURL := m.checker("shop", "orders", want), m.server.URL("root")
	// ConnectorX cuts times to milliseconds.
	peerCheck := m.checker("", "", want, "created_at", "updated_at")
	results, err := m.race(
		contender{name: "MySQL limit: binary rows, discarded", command: func(int, string) (*exec.Cmd, error) { return exec.Command(os.Args[0], discard...), nil }},
		contender{name: "MySQL backfill, zstd: tailrace", command: m.tailraceCommand("backfill", "--source", m.url), check: check},
		contender{name: "MySQL first run --once: tailrace", command: m.tailraceCommand("run", "--once", "--source", m.url), check: check},
		contender{name: "MySQL backfill, zstd: ConnectorX", command: peer("connectorx", peerURL, "orders", "zstd"), check: peerCheck, selfTimed: true},
		contender{name: "MySQL backfill, zstd: Spark", command: peer("spark", peerURL, "orders", "zstd"), check: m.checker("", "", want), selfTimed: true})
	if err != nil {
		return err
	}
	m.report.atMost(1.4, "MySQL backfill, zstd: time / the limit's", results[1].seconds, results[0].seconds)
	m.report.atMost(0.5, "MySQL backfill, zstd: CPU / ConnectorX's", results[1].cpu, results[3].cpu)
	m.report.atMost(1.3, "MySQL first run: time / backfill's", results[2].seconds, results[1].seconds)
	m.report.withinMemory("MySQL copies", results[1:3]...)
	return nil
}

func discardMySQL(url string, queries []string) error {
	address, err := dburl.Parse("source", url)
	if err != nil {
		return err
	}
	server, err := my.NewServer(address, "")
	if err != nil {
		return err
	}
	var group errgroup.Group
	for _, query := range queries {
		group.Go(func() error {
			conn, err := server.Connect(context.Background())
			if err != nil {
				return err
			}
			return conn.Select(context.Background(), query, func([]*mysql.Field) error { return nil }, func([]byte) error { return nil })
		})
	}
	return group.Wait()
}

func (m *mysqlBench) follow() error {
	ours := contender{name: "MySQL changes: tailrace", command: m.tailraceCommand("run", "--once", "--source", m.url)}
	cluster, err := startKafka("")
	if err != nil {
		return err
	}
	defer cluster.Close()
	relayed := m.throughKafka("MySQL", cluster, m.url, "orders")
	status, err := m.query("FLUSH BINARY LOGS; SHOW BINARY LOG STATUS")
	if err := errors.Join(err, m.prepare(ours, relayed)); err != nil {
		return err
	}
	if _, err := m.query("source bench/workloads/churn.mysql.sql"); err != nil {
		return err
	}
	want, err := m.checksums()
	if err != nil {
		return err
	}
	ours.check = m.checker("shop", "orders", want)
	relayed.check = ours.check
	results, err := m.race(ours, relayed, contender{name: "MySQL changes: mysqlbinlog --raw", command: func(_ int, dir string) (*exec.Cmd, error) {
		return m.client("mysqlbinlog", "-R", "--raw", "--to-last-log", "--result-file", dir+"/", status[0]), os.Mkdir(dir, 0o700)
	}})
	if err == nil {
		m.report.atMost(1, "MySQL changes: time / mysqlbinlog's", results[0].seconds, results[2].seconds)
		m.report.atMost(2, "MySQL changes through Kafka: time / the direct path's", results[1].seconds, results[0].seconds)
		m.report.withinMemory("MySQL changes", results[:2]...)
	}
	return err
}
