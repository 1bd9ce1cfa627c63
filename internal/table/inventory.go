package table

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/problem"
)

// Check reports the included patterns that match none of the names, with a remedy for when no name is near.
func (s Selection) Check(names []Name, remedy string) (problems problem.List) {
	for _, pattern := range s.Include {
		if !slices.ContainsFunc(names, pattern.Matches) {
			var spellings []string
			for _, name := range names {
				spellings = append(spellings, name.Table, name.String())
			}
			problems = append(problems, problem.New("no table matches %s", pattern.Text).Fix("%s", problem.Suggest(pattern.Text, spellings, remedy)))
		}
	}
	return problems
}

// Inventory is what a source has.
type Inventory struct {
	All []Name
	// Selected holds the column names of each selected table.
	Selected map[Name][]string
}

// Recheck is Check for choices that may have been vetted before. What they name may then have been dropped, which stops nothing.
func (inventory Inventory) Recheck(selection Selection, overrides Overrides, vetted bool) problem.List {
	problems := inventory.Check(selection, overrides)
	for _, p := range problems {
		p.Warning = vetted
	}
	return problems
}

// Check reports the patterns and overrides that stand for nothing.
func (inventory Inventory) Check(selection Selection, overrides Overrides) problem.List {
	problems := selection.Check(inventory.All, "check --table, and the database in the source URL")
	if len(problems) == 0 && len(inventory.Selected) == 0 {
		problems = append(problems, problem.New("no table is selected").Fix("check --table and --exclude, and the database in the source URL"))
	}
	var columns []string
	for name, names := range inventory.Selected {
		for _, column := range names {
			columns = append(columns, name.Table+"."+column, name.String()+"."+column)
		}
	}
	slices.Sort(columns)
	for _, override := range overrides.Types {
		if !slices.Contains(columns, override.Column) {
			problems = append(problems, problem.New("--type names %s, which is not a column of a selected table", override.Column).
				Fix("%s", problem.Suggest(override.Column, columns, "write it as TABLE.COLUMN=TYPE")))
		}
	}
	for _, exclusion := range overrides.Excluded {
		if !inventory.has(exclusion) {
			problems = append(problems, problem.New("--exclude-column names %s, which is not a column of a selected table", exclusion).
				Fix("%s", problem.Suggest(exclusion.String(), columns, "write it as TABLE.COLUMN")))
		}
	}
	return problems
}

func (inventory Inventory) has(exclusion Exclusion) bool {
	for name, columns := range inventory.Selected {
		if slices.ContainsFunc(columns, func(column string) bool { return exclusion.Names(name, column) }) {
			return true
		}
	}
	return false
}
