package cdc

import (
	"bytes"
	"slices"
	"sort"

	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// Event is changes, an alteration, a fault or a boundary.
type Event struct {
	// Table is the one given to Follow that the event is about, however it has been altered since.
	Table   *Table
	Changes *Changes
	// More reports that changes to other tables follow, which may have been logged before some of these.
	More bool
	// Alteration comes with a Fault if the rows cannot follow it. Its Sources may still be known.
	Alteration *Alteration
	// Fault is why the log cannot say what the transaction at At did to the table.
	// The table must be copied again, or parked if the fault is a problem.
	Fault error
	// A Relay says when a table's copy Begins, and gives its rows once it is Copied.
	Begins bool
	Copied snapshot.View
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
	// Cascade stands for what a foreign key did unlogged to the rows that have its cells that are not NULL.
	// It deleted them, or gave those columns the cells of a CascadeTo just after it.
	Cascade
	CascadeTo
	// Indirect marks where cascades may have come through a parent table. Its cells are NULL.
	Indirect
)

// IsCascade reports whether the change names no row of its own.
func (op Op) IsCascade() bool { return op >= Cascade }

// Changes is some changes to one table, in order. It may start and end inside a transaction.
type Changes struct {
	Ops  []Op
	Rows *table.Batch
	// Unchanged lists, in order, the cells of updates that the log left out. They keep their values.
	Unchanged    []Cell
	Transactions []Transaction
	// Causes has an entry for each Cascade and Indirect, in order.
	Causes []Cause
	// Clamped counts the values that were replaced by the nearest that the lake holds.
	Clamped int64
}

// Cell is a place in Changes.Rows.
type Cell struct{ Row, Column int }

// Cause numbers the logged change that set off a cascade, alike in all tables. Serials differ, but have no order.
type Cause struct {
	Row    int
	Serial int64
}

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

// Append adds a change whose cells in some columns are given, and NULL in all others.
func (c *Changes) Append(op Op, columns []int, cells [][]byte) {
	for i, column := range columns {
		vector := &c.Rows.Columns[column]
		vector.Data = append(vector.Data, cells[i]...)
	}
	for i := range c.Rows.Columns {
		c.Rows.Columns[i].EndCell()
	}
	c.Ops = append(c.Ops, op)
}

// Caused notes that the next row is a cascade, or the effect of one.
func (c *Changes) Caused(serial int64) { c.Causes = append(c.Causes, Cause{len(c.Ops), serial}) }

// AppendCascade adds what a foreign key does when its parent's columns go from before to after, which is nil for a deleted row.
func (c *Changes) AppendCascade(key table.Cascade, serial int64, before, after [][]byte) {
	action := key.OnUpdate
	if after == nil {
		action = key.OnDelete
	}
	if action == table.Restrict || slices.EqualFunc(before, after, bytes.Equal) || slices.ContainsFunc(before, func(cell []byte) bool { return len(cell) == 0 }) {
		return
	}
	c.Caused(serial)
	c.Append(Cascade, key.Columns, before)
	if action == table.SetNull {
		c.Append(CascadeTo, nil, nil)
	} else if after != nil {
		c.Append(CascadeTo, key.Columns, after)
	}
}

// TransactionOf returns the transaction that a row belongs to.
func (c *Changes) TransactionOf(row int) Transaction { return c.Transactions[c.transactionIndex(row)] }

func (c *Changes) transactionIndex(row int) int {
	return sort.Search(len(c.Transactions), func(i int) bool { return c.Transactions[i].Row > row }) - 1
}

// Rollback keeps the first rows changes, dropping any half-written one too.
func (c *Changes) Rollback(rows int) {
	c.Ops = c.Ops[:rows]
	c.Rows.Truncate(rows)
	c.Unchanged = slices.DeleteFunc(c.Unchanged, func(cell Cell) bool { return cell.Row >= rows })
	c.Transactions = slices.DeleteFunc(c.Transactions, func(t Transaction) bool { return t.Row >= rows })
	c.Causes = slices.DeleteFunc(c.Causes, func(cause Cause) bool { return cause.Row >= rows })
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
	if from == to {
		return
	}
	for _, cell := range between(source.Unchanged, from, to, func(cell Cell) int { return cell.Row }) {
		c.Unchanged = append(c.Unchanged, Cell{cell.Row - from + len(c.Ops), cell.Column})
	}
	for _, cause := range between(source.Causes, from, to, func(cause Cause) int { return cause.Row }) {
		c.Causes = append(c.Causes, Cause{cause.Row - from + len(c.Ops), cause.Serial})
	}
	for _, transaction := range source.Transactions[max(0, source.transactionIndex(from)) : source.transactionIndex(to-1)+1] {
		transaction.Row = max(transaction.Row-from, 0) + len(c.Ops)
		c.Transactions = append(c.Transactions, transaction)
	}
	c.Ops = append(c.Ops, source.Ops[from:to]...)
	c.Rows.AppendRows(source.Rows, from, to)
}

// Slice returns the changes [from, to), which are the same object if that is all of them.
func (c *Changes) Slice(from, to int) *Changes {
	if from == 0 && to == len(c.Ops) {
		return c
	}
	part := NewChanges(len(c.Rows.Columns))
	part.AppendRange(c, from, to)
	return part
}

func between[T any](sorted []T, from, to int, row func(T) int) []T {
	first := func(at int) int { return sort.Search(len(sorted), func(i int) bool { return row(sorted[i]) >= at }) }
	return sorted[first(from):first(to)]
}
