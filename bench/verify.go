package main

// verify times a backfill, and the comparison of its result with the source. A difference would fail it.
func (b *bench) verify(source, url string, check func(dir string) error) error {
	backfill := contender{name: source + " backfill before verify", command: b.tailraceCommand("backfill", "--source", url, "--table", "orders"), check: check, keep: true}
	results, err := b.race(backfill,
		contender{name: source + " verify", command: b.tailraceCommand("verify", "--source", url, "--table", "orders"), dirOf: backfill.name})
	if err == nil {
		b.report.atMost(2, source+" verify: time / backfill's", results[1].seconds, results[0].seconds)
		b.report.withinMemory(source+" verify", results[1])
	}
	return err
}

func (p *postgresBench) verify() error {
	want, err := p.checksums("orders")
	if err != nil {
		return err
	}
	return p.bench.verify("PostgreSQL", p.url, p.checker("public", "orders", want))
}

func (m *mysqlBench) verify() error {
	want, err := m.checksums()
	if err != nil {
		return err
	}
	return m.bench.verify("MySQL", m.url, m.checker("shop", "orders", want))
}
