// Package lake is table versions and their files, whatever the table format.
package lake

import (
	"github.com/RoaringBitmap/roaring/v2"

	"github.com/tailrace-cdc/tailrace/internal/datafile"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// VersionID names a version of one table. The zero value is a table that does not exist.
type VersionID string

// Stamp says who wrote a version and which moment of the source it equals.
type Stamp struct {
	// Pipeline and At are empty for a backfill.
	Pipeline string
	Epoch    int64
	At       table.Position
}

// Version is one published state of a table.
type Version struct {
	ID VersionID
	// Schema carries the field ids of the data files.
	Schema *table.Schema
	// Dir is where new data files go.
	Dir string
	// Ours reports whether tailrace made the table.
	Ours bool
	// Stamp has no position if someone else changed the table last.
	Stamp Stamp
}

// File is a data file. Only a newly written one has statistics.
type File struct {
	Location string
	datafile.Summary
}

// DeadRows holds, per data file's location, the rows that are no longer part of the table.
type DeadRows map[string]*roaring.Bitmap

// Add marks a row dead.
func (d DeadRows) Add(location string, row uint32) {
	if d[location] == nil {
		d[location] = roaring.New()
	}
	d[location].Add(row)
}

// Contents is the rows of a version: its files without their dead rows.
type Contents struct {
	Files []File
	Dead  DeadRows
}

// Edit leads from one version to the next.
type Edit struct {
	Base   VersionID
	Schema *table.Schema
	// Replace drops all that Base holds. Only then may Schema differ from Base's.
	Replace bool
	Add     []File
	Dead    DeadRows
	Stamp   Stamp
}
