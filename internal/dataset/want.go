package dataset

import (
	"slices"
	"strings"
	"unicode"

	"github.com/tailrace-cdc/tailrace/internal/problem"
)

// Want is the columns that files are matched with: by name, or in order where they name none.
type Want struct {
	// Of names what has the columns.
	Of      string
	Columns []Wanted
	// Chosen reports that files must have all of them, and that their other columns are left out. Otherwise only Ignored may be.
	Chosen  bool
	Ignored []string
}

// Wanted is one column.
type Wanted struct {
	Name string
	// Text reports that it can hold an empty string, and Required that it cannot hold NULL.
	Text, Required bool
}

func (w Want) names() (names []string) {
	for _, column := range w.Columns {
		names = append(names, column.Name)
	}
	return names
}

// Find returns the index of a name: spelt alike, or else the only one that differs in no more than case, spaces and punctuation.
func Find(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	plain := bare(name)
	alike := func(other string) bool { return plain != "" && bare(other) == plain }
	i := slices.IndexFunc(names, alike)
	if slices.ContainsFunc(names[i+1:], alike) {
		return -1
	}
	return i
}

func bare(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// match returns, for each wanted column, its index among a file's or -1. An empty name is no column.
func (w Want) match(part Part, names []string) ([]int, error) {
	known := append(w.names(), w.Ignored...)
	indexes := slices.Repeat([]int{-1}, len(w.Columns))
	for i, name := range names {
		switch wanted := Find(known, name); {
		case name == "" || wanted >= len(w.Columns) || wanted < 0 && w.Chosen:
		case wanted < 0:
			return nil, problem.New("%s has a column %.60q, and %s has none", part.Name(), name, w.Of).
				Fix("%s", problem.Suggest(name, known, "add it there, or name the columns to export with --columns"))
		case indexes[wanted] >= 0:
			return nil, problem.New("%s has two columns for %s", part.Name(), known[wanted]).Fix("remove or rename one")
		default:
			indexes[wanted] = i
		}
	}
	return indexes, nil
}
