package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/testlab"
)

const (
	changesPerSecond      = 20_000
	changesPerTransaction = 100
)

// freshness makes the changes at a steady rate, long enough for compactions of the whole table,
// and times each transaction from its commit in the source to the commit that has it in the lake.
func (p *postgresBench) freshness() error {
	dest := filepath.Join(p.dir, "freshness")
	d, source, rate, err := p.followChurn(p.changes, "--dest", dest)
	if err != nil {
		return err
	}
	var lake []commit
	for len(lake) == 0 || lake[len(lake)-1].position < source[len(source)-1].position {
		c, err := d.next()
		if err != nil {
			return err
		}
		lake = append(lake, c)
	}
	used, err := d.stop()
	if err != nil {
		return err
	}
	var delays []float64
	for _, transaction := range source {
		for lake[0].position < transaction.position {
			lake = lake[1:]
		}
		delays = append(delays, lake[0].at.Sub(transaction.at).Seconds())
	}
	slices.Sort(delays)
	used.name, used.seconds = fmt.Sprintf("Freshness at %.0f changes/s, p99", rate), delays[len(delays)*99/100]
	p.report.add(used)
	p.report.atMost(2, "Freshness: p99 / the commit interval", used.seconds, 1)
	p.report.withinMemory("Freshness", used)
	want, err := p.checksums("orders")
	return errors.Join(err, p.check(testlab.LakeTable{Dest: dest, Namespace: "public", Table: "orders"}, want), p.dropSlots())
}

// followChurn copies the table, and makes changes while a daemon commits each second.
func (p *postgresBench) followChurn(changes int, flags ...string) (d *daemon, source []commit, rate float64, err error) {
	run := append([]string{"run", "--source", p.url, "--table", "orders", "--commit-interval", "1s", "--mappers", fmt.Sprint(readers)}, flags...)
	if output, err := exec.Command(p.tailrace, append(run, "--once")...).CombinedOutput(); err != nil {
		return nil, nil, 0, fmt.Errorf("%w\n%s", err, output)
	}
	if err := p.psql("-v", "changes=0", "-f", "bench/workloads/churn.postgres.sql", "-c", "CHECKPOINT"); err != nil {
		return nil, nil, 0, err
	}
	if d, err = p.startDaemon(run...); err != nil {
		return nil, nil, 0, err
	}
	ctx, started := context.Background(), time.Now()
	for done := 0; done < changes && err == nil; done += changesPerTransaction {
		time.Sleep(time.Until(started.Add(time.Duration(done) * time.Second / changesPerSecond)))
		transaction := commit{}
		if _, err = p.conn.Exec(ctx, fmt.Sprintf("CALL churn(%d, %d)", p.rows, changesPerTransaction), pgx.QueryExecModeSimpleProtocol); err == nil {
			transaction.at = time.Now()
			transaction.position, err = p.position()
		}
		source = append(source, transaction)
	}
	if err != nil {
		_, stopErr := d.stop()
		return nil, nil, 0, errors.Join(err, stopErr)
	}
	return d, source, float64(changes) / time.Since(started).Seconds(), nil
}

// position returns the end of the WAL that is on disk, which covers all that has been committed.
func (p *postgresBench) position() (position pglogrepl.LSN, err error) {
	err = p.conn.QueryRow(context.Background(), "SELECT pg_current_wal_flush_lsn()::text").Scan(&position)
	return position, err
}
