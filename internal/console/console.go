// Package console writes logs and progress to stderr: bars on a terminal, and structured lines otherwise.
package console

import (
	"io"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// logInterval is how often a copy's progress is logged where there are no bars.
const logInterval = 10 * time.Second

// Console implements pipeline.Progress.
type Console struct {
	bars *mpb.Progress // nil unless stderr is a terminal

	closed sync.Once
	mu     sync.Mutex
	copies map[table.Name]*copyStatus
}

type copyStatus struct {
	rows            atomic.Int64
	started, logged time.Time
	bar             *mpb.Bar
}

// Start makes the console the default logger.
func Start(asJSON bool) *Console {
	c := &Console{copies: map[table.Name]*copyStatus{}}
	options := &slog.HandlerOptions{ReplaceAttr: asText}
	var out io.Writer = os.Stderr
	if !asJSON && term.IsTerminal(int(os.Stderr.Fd())) {
		c.bars = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(30))
		out, options.ReplaceAttr = c.bars, withShortTime
	}
	if asJSON {
		slog.SetDefault(slog.New(slog.NewJSONHandler(out, options)))
	} else {
		slog.SetDefault(slog.New(slog.NewTextHandler(out, options)))
	}
	return c
}

func asText(_ []string, attribute slog.Attr) slog.Attr {
	switch value := attribute.Value.Any().(type) {
	case table.Name:
		attribute.Value = slog.StringValue(value.String())
	case time.Duration:
		attribute.Value = slog.StringValue(value.String())
	}
	return attribute
}

func withShortTime(groups []string, attribute slog.Attr) slog.Attr {
	if attribute.Key == slog.TimeKey {
		return slog.String(slog.TimeKey, attribute.Value.Time().Format(time.TimeOnly))
	}
	return asText(groups, attribute)
}

// Copying shows how far a table's copy has come.
func (c *Console) Copying(name table.Name, progress snapshot.Progress) {
	c.mu.Lock()
	defer c.mu.Unlock()
	status := c.copies[name]
	if status == nil {
		status = &copyStatus{started: time.Now(), logged: time.Now()}
		c.copies[name] = status
		if c.bars != nil {
			status.bar = c.newBar(name, status)
		}
	}
	status.rows.Store(progress.Rows)
	if status.bar != nil {
		status.bar.SetTotal(int64(progress.Ranges), false)
		status.bar.SetCurrent(int64(progress.RangesDone))
	} else if time.Since(status.logged) >= logInterval {
		status.logged = time.Now()
		slog.Info("copying", "table", name, "rows", progress.Rows, "ranges_done", progress.RangesDone, "ranges", progress.Ranges)
	}
}

func (c *Console) newBar(name table.Name, status *copyStatus) *mpb.Bar {
	return c.bars.AddBar(0,
		mpb.PrependDecorators(decor.Name(Printable(name.String()), decor.WCSyncSpaceR)),
		mpb.AppendDecorators(decor.Percentage(decor.WCSyncSpace), decor.Any(func(decor.Statistics) string {
			rows := status.rows.Load()
			return humanize.Comma(rows) + " rows, " + humanize.Comma(int64(float64(rows)/time.Since(status.started).Seconds())) + "/s"
		}, decor.WCSyncSpace)))
}

// CopyEnded removes a table's bar.
func (c *Console) CopyEnded(name table.Name) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if status := c.copies[name]; status != nil && status.bar != nil {
		status.bar.Abort(true)
	}
	delete(c.copies, name)
}

// Close writes out what is left. Nothing may be logged afterwards.
func (c *Console) Close() {
	if c.bars != nil {
		c.closed.Do(c.bars.Wait)
	}
}

// Printable escapes the characters that would steer a terminal.
func Printable(text string) string {
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
