package merge

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// historyColumns come before the source's.
var historyColumns = []table.Column{
	{Name: "_sequence", Type: table.Type{Kind: table.Long}, Required: true},
	{Name: "_op", Type: table.Type{Kind: table.String}, Required: true},
	{Name: "_commit_time", Type: table.Type{Kind: table.TimestampTZ}, Required: true},
	{Name: "_position", Type: table.Type{Kind: table.String}, Required: true},
}

var opNames = [...]string{cdc.Insert: "insert", cdc.Delete: "delete", cdc.Update: "update", cdc.Before: "update-from", cdc.Truncate: "truncate"}

// HistorySchema returns the schema of a table's history. Nothing in the history so far, which may be nil, is lost:
// a column stays when the source drops it, and under another name when the source changes its type.
func HistorySchema(name table.Name, source, sofar *table.Schema) (*table.Schema, error) {
	history := &table.Schema{Name: name, Columns: slices.Clone(historyColumns)}
	for _, column := range historyColumns {
		if source.Index(column.Name) >= 0 {
			return nil, problem.New("its column %s has the name of one that the history adds", column.Name).Fix("leave it out with --exclude-column")
		}
	}
	if sofar != nil && len(sofar.Columns) >= len(historyColumns) {
		for i, column := range sofar.Columns {
			if i < len(historyColumns) && (column.Name != historyColumns[i].Name || column.Type != historyColumns[i].Type) {
				return nil, problem.New("%s does not start with the columns of a history", name).Fix("rename or drop that lake table")
			}
		}
		history.Columns = slices.Clone(sofar.Columns)
	}
	for _, column := range source.Columns {
		i := history.Index(column.Name)
		if i >= 0 && history.Columns[i].Type == column.Type {
			continue
		} else if i >= 0 {
			history.Columns[i].Name = retired(history.Columns[i])
		}
		history.Columns = append(history.Columns, table.Column{Name: column.Name, Type: column.Type})
	}
	return history, nil
}

func retired(column table.Column) string { return fmt.Sprint(column.Name, "__", column.ID) }

// RenameInHistory returns a history's schema with the new names of the source's columns.
func RenameInHistory(sofar *table.Schema, before []table.Column, a *cdc.Alteration) *table.Schema {
	renamed := map[string]string{}
	for i, source := range a.Sources {
		if source != cdc.Added {
			renamed[before[source].Name] = a.Schema.Columns[i].Name
		}
	}
	history := sofar.As(sofar.Name)
	for i := len(historyColumns); i < len(history.Columns); i++ {
		column := &history.Columns[i]
		if name, stays := renamed[column.Name]; stays {
			column.Name = name
		} else if heir := a.Schema.Index(column.Name); heir >= 0 && a.Sources[heir] != cdc.Added {
			column.Name = retired(*column)
		}
	}
	return history
}

// History is a table to which each change of another is added as a row. A nil history ignores them.
type History struct {
	table *Table
	// sources holds the source's index for each column after the history's own, or -1.
	sources []int
	// holds reports whether a transaction is from before the history's next row.
	holds func(table.Position) bool
	batch *table.Batch
	// first is the first of the changes being recorded that is new, once it is known, and otherwise -1.
	first int
}

// Record gives the table a history, at a version that a sink has planned.
func (t *Table) Record(ctx context.Context, target lake.Version, contents lake.Contents, holds func(table.Position) bool) (*History, error) {
	work := t.work
	work.CopyOnWrite = false
	h := &History{table: work.newTable(target, contents, nil), holds: holds, first: -1}
	h.table.pending = lake.Edit{Planned: true, First: true, Replace: target.Outdated || !target.Ours}
	h.bind(t.head.Schema)
	t.history, h.table.numbered = h, target.Stamp.Rows
	if !target.Outdated {
		return h, nil
	}
	for batch, err := range contents.Scan(ctx, work.Files, target.Schema.Columns) {
		if err == nil {
			err = h.table.writer.write(ctx, batch)
		}
		if err != nil {
			return nil, err
		}
	}
	return h, nil
}

func (h *History) bind(source *table.Schema) {
	columns := h.table.head.Schema.Columns
	h.sources, h.batch = nil, table.NewBatch(len(columns))
	for _, column := range columns[len(historyColumns):] {
		h.sources = append(h.sources, source.Index(column.Name))
	}
}

// AlterHistory follows Alter, with the version that a sink has planned for the history.
func (t *Table) AlterHistory(ctx context.Context, target lake.Version) error {
	rows := t.history.table
	sources := lake.Sources(target.Schema, rows.head.Schema.Columns)
	err := rows.Alter(ctx, target, sources, make([][]byte, len(sources)))
	t.history.bind(t.head.Schema)
	return err
}

// Start adds the row that says that all changes after a position follow, and those just before it may be missing.
func (h *History) Start(ctx context.Context, at table.Position) error {
	h.appendRow("start", cdc.Transaction{At: at, Time: time.Now().UnixMicro()}, 0, func(int) []byte { return nil })
	return h.flush(ctx, 1)
}

// record adds one of the changes, whose values are a row of a batch. Changes may come in any order until advance.
func (h *History) record(ctx context.Context, changes *cdc.Changes, change int, values *table.Batch, row int) error {
	if h == nil || change < h.firstNew(changes) {
		return nil
	}
	h.appendRow(opNames[changes.Ops[change]], changes.TransactionOf(change), change-h.first, func(column int) []byte { return values.Columns[column].Cell(row) })
	if !h.batch.Full() {
		return nil
	}
	return h.flush(ctx, 0)
}

// advance follows the last record of some changes.
func (h *History) advance(ctx context.Context, changes *cdc.Changes) error {
	if h == nil {
		return nil
	}
	recorded := len(changes.Ops) - h.firstNew(changes)
	h.first = -1
	return h.flush(ctx, recorded)
}

func (h *History) recordTruncate(ctx context.Context, changes *cdc.Changes, change int) error {
	transaction := changes.TransactionOf(change)
	if h.holds(transaction.At) {
		return nil
	}
	h.appendRow(opNames[cdc.Truncate], transaction, 0, func(int) []byte { return nil })
	return h.flush(ctx, 1)
}

func (h *History) firstNew(changes *cdc.Changes) int {
	if h.first < 0 {
		h.first = changes.FirstRow(h.holds)
	}
	return h.first
}

func (h *History) appendRow(op string, transaction cdc.Transaction, offset int, value func(column int) []byte) {
	own := h.batch.Columns
	own[0].Data = table.AppendInt64(own[0].Data, h.table.numbered+int64(offset)+1)
	own[1].Data = table.AppendBytes(own[1].Data, []byte(op))
	own[2].Data = table.AppendInt64(own[2].Data, transaction.Time)
	own[3].Data = table.AppendBytes(own[3].Data, []byte(transaction.At))
	for i := range historyColumns {
		own[i].EndCell()
	}
	for i, source := range h.sources {
		var cell []byte
		if source >= 0 {
			cell = value(source)
		}
		own[len(historyColumns)+i].Append(cell)
	}
}

// flush writes the gathered rows, and counts some as done.
func (h *History) flush(ctx context.Context, done int) error {
	defer h.batch.Truncate(0)
	h.table.numbered += int64(done)
	return h.table.writer.write(ctx, h.batch)
}
