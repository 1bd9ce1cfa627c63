package cdc

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Event is changes, a fault or a boundary.
type Event struct {
	// Table is the one given to Follow that Changes or Fault is about.
	Table   *Table
	Changes *Changes
	// Fault is why the log cannot say what the transaction at At did to the table.
	// The table must be copied again, or parked if the fault is a problem.
	Fault error
	// At, with no Table, is a boundary: all before it has been delivered, and nothing after it.
	At table.Position
}

// Op is what a row of Changes does.
type Op uint8

// A row that is removed need only hold the schema's Identity; its other cells may be NULL.
const (
	Insert Op = iota
	Delete
	// Update replaces the row with the same identity, or the one in a Before just ahead of it.
	Update
	Before
	// Truncate removes all rows. Its own cells are NULL.
	Truncate
)

// Changes is some changes to one table, in order. It may start and end inside a transaction.
type Changes struct {
	Ops  []Op
	Rows *table.Batch
	// Unchanged lists, in order, the cells of updates that the log left out. They keep their values.
	Unchanged    []Cell
	Transactions []Transaction
	// Clamped counts the values that were replaced by the nearest that the lake holds.
	Clamped int64
}

// Cell is a place in Changes.Rows.
type Cell struct{ Row, Column int }

// Transaction is the start of one transaction's changes.
type Transaction struct {
	Row int
	// At is covered by exactly the boundaries that come after the transaction.
	At table.Position
	// Time is when it committed, in microseconds from 1970.
	Time int64
}

// NewChanges returns no changes.
func NewChanges(columns int) *Changes { return &Changes{Rows: table.NewBatch(columns)} }

// Begin notes that the next row belongs to the transaction at the given position.
func (c *Changes) Begin(at table.Position, time int64) {
	if last := len(c.Transactions) - 1; last < 0 || c.Transactions[last].At != at {
		c.Transactions = append(c.Transactions, Transaction{len(c.Ops), at, time})
	}
}

// AppendTruncate adds a Truncate.
func (c *Changes) AppendTruncate() {
	c.Ops = append(c.Ops, Truncate)
	for i := range c.Rows.Columns {
		c.Rows.Columns[i].EndCell()
	}
}

// Rollback keeps the first rows changes, dropping any half-written one too.
func (c *Changes) Rollback(rows int) {
	c.Ops = c.Ops[:rows]
	c.Rows.Truncate(rows)
	c.Unchanged = slices.DeleteFunc(c.Unchanged, func(cell Cell) bool { return cell.Row >= rows })
	c.Transactions = slices.DeleteFunc(c.Transactions, func(t Transaction) bool { return t.Row >= rows })
}

// FirstRow returns where the first transaction that is not covered starts, or the number of rows.
func (c *Changes) FirstRow(covered func(table.Position) bool) int {
	for _, transaction := range c.Transactions {
		if !covered(transaction.At) {
			return transaction.Row
		}
	}
	return len(c.Ops)
}

// AppendRange copies the changes [from, to) of another.
func (c *Changes) AppendRange(source *Changes, from, to int) {
	for _, cell := range source.Unchanged {
		if from <= cell.Row && cell.Row < to {
			c.Unchanged = append(c.Unchanged, Cell{cell.Row - from + len(c.Ops), cell.Column})
		}
	}
	for i, transaction := range source.Transactions {
		if transaction.Row < to && (i+1 == len(source.Transactions) || source.Transactions[i+1].Row > from) {
			transaction.Row = max(transaction.Row-from, 0) + len(c.Ops)
			c.Transactions = append(c.Transactions, transaction)
		}
	}
	c.Ops = append(c.Ops, source.Ops[from:to]...)
	c.Rows.AppendRows(source.Rows, from, to)
}
