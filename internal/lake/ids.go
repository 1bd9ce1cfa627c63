package lake

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// AssignIDs gives each column that has no id the one that it had before, where Iceberg lets that field
// evolve into it, and otherwise one after lastID, in the order that catalogs assign them.
func AssignIDs(schema *table.Schema, previous []table.Column, lastID int) *table.Schema {
	before := map[string]table.Column{}
	for _, column := range previous {
		before[column.Name] = column
	}
	fresh := func() table.FieldID {
		lastID++
		return table.FieldID(lastID)
	}
	columns := slices.Clone(schema.Columns)
	for i := range columns {
		switch column, old := &columns[i], before[columns[i].Name]; {
		case column.ID != 0:
		case old.Type == column.Type && (old.Required || !column.Required):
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
	return &table.Schema{Name: schema.Name, Columns: columns, Key: schema.Key}
}
