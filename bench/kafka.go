package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testlab"
)

// serveKafka runs until its input ends.
func serveKafka(distance string, _ []string) error {
	cluster, err := startBrokers(distance)
	if err == nil {
		fmt.Println(cluster.Brokers)
		_, err = io.Copy(io.Discard, os.Stdin)
	}
	return err
}

// startBrokers puts them behind relays if it is given a round trip.
func startBrokers(distance string) (testlab.Kafka, error) {
	wait, err := time.ParseDuration(distance)
	if err != nil {
		return testlab.StartKafka()
	}
	return testlab.StartKafkaBehind(func(broker *net.TCPAddr) (testlab.Proxy, error) {
		front, err := relay(broker.Port, wait)
		if err != nil {
			return testlab.Proxy{}, err
		}
		return testlab.Proxy{Address: front.Addr(), Close: func() { _ = front.Close() }}, nil
	})
}

// startKafka gives the brokers a process of their own. In this one their memory would count in the peak of each child.
func startKafka(distance string) (cluster testlab.Kafka, err error) {
	command := exec.Command(os.Args[0], "serve-kafka", distance)
	input, inputErr := command.StdinPipe()
	output, outputErr := command.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, command.Start()); err != nil {
		return cluster, err
	}
	cluster.Close = func() { _, _ = input.Close(), command.Wait() }
	_, err = fmt.Fscanln(output, &cluster.Brokers)
	return cluster, err
}

// throughKafka is a capture of some tables and then a merge. As daemons they would overlap, so it is the most that they take.
func (b *bench) throughKafka(name string, cluster testlab.Kafka, url, tables string) contender {
	return contender{name: name + " changes: tailrace capture, then merge", command: func(run int, dir string) (*exec.Cmd, error) {
		command := exec.Command("sh", "-c", `"$0" capture --once --source "$1" --table "$3" && "$0" merge --once --dest "$2"`, b.tailrace, url, dir, tables)
		command.Env = append(os.Environ(), "TAILRACE_KAFKA="+cluster.Brokers, fmt.Sprintf("TAILRACE_TOPIC_PREFIX=bench%d_%s%d", os.Getpid(), name, run), fmt.Sprint("TAILRACE_MAPPERS=", readers))
		return command, nil
	}}
}
