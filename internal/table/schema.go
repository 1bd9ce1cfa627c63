package table

import (
	"cmp"
	"slices"
)

// Name is a table's name in the source and in the lake.
type Name struct {
	Namespace string `json:"namespace"`
	Table     string `json:"table"`
}

func (n Name) String() string { return n.Namespace + "." + n.Table }

// Compare orders names for output.
func (n Name) Compare(other Name) int {
	return cmp.Or(cmp.Compare(n.Namespace, other.Namespace), cmp.Compare(n.Table, other.Table))
}

// FieldID identifies a column in data files. A sink assigns it; sources leave it zero.
type FieldID int32

// NewField asks a sink for an id that no column has had, whatever this one is named.
const NewField FieldID = -1

// Column is one column of a table.
type Column struct {
	Name     string `json:"name"`
	Type     Type   `json:"type"`
	Required bool   `json:"required,omitempty"`

	ID        FieldID `json:"id"`
	ElementID FieldID `json:"element-id,omitempty"`
}

// Schema describes a table. It is immutable once shared.
type Schema struct {
	Name    Name
	Columns []Column
	// Key holds the indexes of the columns that identify a row. A table without any is a multiset.
	Key []int
	// Cascades holds the foreign keys by which the source changes rows, and logs only the change to their parent.
	Cascades []Cascade
}

// Cascade is a foreign key whose values are equal exactly when their cells are.
type Cascade struct {
	Columns            []int
	Parent             Name
	Referenced         []string
	OnDelete, OnUpdate Action
	// Indirect reports that another table's cascades can change the parent's rows in turn.
	Indirect bool
}

// Action is what a foreign key does to a row whose parent is deleted or gets another key.
type Action uint8

// Restrict stands for all that leave the row as it is.
const (
	Restrict Action = iota
	Follow
	SetNull
)

// As returns the schema under another name.
func (s *Schema) As(name Name) *Schema {
	return &Schema{Name: name, Columns: slices.Clone(s.Columns), Key: s.Key}
}

// Indexes returns the indexes of the named columns, or nil if one is missing.
func (s *Schema) Indexes(columns []string) (indexes []int) {
	for _, column := range columns {
		indexes = append(indexes, s.Index(column))
	}
	if slices.Contains(indexes, -1) {
		return nil
	}
	return indexes
}

// Index returns the index of the named column, or -1.
func (s *Schema) Index(column string) int {
	return slices.IndexFunc(s.Columns, func(c Column) bool { return c.Name == column })
}

// ColumnNames returns the names of the columns, in order.
func (s *Schema) ColumnNames() []string {
	names := make([]string, len(s.Columns))
	for i, column := range s.Columns {
		names[i] = column.Name
	}
	return names
}

// Identity returns the columns that a change names a row by: the key, or else all of them.
func (s *Schema) Identity() []int {
	if len(s.Key) > 0 {
		return s.Key
	}
	return Indexes(len(s.Columns))
}

// Pick returns the columns at the given indexes.
func (s *Schema) Pick(indexes []int) []Column {
	columns := make([]Column, len(indexes))
	for i, index := range indexes {
		columns[i] = s.Columns[index]
	}
	return columns
}

// SameColumns reports whether columns have the same names and types, in order.
func SameColumns(a, b []Column) bool {
	return slices.EqualFunc(a, b, func(a, b Column) bool { return a.Name == b.Name && a.Type == b.Type })
}

// Indexes returns 0, 1, … n-1.
func Indexes(n int) []int {
	indexes := make([]int, n)
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

// Position is a place in a source's log. Only that source can compare two.
type Position string
