// Package show prints the rows of a lake table.
package show

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/sinks"
)

// printer writes rows in one format. The writer keeps the first error for the end.
type printer interface {
	row(cells [][]byte)
	end(shown, total int64)
}

var printers = map[string]func(*bufio.Writer, []table.Column) printer{"table": newGrid, "csv": newCSV, "json": newJSON}

// IsFormat reports whether Table can print in the named format.
func IsFormat(name string) bool { return printers[name] != nil }

// Table prints up to limit rows of the current version of the table that the pattern matches. A limit of 0 is none.
func Table(ctx context.Context, out io.Writer, sink sinks.Sink, files storage.FileSystem, pattern table.Pattern, format string, limit int64) error {
	name, err := find(ctx, sink, pattern)
	if err != nil {
		return err
	}
	head, err := sink.Head(ctx, name)
	if err != nil {
		return err
	}
	if head.Schema == nil {
		return problem.New("%s has types that tailrace does not write", name).Fix("read it with the engine that made it")
	}
	contents, err := sink.Contents(ctx, head)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(out, 64<<10)
	p, cells := printers[format](buffered, head.Schema.Columns), make([][]byte, len(head.Schema.Columns))
	shown, total := int64(0), contents.Rows()
	if limit == 0 {
		limit = total
	}
	for batch, err := range contents.Scan(ctx, files, head.Schema.Columns) {
		if err != nil {
			return err
		}
		for row := 0; row < batch.Len() && shown < limit; row, shown = row+1, shown+1 {
			for i := range cells {
				cells[i] = batch.Columns[i].Cell(row)
			}
			p.row(cells)
		}
		if shown == limit {
			break
		}
	}
	p.end(shown, total)
	return buffered.Flush()
}

func find(ctx context.Context, sink sinks.Sink, pattern table.Pattern) (table.Name, error) {
	names, err := sink.List(ctx)
	if err == nil {
		err = table.Selection{Include: []table.Pattern{pattern}}.Check(names, "check --dest, --format and --catalog, and that the table's first copy has ended").Err()
	}
	if err != nil {
		return table.Name{}, err
	}
	if slices.ContainsFunc(names, pattern.Names) {
		names = slices.DeleteFunc(names, func(name table.Name) bool { return !pattern.Names(name) })
	}
	if names = slices.DeleteFunc(names, func(name table.Name) bool { return !pattern.Matches(name) }); len(names) > 1 {
		return table.Name{}, problem.New("%s matches %d tables", pattern.Text, len(names)).Fix("choose one of %s", strings.Trim(fmt.Sprint(names), "[]"))
	}
	return names[0], nil
}
