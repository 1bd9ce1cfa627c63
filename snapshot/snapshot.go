// Package snapshot copies tables with parallel mappers that all see one moment of the source.
package snapshot

import (
	"context"
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Options chooses what is copied and how it is split.
type Options struct {
	Tables table.Selection
	// Only, unless nil, holds all that Tables is known to select. MySQL is slow to list the others.
	Only    []table.Name
	Types   table.Overrides
	Mappers int
	// SplitBy and BoundaryQuery replace the source's own ranges with ranges of a column.
	SplitBy, BoundaryQuery string
	// Columns and Where narrow each table. Query stands in for the one table that Tables names.
	Columns      []string
	Where, Query string

	// Cuts, unless nil, holds the integers at which SplitBy is cut.
	Cuts []string
	// Zone, if set, has the session be as a JDBC client's in that time zone. PostgreSQL is then in the zone, and a table has its
	// inheritance children's rows. MySQL is in its own zone, so its TIMESTAMP cells are times on that clock.
	Zone string
}

// Table is a table that a backfill would copy.
type Table struct {
	Name   table.Name
	Schema *table.Schema
	// Declared holds the source's name for each column's type, and Bytes an estimate of the table's size.
	Declared []string
	Bytes    int64
	// Shape changes when the same rows would give other values.
	Shape string
	// Problem is why the table cannot be copied.
	Problem *problem.Problem
}

// ErrChanged means that a table is no longer what a view was opened for.
var ErrChanged = problem.Transient(errors.New("the table was altered during its copy"))

// ErrReplanned means that an earlier view's ranges cannot be continued.
var ErrReplanned = errors.New("the ranges that were copied earlier no longer fit the table")

// ErrUnfetchable means that a table's copy must be made in one view.
var ErrUnfetchable = errors.New("rows that changed between two views of its copy cannot be looked up by their keys")

// ErrGaveWay means that a range was abandoned so that someone else could lock its table.
var ErrGaveWay = problem.Transient(errors.New("its copy gave way to a statement that was waiting for the table"))

// Refusal returns the problem of a read that the source would refuse again.
func Refusal(message string) error {
	return problem.New("the source refused to be read: %s", message).Fix("check the user's rights, and any --query, --where, --split-by or --boundary-query")
}

// Source is a database that can be copied.
type Source interface {
	// Tables describes the selected tables, and reports the options that fit none of them.
	Tables(ctx context.Context) ([]Table, problem.List, error)
	// Open returns a view of one moment. It needs no right but SELECT, and has no window.
	Open(ctx context.Context, tables []*table.Schema) (View, error)
	// OpenForLog returns a view whose window ties it to the source's log. A table given with no key is read at one position.
	OpenForLog(ctx context.Context, tables []*table.Schema) (View, error)
	// OpenAsText returns a view that decodes nothing, and in which each row may be of another moment. Its cells are strings:
	// each value as the server prints it, with binaries in hex after \x, and lists as PostgreSQL's arrays.
	OpenAsText(ctx context.Context, tables []*table.Schema) (View, error)
	Close()
}

// View is some tables at one moment: its ranges, plus the log from low to high.
type View interface {
	// Size estimates a table's bytes.
	Size(name table.Name) int64
	// Plan splits a table so that each row is in exactly one range.
	Plan(ctx context.Context, name table.Name) (*Plan, error)
	// Ranges returns those of a plan. One that an earlier view made fails with ErrReplanned if rows can have moved unlogged.
	Ranges(name table.Name, plan *Plan) ([]Range, error)
	NewMapper() Mapper
	// Low and High are the window that bounds the moments of a table's ranges that have been read.
	Low(name table.Name) table.Position
	High(ctx context.Context, name table.Name) (table.Position, error)
	Close()
}

// Fetcher is a view of a source whose log leaves out the values that an update did not change.
type Fetcher interface {
	// Fetch appends the rows that have the keys of the given ones, as they are at the end of the window.
	Fetch(ctx context.Context, name table.Name, keys, into *table.Batch) error
}

// Plan is where a table is cut. It is stored with an interrupted copy, so it holds values and no SQL.
type Plan struct {
	// Basis changes if the same cuts would mean other rows.
	Basis string
	// Cuts holds, for each piece of the table, the values at which its ranges start.
	Cuts [][][]string
}

// Range is part of a table.
type Range struct {
	Table table.Name
	// Query or Number selects the rows, in the terms of the view that planned it.
	Query  string
	Number int
}

// Mapper reads ranges on a connection of its own.
type Mapper interface {
	// Read hands over all rows of the range in batches that are valid during the call, or fails.
	// It returns how many values had to be replaced by the nearest that the lake holds.
	Read(ctx context.Context, r Range, write func(*table.Batch) error) (clamped int64, err error)
	Close()
}

// RangeCount returns how many ranges a table of the given size is cut into: many more than
// there are mappers, so that skew costs nothing, yet none too small to be worth a query.
func RangeCount(bytes int64, mappers int) int64 {
	const smallest, largest, perMapper = 4 << 20, 64 << 20, 16
	return max(1, bytes/min(max(bytes/int64(perMapper*mappers), smallest), largest))
}

// Between returns the conditions that cut a column at ascending SQL literals. The outer ranges
// are unbounded, so no row is missed whatever the cuts are. NULLs are not covered.
func Between(column string, cuts []string) []string {
	if len(cuts) == 0 {
		return []string{"true"}
	}
	conditions := []string{column + " < " + cuts[0]}
	for i, cut := range cuts[1:] {
		conditions = append(conditions, column+" >= "+cuts[i]+" AND "+column+" < "+cut)
	}
	return append(conditions, column+" >= "+cuts[len(cuts)-1])
}
