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
