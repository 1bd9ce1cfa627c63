package dataset

import (
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// hiveNull is how a directory's name spells NULL.
const hiveNull = "__HIVE_DEFAULT_PARTITION__"

// constants returns the cells that the part's directories give wanted columns, and the other wanted columns.
func (p Part) constants(want Want) (cells map[int][]byte, own []int) {
	cells = map[int][]byte{}
	for _, pair := range p.partition {
		if wanted := Find(want.names(), pair[0]); wanted >= 0 {
			if cells[wanted] = nil; pair[1] != hiveNull {
				cells[wanted] = table.AppendBytes(nil, []byte(pair[1]))
			}
		}
	}
	return cells, slices.DeleteFunc(table.Indexes(len(want.Columns)), func(wanted int) bool {
		_, constant := cells[wanted]
		return constant
	})
}

// addConstants adds the columns that the file itself lacks.
func (r *Reader) addConstants(constants map[int][]byte) {
	var cells [][]byte
	for _, wanted := range slices.Sorted(maps.Keys(constants)) {
		if !r.has(wanted) {
			cells, r.Sources = append(cells, constants[wanted]), append(r.Sources, Source{wanted, table.Type{Kind: table.String}})
		}
	}
	if len(cells) == 0 {
		return
	}
	own := r.rows
	r.rows = func(yield func(Rows, error) bool) {
		for rows, err := range own {
			if err == nil {
				added := table.NewBatch(len(cells))
				for i, cell := range cells {
					for range rows.Len() {
						added.Columns[i].Append(cell)
					}
				}
				rows.Batch = &table.Batch{Columns: slices.Concat(rows.Columns, added.Columns)}
			}
			if !yield(rows, err) {
				return
			}
		}
	}
}
