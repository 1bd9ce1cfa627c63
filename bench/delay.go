package main

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testlab"
)

const roundTrip = 20 * time.Millisecond

// delay puts the source, the store, the catalog and the brokers a round trip away. The near runs pass through a relay too, which takes its share of the cores.
func (p *postgresBench) delay() error {
	seaweed, err := testlab.StartSeaweed()
	if err != nil {
		return err
	}
	defer seaweed.Close()
	time.Sleep(20 * time.Second) // it holds back its first writes
	err = p.psql("-c", "CREATE SCHEMA many", "-c", "CREATE DATABASE catalog", "-c", "CREATE TABLE far (LIKE orders INCLUDING ALL); INSERT INTO far TABLE orders", "-c", "VACUUM (ANALYZE, FREEZE) far",
		"-c", "DO $$ BEGIN FOR i IN 1..100 LOOP EXECUTE format('CREATE TABLE many.t%s (LIKE orders INCLUDING ALL); INSERT INTO many.t%1$s TABLE small', i); END LOOP; END $$")
	if err != nil {
		return err
	}
	var commands [2]func(arguments ...string) func(int, string) (*exec.Cmd, error)
	for i, wait := range []time.Duration{0, roundTrip} {
		source, sourceErr := relay(p.server.Port, wait)
		store, storeErr := relay(seaweed.Port, wait)
		cluster, clusterErr := startKafka(wait.String())
		if err := errors.Join(sourceErr, storeErr, clusterErr); err != nil {
			return err
		}
		defer source.Close()
		defer store.Close()
		defer cluster.Close()
		url := "postgres://postgres@" + source.Addr().String()
		commands[i] = func(arguments ...string) func(int, string) (*exec.Cmd, error) {
			return func(_ int, dir string) (*exec.Cmd, error) {
				name := fmt.Sprintf("n%x", crc32.ChecksumIEEE([]byte(dir)))
				command := exec.Command(p.tailrace, arguments...)
				command.Env = append(append(os.Environ(), seaweed.Env...), "AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL_S3=http://"+store.Addr().String(),
					"TAILRACE_SOURCE="+url+"/postgres", "TAILRACE_DEST="+seaweed.URL+"/"+name, "TAILRACE_CATALOG="+url+"/catalog", "TAILRACE_NAMESPACE="+name, "TAILRACE_STATE_DIR="+dir)
				if arguments[0] == "capture" || arguments[0] == "merge" {
					command.Args = append(command.Args, "--kafka", cluster.Brokers, "--topic-prefix", name)
				}
				return command, nil
			}
		}
	}
	// Each lake is verified after its last work.
	compare := func(work, lake string, arguments ...string) error {
		var contenders []contender
		for i, distance := range []string{"near", "20 ms away"} {
			contenders = append(contenders, contender{name: work + ", " + distance, command: commands[i](arguments...), dirOf: lake + distance, keep: true})
		}
		results, err := p.race(contenders...)
		if err == nil {
			p.report.ratio(work+": time 20 ms away / near", results[1].seconds, results[0].seconds)
		}
		return err
	}
	for _, lake := range [][3]string{
		{"Orders", "far", "UPDATE far SET total = total + 1 WHERE order_id % 5 = 0"},
		{"100 small tables", "many.*", "DO $$ BEGIN FOR i IN 1..100 LOOP EXECUTE format('DELETE FROM many.t%s WHERE order_id %% 5 = 0', i); END LOOP; END $$"},
	} {
		name, merged := lake[0], lake[0]+" through Kafka"
		catchUp := func(work string) error {
			return errors.Join(compare(name+work, name, "run", "--once", "--table", lake[1]),
				compare(name+work+", capture", merged, "capture", "--once", "--table", lake[1]), compare(name+work+", merge", merged, "merge", "--once"))
		}
		err := errors.Join(catchUp(", first run"), p.psql("-c", lake[2], "-c", "CHECKPOINT"), catchUp(", changes"),
			compare(name+", verify", name, "verify", "--table", lake[1]), compare(merged+", verify", merged, "verify", "--table", lake[1]), p.dropSlots())
		if err != nil {
			return err
		}
	}
	return nil
}
