// Package partition assigns rows to partitions by Iceberg's transforms.
package partition

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// The transforms, by Iceberg's names.
const (
	Identity = "identity"
	Bucket   = "bucket"
	Truncate = "truncate"
	Year     = "year"
	Month    = "month"
	Day      = "day"
	Hour     = "hour"
)

// Field is a transform of a column.
type Field struct {
	Column, Transform string
	// Argument is the number of buckets, or the width to truncate to.
	Argument int
}

// Spec is a table's partitioning. It is empty for a table with none.
type Spec []Field

var call = regexp.MustCompile(`^(\w+)\s*\((.*)\)$`)

// ParseField reads a field as Spark or Trino spell it: region, day(created), bucket(16, id) or bucket(id, 16).
func ParseField(text string) (Field, error) {
	match := call.FindStringSubmatch(text)
	if match == nil {
		return Field{Column: unquote(text), Transform: Identity}, nil
	}
	field := Field{Column: unquote(match[2]), Transform: strings.TrimSuffix(strings.ToLower(match[1]), "s")}
	switch field.Transform {
	case Identity, Year, Month, Day, Hour:
		return field, nil
	case Bucket, Truncate:
		first, second, _ := strings.Cut(match[2], ",")
		for _, order := range [][2]string{{first, second}, {second, first}} {
			if number, err := strconv.ParseInt(unquote(order[0]), 10, 32); err == nil && number > 0 && unquote(order[1]) != "" {
				return Field{unquote(order[1]), field.Transform, int(number)}, nil
			}
		}
		return Field{}, fmt.Errorf("%s takes a number above 0 and a column, as in %[1]s(16, id)", field.Transform)
	}
	return Field{}, fmt.Errorf("%s is not year, month, day, hour, bucket, truncate or identity", match[1])
}

func unquote(text string) string { return strings.Trim(strings.TrimSpace(text), "\"`") }

// Result returns the type of the field's values, and whether it applies to a column of the given type.
func (f Field) Result(column table.Type) (_ table.Type, applies bool) {
	among := func(kinds ...table.Kind) bool { return !column.List && slices.Contains(kinds, column.Kind) }
	truncatable, timed := among(table.Int, table.Long, table.Decimal, table.String, table.Binary), among(table.Timestamp, table.TimestampTZ)
	dated, number := timed || among(table.Date), table.Type{Kind: table.Int}
	switch f.Transform {
	case Identity: // engines disagree on whether NaN equals itself, and 0 equals -0
		return column, truncatable || dated || among(table.Bool)
	case Truncate:
		return column, truncatable
	case Bucket:
		return number, truncatable || dated
	case Year, Month:
		return number, dated
	case Day:
		return table.Type{Kind: table.Date}, dated
	case Hour:
		return number, timed
	}
	return column, false
}

// Check reports why a table cannot be partitioned so.
func (s Spec) Check(schema *table.Schema) *problem.Problem {
	timed := func(f Field) bool { return slices.Contains([]string{Year, Month, Day, Hour}, f.Transform) }
	for i, field := range s {
		index := schema.Index(field.Column)
		if index < 0 {
			return problem.New("--partition-by names %s, which is not one of its columns", field.Column).
				Fix("%s", problem.Suggest(field.Column, schema.ColumnNames(), "choose from "+strings.Join(schema.ColumnNames(), ", ")))
		}
		if _, applies := field.Result(schema.Columns[index].Type); !applies {
			return problem.New("%s does not apply to column %s, which is %s", field.Transform, field.Column, schema.Columns[index].Type).Fix("change --partition-by")
		}
		if slices.ContainsFunc(s[:i], func(f Field) bool {
			return f.Column == field.Column && (f.Transform == field.Transform || timed(f) && timed(field))
		}) {
			return problem.New("--partition-by has column %s twice", field.Column).Fix("keep the finer of the two")
		}
	}
	return nil
}
