package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// route is one way from a shape to files. It names its first run, and if it follows the log, its next.
type route struct {
	contender
	copying, following string
}

// routesTo returns the direct one first, and if asked for, the others.
func (b *bench) routesTo(s shapeServer) (routes []route, done func(), err error) {
	routes = []route{{contender{dirOf: "direct", command: b.tailraceCommand("run", "--once", "--source", s.url), keep: true}, "first run", "changes"}}
	if !b.everyRoute {
		return routes, func() {}, nil
	}
	cluster, err := startKafka("")
	if err != nil {
		return nil, nil, err
	}
	kafka := b.throughKafka(s.name, cluster, s.url, "*")
	kafka.dirOf, kafka.keep = "kafka", true
	parquet := contender{dirOf: "parquet", command: b.tailraceCommand("backfill", "--format", "parquet", "--source", s.url), check: func(dir string) error {
		return succeeds(exec.Command(b.tailrace, "verify", "--format", "parquet", "--source", s.url, "--dest", dir))
	}}
	sqoop := contender{dirOf: "sqoop", check: s.checkLines, command: func(_ int, dir string) (*exec.Cmd, error) {
		return b.inUTC(slices.Concat([]string{"sqoop", "import-all-tables"}, s.connect, []string{"--warehouse-dir", dir, "--outdir", b.dir, "-m", fmt.Sprint(readers)})...), nil
	}}
	return append(routes, route{kafka, "first run through Kafka", "changes through Kafka"}, route{parquet, "backfill to Parquet", ""}, route{sqoop, "Sqoop's text", ""}), cluster.Close, nil
}

// checkLines compares the lines of the last table that Sqoop has imported with its rows.
func (s shapeServer) checkLines(dir string) error {
	tables, err := os.ReadDir(dir)
	if len(tables) == 0 {
		return errors.Join(errors.New("nothing was imported"), err)
	}
	name := tables[len(tables)-1].Name()
	rows, err := lastNumber(s.script("SELECT count(*) FROM " + name))
	parts, _ := filepath.Glob(filepath.Join(dir, name, "part-*")) // the pattern is valid
	var lines lineCount
	for _, part := range parts {
		err = errors.Join(err, lines.addFile(part))
	}
	if err == nil && float64(lines) != rows {
		err = fmt.Errorf("%s has %.0f rows, and its files %d lines", name, rows, lines)
	}
	return err
}

type lineCount int

func (c *lineCount) Write(data []byte) (int, error) {
	*c += lineCount(bytes.Count(data, []byte("\n")))
	return len(data), nil
}

func (c *lineCount) addFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteTo(c)
	return err
}
