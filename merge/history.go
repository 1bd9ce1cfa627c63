package merge

import (
	"context"
	"fmt"
	"slices"
	"sort"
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
			history.Columns[i].Name = fmt.Sprint(column.Name, "__", history.Columns[i].ID)
		}
		history.Columns = append(history.Columns, table.Column{Name: column.Name, Type: column.Type})
	}
	return history, nil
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
	h := &History{table: work.newTable(target, contents, nil), holds: holds, batch: table.NewBatch(len(target.Schema.Columns)), first: -1}
	h.table.pending = lake.Edit{Planned: true, First: true, Replace: target.Outdated || !target.Ours}
	for _, column := range target.Schema.Columns[len(historyColumns):] {
		h.sources = append(h.sources, t.head.Schema.Index(column.Name))
	}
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
	h.appendRow(opNames[changes.Ops[change]], transactionOf(changes, change), change-h.first, func(column int) []byte { return values.Columns[column].Cell(row) })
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
	transaction := transactionOf(changes, change)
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

func transactionOf(changes *cdc.Changes, change int) cdc.Transaction {
	all := changes.Transactions
	return all[sort.Search(len(all), func(i int) bool { return all[i].Row > change })-1]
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
