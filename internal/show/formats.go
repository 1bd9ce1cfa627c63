package show

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"

	"github.com/tailrace-cdc/tailrace/internal/console"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// csvPrinter tells NULL from the empty string as PostgreSQL does, by quoting the latter.
type csvPrinter struct {
	out     *bufio.Writer
	columns []table.Column
}

func newCSV(out *bufio.Writer, columns []table.Column) printer {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = csvField(column.Name)
	}
	out.WriteString(strings.Join(names, ",") + "\n")
	return csvPrinter{out, columns}
}

func csvField(text string) string {
	if text != "" && !strings.ContainsAny(text, ",\"\r\n") {
		return text
	}
	return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
}

func (p csvPrinter) row(cells [][]byte) {
	for i, cell := range cells {
		if i > 0 {
			p.out.WriteByte(',')
		}
		if len(cell) > 0 {
			p.out.WriteString(csvField(p.columns[i].Type.Format(cell)))
		}
	}
	p.out.WriteByte('\n')
}

func (csvPrinter) end(_, _ int64) {}

// jsonPrinter writes one object per line.
type jsonPrinter struct {
	out     *bufio.Writer
	columns []table.Column
	keys    [][]byte
}

func newJSON(out *bufio.Writer, columns []table.Column) printer {
	p, opening := jsonPrinter{out: out, columns: columns}, "{"
	for _, column := range columns {
		p.keys, opening = append(p.keys, append(table.AppendJSONString([]byte(opening), column.Name), ':')), ","
	}
	return p
}

func (p jsonPrinter) row(cells [][]byte) {
	line := p.out.AvailableBuffer()
	for i, cell := range cells {
		line = p.columns[i].Type.AppendJSON(append(line, p.keys[i]...), cell)
	}
	p.out.Write(append(line, "}\n"...))
}

func (jsonPrinter) end(_, _ int64) {}

// A grid cuts long values, and aligns this many rows at a time.
const (
	widestCell = 60
	gridRows   = 1000
)

// grid aligns rows for people.
type grid struct {
	out     *bufio.Writer
	columns []table.Column
	rows    [][]string
	widths  []int
}

func newGrid(out *bufio.Writer, columns []table.Column) printer {
	g := &grid{out: out, columns: columns, widths: make([]int, len(columns))}
	g.add(func(i int) string { return columns[i].Name })
	return g
}

func (g *grid) add(text func(column int) string) {
	row := make([]string, len(g.columns))
	for i := range row {
		row[i] = runewidth.Truncate(console.Printable(fmt.Sprintf("%.*s", 2*widestCell, text(i))), widestCell, "…")
		g.widths[i] = max(g.widths[i], runewidth.StringWidth(row[i]))
	}
	if g.rows = append(g.rows, row); len(g.rows) == gridRows {
		g.flush()
	}
}

func (g *grid) row(cells [][]byte) {
	g.add(func(i int) string {
		if len(cells[i]) == 0 {
			return "NULL"
		}
		return g.columns[i].Type.Format(cells[i])
	})
}

func (g *grid) flush() {
	for _, row := range g.rows {
		for i := range row[:len(row)-1] {
			row[i] = runewidth.FillRight(row[i], g.widths[i])
		}
		g.out.WriteString(strings.Join(row, "  ") + "\n")
	}
	g.rows = g.rows[:0]
}

func (g *grid) end(shown, total int64) {
	g.flush()
	switch {
	case shown < total:
		fmt.Fprintf(g.out, "(%s of %s rows; --limit 0 shows all)\n", humanize.Comma(shown), humanize.Comma(total))
	case total == 1:
		g.out.WriteString("(1 row)\n")
	default:
		fmt.Fprintf(g.out, "(%s rows)\n", humanize.Comma(total))
	}
}
