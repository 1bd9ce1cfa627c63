package main

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"

	"github.com/tailrace-cdc/tailrace/internal/testlab"
)

// exportRace times ways to fill an empty table named exported, which has the orders' columns and primary key.
type exportRace struct {
	*bench
	database, url string
	// empty empties the table, and checksums sums a table.
	empty     func() error
	checksums func(table string) (map[string]int64, error)
	// lake is the orders' directory in a lake, text their file, and textFlags describe that.
	lake, text string
	textFlags  []string
}

// run times the database's own loader first.
func (e exportRace) run(loader string, load func() *exec.Cmd) (own, ours result, err error) {
	want, err := e.checksums("orders")
	if err != nil {
		return own, ours, err
	}
	timed := func(name string, command func() *exec.Cmd) contender {
		return contender{
			name:    e.database + " export: " + name,
			command: func(int, string) (*exec.Cmd, error) { return command(), e.empty() },
			check: func(string) error {
				got, err := e.checksums("exported")
				if err == nil && !maps.Equal(got, want) {
					err = fmt.Errorf("the table has %v, not %v", got, want)
				}
				return err
			},
		}
	}
	export := func(from string, flags ...string) func() *exec.Cmd {
		return func() *exec.Cmd {
			return exec.Command(e.tailrace, append([]string{"export", "--from", from, "--to", e.url, "--table", "exported"}, flags...)...)
		}
	}
	results, err := e.race(timed(loader, load), timed("tailrace, from Iceberg", export(e.lake)), timed("tailrace, from text", export(e.text, e.textFlags...)),
		timed("tailrace, from Iceberg, staged", export(e.lake, "--stage", "-m", fmt.Sprint(readers))),
		timed("tailrace, from Iceberg by key", export(e.lake, "--update-key", "order_id", "--update-mode", "allowinsert", "-m", fmt.Sprint(readers))))
	if err != nil {
		return own, ours, err
	}
	e.report.ratio(e.database+" export from text: time / "+loader+"'s", results[2].seconds, results[0].seconds)
	e.report.ratio(e.database+" export, staged: time / "+loader+"'s", results[3].seconds, results[0].seconds)
	e.report.ratio(e.database+" export by key: time / "+loader+"'s", results[4].seconds, results[0].seconds)
	e.report.withinMemory(e.database+" exports", results[1:]...)
	return results[0], results[1], e.empty()
}

func (b *bench) backfillOnce(url, dir string) error {
	command, _ := b.tailraceCommand("backfill", "--source", url, "--table", "orders")(0, dir) // it cannot fail
	return command.Run()
}

func (p *postgresBench) export() error {
	dir := filepath.Join(p.dir, "postgres-export")
	e := exportRace{
		bench: p.bench, database: "PostgreSQL", url: p.url, checksums: p.checksums, lake: dir + "/public/orders", text: dir + "/orders.csv",
		empty: func() error { return p.psql("-c", "TRUNCATE exported", "-c", "CHECKPOINT") },
	}
	if err := p.backfillOnce(p.url, dir); err != nil {
		return err
	}
	if err := p.psql("-c", "CREATE TABLE exported (LIKE orders INCLUDING ALL)", "-c", `\copy orders TO '`+e.text+`' CSV`); err != nil {
		return err
	}
	own, ours, err := e.run(`psql \copy`, func() *exec.Cmd {
		return testlab.Command(p.server.Bin, "psql", "-X", "-d", p.url, "-c", `\copy exported FROM '`+e.text+`' CSV`)
	})
	p.report.atMost(1, `PostgreSQL export: time / psql \copy's`, ours.seconds, own.seconds)
	return err
}

func (m *mysqlBench) export() error {
	dir := filepath.Join(m.dir, "mysql-export")
	e := exportRace{
		bench: m.bench, database: "MySQL", url: m.url, checksums: m.checksumsOf, lake: dir + "/shop/orders",
		text: m.server.Dir + "/orders.tsv", textFlags: []string{"--escape", `\`, "--time-zone", "UTC"},
		empty: func() error {
			_, err := m.query("TRUNCATE exported; RESET BINARY LOGS AND GTIDS")
			return err
		},
	}
	if err := m.backfillOnce(m.url, dir); err != nil {
		return err
	}
	if _, err := m.query("SET GLOBAL local_infile = ON; CREATE TABLE exported LIKE orders; SELECT * FROM orders INTO OUTFILE '" + e.text + "'"); err != nil {
		return err
	}
	own, ours, err := e.run("LOAD DATA", func() *exec.Cmd {
		return m.client("mysql", "--local-infile", "shop", "-e", "SET time_zone = '+00:00'; LOAD DATA LOCAL INFILE '"+e.text+"' INTO TABLE exported")
	})
	if m.report.ratio("MySQL export: time / LOAD DATA's", ours.seconds, own.seconds); err == nil {
		_, err = m.query("DROP TABLE exported")
	}
	return err
}
