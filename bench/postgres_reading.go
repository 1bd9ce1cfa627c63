package main

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testlab"
)

// reading times scans of all columns. Each state of the table is in a namespace of its own, so that they can take turns.
func (p *postgresBench) reading() error {
	lake := func(namespace string) []string {
		return []string{"--dest", filepath.Join(p.dir, namespace), "--namespace", namespace, "--catalog", p.url}
	}
	run := func(command, namespace string) error {
		arguments := slices.Concat(strings.Fields(command), lake(namespace), []string{"--source", p.url, "--table", "orders", "--mappers", fmt.Sprint(readers)})
		if output, err := exec.Command(p.tailrace, arguments...).CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, output)
		}
		return nil
	}
	if err := errors.Join(run("run --once", "caught_up"), run("run --once", "compacted")); err != nil {
		return err
	}
	// The daemon is stopped where it stands, amid small files and deletes.
	d, _, _, err := p.followChurn(p.changes, lake("streaming")...)
	if err == nil {
		_, err = d.stop()
	}
	if err != nil {
		return err
	}
	// The first run takes all changes at once, which leaves the most dead rows. The second compacts.
	err = errors.Join(run("run --once", "caught_up"), run("run --once", "compacted"), run("run --once", "compacted"), run("backfill", "fresh"), p.dropSlots())
	if err != nil {
		return err
	}
	return p.timeScans("fresh", "compacted", "streaming", "caught_up")
}

func (p *postgresBench) timeScans(namespaces ...string) error {
	want, err := p.checksums("orders")
	if err != nil {
		return err
	}
	table := func(namespace string) testlab.LakeTable {
		catalog := map[string]string{"type": "sql", "uri": strings.Replace(p.url, "postgres:", "postgresql+psycopg2:", 1)}
		return testlab.LakeTable{Namespace: namespace, Table: "orders", Properties: catalog}
	}
	for _, namespace := range namespaces {
		if err := p.check(table(namespace), want); err != nil {
			return err
		}
	}
	if err := p.raceScans("PyIceberg", namespaces, func(namespace string) (float64, error) { return p.reader.TimeScan(table(namespace)) }); err != nil {
		return err
	}
	trino, err := p.server.StartTrino()
	if err != nil {
		return err
	}
	defer trino.Close()
	var columns []string
	for column := range want {
		if column != "*" {
			columns = append(columns, "max("+column+")")
		}
	}
	return p.raceScans("Trino", namespaces, func(namespace string) (float64, error) {
		started := time.Now()
		rows, err := trino.Query("SELECT count(*), " + strings.Join(columns, ", ") + " FROM lake." + namespace + ".orders")
		if err == nil && rows[0][0] != float64(want["*"]) {
			err = fmt.Errorf("%s has %v rows in Trino, not %d", namespace, rows[0][0], want["*"])
		}
		return time.Since(started).Seconds(), err
	})
}

// raceScans leaves out a first round, in which the engine warms up.
func (p *postgresBench) raceScans(engine string, namespaces []string, scan func(namespace string) (float64, error)) error {
	times := make([][]float64, len(namespaces))
	for range 1 + p.repeats {
		for i, namespace := range namespaces {
			seconds, err := scan(namespace)
			if times[i] = append(times[i], seconds); err != nil {
				return err
			}
		}
	}
	median := func(i int) float64 { return slices.Sorted(slices.Values(times[i][1:]))[p.repeats/2] }
	for i, namespace := range namespaces {
		name := fmt.Sprintf("Reading in %s, %s", engine, strings.ReplaceAll(namespace, "_", " "))
		if p.report.add(result{name: name, seconds: median(i)}); i > 0 {
			p.report.atMost(map[bool]float64{true: 1.3, false: 2}[namespace == "compacted"], name+": time / fresh", median(i), median(0))
		}
	}
	return nil
}
