package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testlab"
)

// lakes copies the table into each kind of lake. SeaweedFS runs on the same cores.
func (p *postgresBench) lakes() error {
	want, err := p.checksums("orders")
	if err != nil {
		return err
	}
	seaweed, err := testlab.StartSeaweed()
	if err != nil {
		return err
	}
	defer seaweed.Close()
	time.Sleep(20 * time.Second) // it holds back its first writes
	backfill := []string{"backfill", "--source", p.url, "--table", "orders"}
	local := func(name string, lake testlab.LakeTable, flags ...string) contender {
		return contender{name: name, command: p.tailraceCommand(slices.Concat(backfill, flags)...), check: func(dir string) error {
			lake.Dest, lake.Namespace, lake.Table = dir, "public", "orders"
			return p.check(lake, want)
		}}
	}
	remote := func(name string, lake testlab.LakeTable, flags ...string) contender {
		return contender{name: name, command: func(_ int, dir string) (*exec.Cmd, error) {
			lake.Namespace, lake.Table = fmt.Sprint("n", time.Now().UnixNano()), "orders"
			lake.Dest = seaweed.URL + "/" + filepath.Base(dir)
			command := exec.Command(p.tailrace, append(slices.Concat(backfill, flags), "--dest", lake.Dest, "--namespace", lake.Namespace, "--mappers", fmt.Sprint(readers))...)
			command.Env = append(os.Environ(), append(seaweed.Env, "AWS_EC2_METADATA_DISABLED=true")...)
			return command, nil
		}, check: func(string) error { return p.check(lake, want) }}
	}
	rest := map[string]string{"type": "rest", "uri": seaweed.REST, "warehouse": "s3://warehouse/"}
	maps.Copy(rest, seaweed.Properties)
	results, err := p.race(
		local("Backfill to local Iceberg", testlab.LakeTable{}),
		local("Backfill to local Iceberg, by month", testlab.LakeTable{}, "--partition-by=orders=month(created_at)"),
		local("Backfill to local Parquet", testlab.LakeTable{Plain: true}, "--format=parquet"),
		remote("Backfill to Iceberg on S3", testlab.LakeTable{Properties: rest}, "--catalog="+seaweed.REST, "--warehouse=s3://warehouse/"),
		remote("Backfill to Parquet on S3", testlab.LakeTable{Properties: seaweed.Properties, Plain: true}, "--format=parquet"))
	if err != nil {
		return err
	}
	for _, r := range results[1:] {
		p.report.ratio(r.name+": time / local Iceberg's", r.seconds, results[0].seconds)
	}
	p.report.withinMemory("Backfill to each lake", results...)
	return nil
}
