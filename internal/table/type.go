// Package table is the ground floor: schemas, column batches, keys and log positions.
package table

import (
	"fmt"
	"math"
	"strings"
)

// Kind is a scalar lake type.
type Kind uint8

// The kinds that Spark, Trino, Athena, Snowflake and DuckDB all read.
const (
	Bool Kind = iota + 1
	Int
	Long
	Float
	Double
	Decimal
	Date
	Timestamp
	TimestampTZ
	String
	Binary
)

// MaxPrecision is the most digits that a lake decimal holds.
const MaxPrecision = 38

var kindNames = [...]string{
	Bool: "boolean", Int: "int", Long: "long", Float: "float", Double: "double", Decimal: "decimal",
	Date: "date", Timestamp: "timestamp", TimestampTZ: "timestamptz", String: "string", Binary: "binary",
}

// Type is a scalar, or a list of scalars that may be NULL.
type Type struct {
	Kind             Kind
	Precision, Scale int
	List             bool
}

// ParseScalar reads a scalar type as String prints it.
func ParseScalar(text string) (Type, bool) {
	for kind, name := range kindNames {
		if name == text && name != "" && Kind(kind) != Decimal {
			return Type{Kind: Kind(kind)}, true
		}
	}
	t := Type{Kind: Decimal}
	_, err := fmt.Sscanf(text+"\x00", "decimal(%d,%d)\x00", &t.Precision, &t.Scale)
	return t, err == nil && 0 < t.Precision && t.Precision <= MaxPrecision && 0 <= t.Scale && t.Scale <= t.Precision
}

// String returns the type's Iceberg name.
func (t Type) String() string {
	switch {
	case t.List:
		return "list<" + t.Element().String() + ">"
	case t.Kind == Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	}
	return kindNames[t.Kind]
}

// MarshalText implements encoding.TextMarshaler.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Type) UnmarshalText(text []byte) error {
	element, list := strings.CutPrefix(string(text), "list<")
	parsed, ok := ParseScalar(strings.TrimSuffix(element, ">"))
	if *t, t.List = parsed, list; !ok {
		return fmt.Errorf("%q is not a type", text)
	}
	return nil
}

// Element returns the scalar type: a list's element, or the type itself.
func (t Type) Element() Type {
	t.List = false
	return t
}

// Width returns the size of a scalar's cell, or 0 where the cell starts with its length.
func (t Type) Width() int {
	switch t.Kind {
	case Bool:
		return 1
	case Int, Float, Date:
		return 4
	case Long, Double, Timestamp, TimestampTZ:
		return 8
	case Decimal:
		return decimalWidths[t.Precision]
	default:
		return 0
	}
}

// decimalWidths follows Iceberg's Parquet mapping: int32, int64, then the fewest bytes.
var decimalWidths = func() (widths [MaxPrecision + 1]int) {
	for precision := range widths {
		switch {
		case precision <= 9:
			widths[precision] = 4
		case precision <= 18:
			widths[precision] = 8
		default:
			widths[precision] = int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
		}
	}
	return widths
}()
