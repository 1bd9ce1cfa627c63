package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/tailrace-cdc/tailrace/internal/testlab"
)

// daemon is a running tailrace.
type daemon struct {
	command *exec.Cmd
	commits chan commit
	// trouble is the first warning or error. It is set before commits is closed.
	trouble error
}

// commit is what the log says of one, after it has landed.
type commit struct {
	at       time.Time
	position pglogrepl.LSN
	took     time.Duration
}

func (b *bench) startDaemon(arguments ...string) (*daemon, error) {
	d := &daemon{command: exec.Command(b.tailrace, append(arguments, "--json")...), commits: make(chan commit, 1<<16)}
	log, err := d.command.StderrPipe()
	if err = errors.Join(err, d.command.Start()); err != nil {
		return nil, err
	}
	go func() {
		defer close(d.commits)
		for lines := json.NewDecoder(log); ; {
			var line struct {
				Time                              time.Time
				Level, Msg, Position, Cause, Took string
			}
			if err := lines.Decode(&line); err != nil {
				if !errors.Is(err, io.EOF) {
					d.trouble = err
				}
				return
			}
			if position, _ := pglogrepl.ParseLSN(line.Position); line.Msg == "committed" {
				took, _ := time.ParseDuration(line.Took)
				d.commits <- commit{line.Time, position, took}
			} else if line.Level != "INFO" && d.trouble == nil {
				d.trouble = fmt.Errorf("%s: %s", line.Msg, line.Cause)
			}
		}
	}()
	return d, nil
}

// next waits for a commit.
func (d *daemon) next() (commit, error) {
	c, ok := <-d.commits
	if !ok {
		return c, errors.Join(errors.New("tailrace ended"), d.trouble)
	}
	return c, nil
}

// stop returns what the process used.
func (d *daemon) stop() (used result, err error) {
	_ = d.command.Process.Signal(syscall.SIGTERM) // it may have ended
	for open := true; open; {
		_, open = <-d.commits
	}
	err = errors.Join(d.command.Wait(), d.trouble)
	state := d.command.ProcessState
	return result{cpu: (state.UserTime() + state.SystemTime()).Seconds(), memoryMB: float64(testlab.PeakMemory(state)) / 1e6}, err
}
