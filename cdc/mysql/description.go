package mysql

import (
	"slices"

	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// description is all that decoding a table's changes takes. A stock binlog names no columns.
type description struct {
	// Columns holds all that the log's rows have, in order. Key and Links give indexes into it.
	Columns []column `json:"columns"`
	Key     []int    `json:"key,omitempty"`
	Links   []link   `json:"links,omitempty"`
}

type column struct {
	my.Column
	// Lake is nil for a column that is left out.
	Lake *table.Column `json:"lake,omitempty"`
}

// lakeIndexes returns where the lake has some columns, or nil if it lacks one.
func (d description) lakeIndexes(places []int) (indexes []int) {
	for _, place := range places {
		if place < 0 || d.Columns[place].Lake == nil {
			return nil
		}
		before := slices.DeleteFunc(slices.Clone(d.Columns[:place]), func(c column) bool { return c.Lake == nil })
		indexes = append(indexes, len(before))
	}
	return indexes
}

func (d description) place(name string) int {
	return slices.IndexFunc(d.Columns, func(c column) bool { return fold(c.Name) == fold(name) })
}

func (d description) layout(name table.Name) *my.Layout {
	layout := &my.Layout{Schema: &table.Schema{Name: name, Key: d.lakeIndexes(d.Key)}}
	for i, c := range d.Columns {
		if c.Lake != nil {
			layout.Columns, layout.Schema.Columns = append(layout.Columns, &d.Columns[i].Column), append(layout.Schema.Columns, *c.Lake)
		}
	}
	for _, l := range d.Links {
		if l.Exact {
			layout.Schema.Cascades = append(layout.Schema.Cascades, d.cascade(l))
		}
	}
	return layout
}

func (d description) cascade(l link) table.Cascade {
	return table.Cascade{Columns: d.lakeIndexes(l.Columns), Parent: l.Parent, Referenced: l.Referenced, OnDelete: l.OnDelete, OnUpdate: l.OnUpdate, Indirect: l.Indirect}
}

// ancestors returns the tables whose changes can cascade to this one.
func (d description) ancestors() (names []table.Name) {
	for _, l := range d.Links {
		names = append(names, l.Parent)
		for _, above := range l.Above {
			names = append(names, above.Table)
		}
	}
	return names
}
