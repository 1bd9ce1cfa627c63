package postgres

import (
	"context"
	"slices"
	"strings"

	pg "github.com/tailrace-cdc/tailrace/internal/postgres"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

const keysPerQuery = 500

// Fetch implements snapshot.Fetcher.
func (v *view) Fetch(ctx context.Context, name table.Name, keys, into *table.Batch) error {
	t := v.tables[name]
	schema, m := t.layout.Schema, &mapper{view: v, session: v.planner}
	var names, tuples []string
	for _, column := range schema.Pick(schema.Key) {
		names = append(names, pg.Identifier(column.Name))
	}
	for row := range keys.Len() {
		var literals []string
		for _, column := range schema.Key {
			lake, cell := schema.Columns[column].Type, keys.Columns[column].Cell(row)
			if lake.List || lake.Kind == table.Binary && t.layout.IsText(column) || lake.MayBeClamped(cell) {
				return snapshot.ErrUnfetchable
			}
			literals = append(literals, pg.Literal(lake.Format(cell)))
		}
		tuples = append(tuples, "("+strings.Join(literals, ", ")+")")
	}
	slices.Sort(tuples)
	for some := range slices.Chunk(slices.Compact(tuples), keysPerQuery) {
		query := "SELECT " + t.selectList + " FROM " + t.From() + " WHERE (" + strings.Join(names, ", ") + ") IN (" + strings.Join(some, ", ") + ")"
		_, err := m.Read(ctx, snapshot.Range{Table: name, Query: query}, func(batch *table.Batch) error {
			into.AppendRows(batch, 0, batch.Len())
			return nil
		})
		if err != nil && !problem.IsTransient(err) {
			return snapshot.ErrUnfetchable
		} else if err != nil {
			return err
		}
	}
	return nil
}
