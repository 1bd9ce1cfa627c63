package sqoop

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/sqoop/args"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// inquire runs the tools that only print.
func (r *run) inquire(ctx context.Context) error {
	source, err := r.source(snapshot.Options{})
	if err != nil {
		return err
	}
	defer source.Close()
	var names []string
	switch r.Tool {
	case "eval":
		answer, err := source.Eval(ctx, r.Flags["query"])
		if err != nil {
			return fmt.Errorf("the statement failed: %w", err)
		}
		return r.printAnswer(answer)
	case "list-databases":
		names, err = source.Databases(ctx)
	default:
		names, err = r.tableNames(ctx, source)
	}
	for i := 0; i < len(names) && err == nil; i++ {
		_, err = fmt.Fprintln(r.out, names[i])
	}
	return err
}

// namespaces returns where tables are looked for.
func (r *run) namespaces(ctx context.Context, source snapshot.Inquirer) ([]string, error) {
	if schema, given := r.ExtraFlag("schema"); given && r.Database() == args.Postgres {
		return []string{schema}, nil
	}
	return source.SearchPath(ctx)
}

// tableNames returns those of the first namespace.
func (r *run) tableNames(ctx context.Context, source snapshot.Inquirer) (names []string, err error) {
	namespaces, err := r.namespaces(ctx, source)
	if err != nil {
		return nil, err
	}
	tables, _, err := source.Tables(ctx)
	for _, t := range slices.SortedFunc(slices.Values(tables), func(a, b snapshot.Table) int { return a.Name.Compare(b.Name) }) {
		if slices.Index(namespaces, t.Name.Namespace) == 0 {
			names = append(names, t.Name.Table)
		}
	}
	return names, err
}

func (r *run) printAnswer(answer snapshot.Answer) error {
	const widest = 20
	if len(answer.Columns) == 0 {
		r.log(slog.LevelInfo, "%d row(s) updated.", answer.Changed)
		return nil
	}
	out, rule := bufio.NewWriter(r.out), "-"
	for _, width := range answer.Widths {
		rule += strings.Repeat("-", min(width, widest)+len(" | "))
	}
	line := func(value func(i int) string) {
		out.WriteString("| ")
		for i, width := range answer.Widths {
			fmt.Fprintf(out, "%-*s | ", min(width, widest), value(i))
		}
		out.WriteByte('\n')
	}
	fmt.Fprintln(out, rule)
	line(func(i int) string { return answer.Columns[i] })
	fmt.Fprintln(out, rule)
	for _, row := range answer.Rows {
		line(func(i int) string {
			if row[i] == nil {
				return "(null)"
			}
			return *row[i]
		})
	}
	fmt.Fprintln(out, rule)
	return out.Flush()
}
