package main

import (
	"context"
	"fmt"
	"os/exec"

	"github.com/tailrace-cdc/tailrace/internal/testlab"
)

// follow gives every run a slot of its own before the changes, so that all read the same WAL.
func (p *postgresBench) follow() error {
	run := []string{"run", "--once", "--source", p.url, "--table", "orders"}
	binary := contender{name: "PostgreSQL changes: tailrace", command: p.tailraceCommand(run...)}
	// A float that is kept as text has no binary decoder, which puts the whole stream in text mode.
	text := contender{name: "PostgreSQL changes, text mode: tailrace", command: p.tailraceCommand(append(run, "--type", "orders.discount=string")...)}
	cluster, err := startKafka("")
	if err != nil {
		return err
	}
	defer cluster.Close()
	relayed := p.throughKafka("PostgreSQL", cluster, p.url, "orders")
	if err := p.prepare(binary, text, relayed); err != nil {
		return err
	}
	err = p.psql("-c", "CREATE PUBLICATION peer FOR TABLE orders",
		"-c", fmt.Sprintf("SELECT pg_create_logical_replication_slot('peer_' || n, 'pgoutput') FROM generate_series(0, %d) n", p.repeats),
		"-f", "bench/workloads/churn.postgres.sql", "-c", "CHECKPOINT")
	if err != nil {
		return err
	}
	var end string
	if err := p.conn.QueryRow(context.Background(), "SELECT pg_current_wal_lsn()::text").Scan(&end); err != nil {
		return err
	}
	want, err := p.checksums("orders")
	if err != nil {
		return err
	}
	binary.check, text.check = p.checker("public", "orders", want), p.checker("public", "orders", want, "discount")
	relayed.check = binary.check
	results, err := p.race(binary, text, relayed,
		contender{name: "PostgreSQL changes: pg_recvlogical to /dev/null", command: func(run int, _ string) (*exec.Cmd, error) {
			return testlab.Command(p.server.Bin, "pg_recvlogical", "-d", p.url, "--slot", fmt.Sprint("peer_", run), "--start", "--no-loop", "--endpos", end,
				"-o", "proto_version=1", "-o", "publication_names=peer", "--fsync-interval=0", "-f", "/dev/null"), nil
		}},
		contender{name: "PostgreSQL limit: decoding, sending nothing", command: func(int, string) (*exec.Cmd, error) {
			return testlab.Command(p.server.Bin, "psql", "-X", "-d", p.url, "-c", fmt.Sprintf(`SELECT count(*) FROM pg_logical_slot_peek_binary_changes(
				'peer_%d', NULL, NULL, 'proto_version', '1', 'publication_names', 'peer', 'binary', 'true')`, p.repeats)), nil
		}})
	if err != nil {
		return err
	}
	p.report.atMost(0.6, "PostgreSQL changes: time / pg_recvlogical's", results[0].seconds, results[3].seconds)
	p.report.atMost(0.8, "PostgreSQL changes, text mode: time / pg_recvlogical's", results[1].seconds, results[3].seconds)
	p.report.atMost(2, "PostgreSQL changes through Kafka: time / the direct path's", results[2].seconds, results[0].seconds)
	p.report.withinMemory("PostgreSQL changes", results[:3]...)
	return p.dropSlots()
}

// hugeTransaction updates every row at once, with all settings at their defaults.
func (p *postgresBench) hugeTransaction() error {
	c := contender{name: "PostgreSQL, every row in one transaction: tailrace", command: func(_ int, dir string) (*exec.Cmd, error) {
		return exec.Command(p.tailrace, "run", "--once", "--source", p.url, "--table", "orders", "--dest", dir), nil
	}}
	first := c
	first.name, first.dirOf, first.keep = "PostgreSQL first run --once, 4 mappers: tailrace", c.name, true
	copies, err := p.race(first)
	if err != nil {
		return err
	}
	if err := p.psql("-c", "UPDATE orders SET total = total + 1", "-c", "CHECKPOINT"); err != nil {
		return err
	}
	want, err := p.checksums("orders")
	if err != nil {
		return err
	}
	c.check = p.checker("public", "orders", want)
	results, err := p.race(c)
	p.report.withinMemory("PostgreSQL, default settings and one transaction", append(copies, results...)...)
	return err
}
