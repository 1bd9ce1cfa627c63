package verify

import (
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// A row is named by its key, or if it has none by the start of its first columns.
const (
	longestKeyCell   = 1024
	keylessColumns   = 4
	longestOtherCell = 32
)

// Value is a row's value in one column, or nil for NULL.
type Value struct {
	Column string
	Text   *string
}

func labelColumns(schema *table.Schema) (columns []int, longest int) {
	if len(schema.Key) > 0 {
		return schema.Key, longestKeyCell
	}
	return table.Indexes(min(keylessColumns, len(schema.Columns))), longestOtherCell
}

func (t *subject) appendLabel(dst []byte, batch *table.Batch, row int) []byte {
	for _, column := range t.labelled {
		switch cell := batch.Columns[column].Cell(row); {
		case len(cell) <= t.longest:
			dst = table.AppendBytes(dst, cell)
		case t.schema.Columns[column].Type.List:
			dst = table.AppendBytes(dst, []byte{table.ListStart})
		default:
			dst = table.AppendBytes(dst, cell[:t.longest])
		}
	}
	return dst
}

func (t *subject) readLabel(label []byte) (values []Value) {
	for _, column := range t.schema.Pick(t.labelled) {
		size, value := table.LengthSize+int(table.Int32(label)), Value{Column: column.Name}
		if cell := table.Bytes(label[:size]); len(cell) > 0 {
			if value.Text = new(column.Type.Format(cell)); column.Type.Width() == 0 && !column.Type.List && int(table.Int32(cell)) > len(table.Bytes(cell)) {
				*value.Text += "…"
			}
		}
		values, label = append(values, value), label[size:]
	}
	return values
}
