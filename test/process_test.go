package test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tailrace-cdc/tailrace/internal/testlab"
)

// process is a running or ended tailrace.
type process struct {
	t              *testing.T
	pid            int
	stdout, stderr lockedBuffer
	done           chan struct{}
	code           int // -1 if it was killed
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// start runs tailrace. Arguments of the form NAME=value that come first are environment variables.
func start(t *testing.T, arguments ...string) *process {
	t.Helper()
	return startProgram(t, binary, arguments...)
}

func startProgram(t *testing.T, program string, arguments ...string) *process {
	t.Helper()
	var environment []string
	for ; len(arguments) > 0 && strings.Contains(arguments[0], "="); arguments = arguments[1:] {
		environment = append(environment, arguments[0])
	}
	p := &process{t: t, done: make(chan struct{})}
	command := testlab.Command(filepath.Dir(program), filepath.Base(program), arguments...)
	command.Env, command.Stdout, command.Stderr = append(command.Env, environment...), &p.stdout, &p.stderr
	require.NoError(t, command.Start())
	p.pid = command.Process.Pid
	go func() {
		_ = command.Wait()
		p.code = command.ProcessState.ExitCode()
		close(p.done)
	}()
	t.Cleanup(func() {
		p.kill()
		require.NotContains(t, p.stderr.String(), "DATA RACE")
		require.NotContains(t, p.stderr.String(), "panic:")
		if t.Failed() {
			text := p.stderr.String() + p.stdout.String()
			t.Logf("tailrace %s %s exited with %d:\n%s", environment, arguments, p.code, text[max(0, len(text)-4000):])
		}
	})
	return p
}

func (p *process) running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

func (p *process) signal(signal syscall.Signal) {
	if p.running() {
		_ = syscall.Kill(p.pid, signal)
	}
}

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.done
}

func (p *process) ends() *process {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(3 * patience):
		p.t.Fatal("tailrace did not exit")
	}
	return p
}

// exits waits for the process to end with a code, and checks that its output holds some texts.
func (p *process) exits(code int, texts ...string) *process {
	p.t.Helper()
	require.Equal(p.t, code, p.ends().code, "exit code")
	for _, text := range texts {
		require.Contains(p.t, p.stdout.String()+p.stderr.String(), text)
	}
	return p
}

func (p *process) stop() *process {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	return p.exits(0)
}

func (p *process) count(text string) int { return strings.Count(p.stderr.String(), text) }

// logs waits until the process has logged a text, in all, the given number of times.
func (p *process) logs(times int, text string) *process {
	p.t.Helper()
	eventually(p.t, func() error {
		running := p.running()
		if p.count(text) >= times {
			return nil
		}
		require.True(p.t, running, "tailrace ended without logging %q", text)
		return fmt.Errorf("tailrace has not logged %q %d times", text, times)
	})
	return p
}

// streams waits until some tables have been swapped in, and the commit that did so is logged.
func (p *process) streams(tables int) *process {
	p.t.Helper()
	p.logs(tables, "msg=streaming")
	text := p.stderr.String()
	return p.logs(strings.Count(text[:strings.LastIndex(text, "msg=streaming")], "msg=committed")+1, "msg=committed")
}

// neverCopied shows that a result came from the log, and not from a copy that would have mended any mistake.
func (p *process) neverCopied() {
	p.t.Helper()
	require.Zero(p.t, p.count("msg=copied")+p.count("copied again"), "a table was copied")
}

// gate holds a process at a failpoint until it is opened.
type gate struct {
	t              *testing.T
	variable, path string
}

func newGate(t *testing.T, failpoint string, nth int) gate {
	t.Helper()
	path := filepath.Join(t.TempDir(), "gate")
	g := gate{t, fmt.Sprintf("FAILPOINT=%s:%d:%s", failpoint, nth, path), path}
	g.shut()
	return g
}

func (g gate) shut() { require.NoError(g.t, os.WriteFile(g.path, nil, 0o600)) }
func (g gate) open() { require.NoError(g.t, os.Remove(g.path)) }

const atFailpoint = "msg=failpoint"
