package main

import (
	"fmt"
	"os"
	"os/exec"

	"github.com/tailrace-cdc/tailrace/internal/testlab"
)

// throughKafka is a capture of the orders and then a merge. As daemons they would overlap, so it is the most that they take.
func (b *bench) throughKafka(name string, cluster testlab.Kafka, url string) contender {
	return contender{name: name + " changes: tailrace capture, then merge", command: func(run int, dir string) (*exec.Cmd, error) {
		command := exec.Command("sh", "-c", `"$0" capture --once --source "$1" --table orders && "$0" merge --once --dest "$2"`, b.tailrace, url, dir)
		command.Env = append(os.Environ(), "TAILRACE_KAFKA="+cluster.Brokers, fmt.Sprintf("TAILRACE_TOPIC_PREFIX=bench%d_%s%d", os.Getpid(), name, run), fmt.Sprint("TAILRACE_MAPPERS=", readers))
		return command, nil
	}}
}
