package postgres

import (
	"bytes"
	"fmt"

	pg "github.com/tailrace-cdc/tailrace/internal/postgres"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// textOf returns SQL that the server prints as OpenAsText promises.
func textOf(name string, layout *pg.Layout, column int) string {
	switch lake := layout.Schema.Columns[column].Type; {
	case lake.Kind == table.Binary && layout.IsText(column):
		return "pg_catalog.textsend(" + printed(name) + ")"
	case lake.List && layout.Delimiter(column) != ',':
		return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN ARRAY(SELECT %s FROM pg_catalog.unnest(%[1]s) u (element)) END", name, printed("u.element"))
	}
	return name
}

// textWriter splits the lines of COPY's text format. The server sends one per message.
type textWriter struct{ tally }

var copyEscapes = [256]byte{'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v', '\\': '\\'}

func (w *textWriter) Write(line []byte) (int, error) {
	rest, escaped := bytes.TrimSuffix(line, []byte("\n")), bytes.IndexByte(line, '\\') >= 0
	for i := range w.Columns {
		field := rest
		end := bytes.IndexByte(rest, '\t')
		if last := i == len(w.Columns)-1; last != (end < 0) {
			return 0, snapshot.ErrChanged
		} else if !last {
			field, rest = rest[:end], rest[end+1:]
		}
		switch vector := &w.Columns[i]; {
		case !escaped:
			vector.Data = table.AppendBytes(vector.Data, field)
		case string(field) != `\N`:
			vector.Data = appendUnescaped(vector.Data, field)
		}
		w.Columns[i].EndCell()
	}
	w.count++
	return len(line), w.Added(len(line))
}

func appendUnescaped(dst, field []byte) []byte {
	dst, start := table.BeginBytes(dst)
	for at := bytes.IndexByte(field, '\\'); 0 <= at && at+1 < len(field); at = bytes.IndexByte(field, '\\') {
		dst, field = append(append(dst, field[:at]...), copyEscapes[field[at+1]]), field[at+2:]
	}
	return table.EndBytes(append(dst, field...), start)
}
