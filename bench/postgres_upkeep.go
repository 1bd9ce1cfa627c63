package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tailrace-cdc/tailrace/internal/testlab"
)

const (
	smallCommits = 5000
	// Means over a tenth of the commits are compared, since each figure rises and falls between compactions.
	window = smallCommits / 10
)

// upkeep makes many small commits to a table of steady size. Snapshots are kept for 10 seconds, in place of an hour.
func (p *postgresBench) upkeep() error {
	if err := p.psql("-c", "CREATE TABLE steady AS SELECT * FROM orders LIMIT 100000", "-c", "ALTER TABLE steady DROP order_id, ADD order_id bigserial PRIMARY KEY"); err != nil {
		return err
	}
	lake := testlab.LakeTable{Dest: filepath.Join(p.dir, "upkeep"), Namespace: "public", Table: "steady"}
	d, err := p.startDaemon("run", "--source", p.url, "--table", "steady", "--dest", lake.Dest, "--commit-interval", "10ms", "--keep-snapshots", "10s")
	if err != nil {
		return err
	}
	means, err := p.commitOften(d, lake)
	if _, stopErr := d.stop(); err != nil || stopErr != nil {
		return errors.Join(err, stopErr)
	}
	for i, figure := range []string{"commit time", "metadata size", "file count", "scan time"} {
		p.report.atMost(1.3, fmt.Sprintf("Upkeep: %s at %d commits / at %d", figure, smallCommits, 2*window), means[len(means)-1][i], means[1][i])
	}
	want, err := p.checksums("steady")
	return errors.Join(err, p.check(lake, want), p.dropSlots())
}

// commitOften returns, for each window, the mean commit time, metadata size, file count and scan time.
func (p *postgresBench) commitOften(d *daemon, lake testlab.LakeTable) (means [][4]float64, err error) {
	const sampleEvery = 25
	if _, err := d.next(); err != nil {
		return nil, err
	}
	for range smallCommits / window {
		var mean [4]float64
		for i := range window {
			_, err := p.conn.Exec(context.Background(), "UPDATE steady SET total = total + 1 WHERE order_id = ANY (ARRAY(SELECT ceil(random() * 100000) FROM generate_series(1, 20))::int[])")
			if err != nil {
				return nil, err
			}
			c, err := d.next()
			if mean[0] += c.took.Seconds() / window; err == nil && i%sampleEvery == 0 {
				var sample [3]float64
				sample, err = p.sample(lake)
				for j, figure := range sample {
					mean[1+j] += figure * sampleEvery / window
				}
			}
			if err != nil {
				return nil, err
			}
		}
		log.Printf("%d commits: %.1f ms each, %.0f KB of metadata, %.0f files, %.0f ms to scan", (len(means)+1)*window, 1000*mean[0], mean[1]/1000, mean[2], 1000*mean[3])
		means = append(means, mean)
	}
	return means, nil
}

// sample returns a table's metadata size, file count and scan time.
func (p *postgresBench) sample(lake testlab.LakeTable) (figures [3]float64, err error) {
	dir := filepath.Join(lake.Dest, lake.Namespace, lake.Table)
	all, _ := filepath.Glob(dir + "/*/*") // the patterns are valid
	metadata, _ := filepath.Glob(dir + "/metadata/*.json")
	latest, err := os.Stat(metadata[len(metadata)-1])
	if err != nil {
		return figures, err
	}
	seconds, err := p.reader.TimeScan(lake)
	return [3]float64{float64(latest.Size()), float64(len(all)), seconds}, err
}
