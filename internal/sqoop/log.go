package sqoop

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/console"
)

// classKey is the attribute that names the Java class which would have logged a line.
const classKey = "class"

// logHandler writes lines as Hadoop's log4j does, since scripts read them.
type logHandler struct {
	out io.Writer
	mu  *sync.Mutex
}

func newLog(out io.Writer) slog.Handler { return logHandler{out, new(sync.Mutex)} }

func (logHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (h logHandler) WithAttrs([]slog.Attr) slog.Handler             { return h }
func (h logHandler) WithGroup(string) slog.Handler                  { return h }

func (h logHandler) Handle(_ context.Context, record slog.Record) error {
	class, text := "tailrace", record.Message
	record.Attrs(func(attribute slog.Attr) bool {
		if attribute.Key == classKey {
			class = attribute.Value.String()
		} else {
			text += "; " + attribute.String()
		}
		return true
	})
	lines := strings.Split(text, "\n  ") // a problem's remedy has a line of its own
	for i := range lines {
		lines[i] = console.Printable(lines[i])
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	_, err := fmt.Fprintf(h.out, "%s %s %s: %s\n", record.Time.Format("06/01/02 15:04:05"), record.Level, class, strings.Join(lines, "\n  "))
	return err
}

func logAs(class, format string, values ...any) {
	slog.Info(fmt.Sprintf(format, values...), classKey, class)
}

// log writes a line as the tool's class.
func (r *run) log(level slog.Level, format string, values ...any) {
	class := map[string]string{"import": "Import", "import-all-tables": "ImportAllTables", "export": "Export", "job": "Job", "merge": "Merge", "eval": "EvalSql"}[r.Tool]
	if class == "" {
		class = "BaseSqoop"
	}
	slog.Log(context.Background(), level, fmt.Sprintf(format, values...), classKey, "tool."+class+"Tool")
}
