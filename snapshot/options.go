package snapshot

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// FindColumn returns the index of the column that a user typed as the value of a flag.
// As in SQL, case matters only if it must, and a table's name or alias may come first.
func FindColumn(flag, typed string, columns []string) (int, *problem.Problem) {
	bare := strings.Trim(typed[strings.LastIndexByte(typed, '.')+1:], "\"` ")
	for _, name := range []string{typed, bare, strings.ToLower(bare)} {
		if index := slices.Index(columns, name); index >= 0 {
			return index, nil
		}
	}
	if index := slices.IndexFunc(columns, func(name string) bool { return strings.EqualFold(name, bare) }); index >= 0 {
		return index, nil
	}
	return 0, problem.New("%s names %s, which is not one of its columns", flag, typed).
		Fix("%s", problem.Suggest(bare, columns, "choose from "+strings.Join(columns, ", ")))
}

// QueryName returns the lake table of Query, which is in the given namespace unless Tables names one.
func (o Options) QueryName(namespace string) table.Name {
	name := o.Tables.Include[0].Text
	if before, after, qualified := strings.Cut(name, "."); qualified {
		return table.Name{Namespace: before, Table: after}
	}
	return table.Name{Namespace: namespace, Table: name}
}

// Subquery returns a user's query in parentheses. Ranges are applied around it, not at $CONDITIONS,
// where an OR or a LIMIT would give each mapper the same rows.
func Subquery(query string) string {
	return "(\n" + strings.TrimRight(strings.ReplaceAll(query, "$CONDITIONS", "(1 = 1)"), "; \t\r\n") + "\n)"
}

// Pick returns the typed columns among all, which have the given names. With none typed it returns all.
func Pick[Column any](flag string, typed []string, all []Column, names []string) ([]Column, *problem.Problem) {
	if len(typed) == 0 {
		return all, nil
	}
	columns := make([]Column, len(typed))
	for i, name := range typed {
		index, unfit := FindColumn(flag, name, names)
		if unfit != nil {
			return nil, unfit
		}
		columns[i] = all[index]
	}
	return columns, nil
}

// HasSQL reports whether the user has written part of the queries.
func (o Options) HasSQL() bool { return o.Query+o.Where+o.BoundaryQuery != "" }

// Filter returns Where as a further condition.
func (o Options) Filter() string {
	if o.Where == "" {
		return ""
	}
	return " AND (\n" + o.Where + "\n)"
}

// Check reports the options that stand for nothing in a source.
func (o Options) Check(inventory table.Inventory) problem.List {
	if o.Query != "" {
		return inventory.Check(table.Selection{}, o.Types)
	}
	return inventory.Check(o.Tables, o.Types)
}

// ErrBoundaries is the problem of a BoundaryQuery of the wrong shape.
var ErrBoundaries = problem.New("--boundary-query does not return two columns").Fix("select the least and the greatest value of the --split-by column")

// GivenCuts returns Cuts as a plan holds them.
func (o Options) GivenCuts() [][]string { return slices.Collect(slices.Chunk(o.Cuts, 1)) }
