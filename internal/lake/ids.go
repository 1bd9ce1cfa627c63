package lake

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// AssignIDs gives each column that has no id the one that its name had before, where Iceberg lets that field
// evolve into it, and otherwise one after lastID, in the order that catalogs assign them.
func AssignIDs(schema *table.Schema, previous []table.Column, lastID int) *table.Schema {
	before, taken := map[string]table.Column{}, map[table.FieldID]bool{}
	for _, column := range previous {
		before[column.Name] = column
	}
	assigned := schema.As(schema.Name)
	columns := assigned.Columns
	for _, column := range columns {
		taken[column.ID], lastID = true, max(lastID, int(column.ID), int(column.ElementID))
	}
	fresh := func() table.FieldID {
		lastID++
		return table.FieldID(lastID)
	}
	for i := range columns {
		switch column, old := &columns[i], before[columns[i].Name]; {
		case column.ID > 0:
		case column.ID != table.NewField && !taken[old.ID] && old.Type.Promotes(column.Type):
			column.ID, column.ElementID = old.ID, old.ElementID
		default:
			column.ID = fresh()
		}
	}
	for i := range columns {
		if columns[i].Type.List && columns[i].ElementID == 0 {
			columns[i].ElementID = fresh()
		}
	}
	return assigned
}

// Inherit returns a schema whose columns have the ids of their sources among the columns before, where Iceberg allows.
// A column with a negative source is new.
func Inherit(schema *table.Schema, sources []int, before []table.Column) *table.Schema {
	heir := schema.As(schema.Name)
	for i, source := range sources {
		column := &heir.Columns[i]
		if column.ID = table.NewField; source >= 0 && before[source].Type.Promotes(column.Type) {
			column.ID, column.ElementID = before[source].ID, before[source].ElementID
		}
	}
	return heir
}

// Sources is the reverse of Inherit.
func Sources(schema *table.Schema, before []table.Column) []int {
	sources := make([]int, len(schema.Columns))
	for i, column := range schema.Columns {
		sources[i] = slices.IndexFunc(before, func(old table.Column) bool { return old.ID == column.ID })
	}
	return sources
}
