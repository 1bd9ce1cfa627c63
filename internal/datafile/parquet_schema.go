package datafile

import (
	"fmt"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Encoding is how files are written.
type Encoding struct {
	Codec Codec
	// FixedDecimals stores short decimals as bytes, and not as the integers that Iceberg demands and Hive before 4 cannot read.
	FixedDecimals bool
}

// reverses reports whether a type's values are stored as their cells backwards.
func (e Encoding) reverses(t table.Type) bool {
	return e.FixedDecimals && t.Kind == table.Decimal && t.Width() <= 8
}

// schema maps columns as the Iceberg specification does. Each has exactly one leaf.
func (e Encoding) schema(columns []table.Column) (*schema.Schema, error) {
	fields := make(schema.FieldList, len(columns))
	for i, column := range columns {
		var err error
		if fields[i], err = e.field(column); err != nil {
			return nil, fmt.Errorf("column %s: %w", column.Name, err)
		}
	}
	root, err := schema.NewGroupNode("table", parquet.Repetitions.Required, fields, -1)
	if err != nil {
		return nil, err
	}
	return schema.NewSchema(root), nil
}

func (e Encoding) field(column table.Column) (schema.Node, error) {
	repetition := parquet.Repetitions.Optional
	if column.Required {
		repetition = parquet.Repetitions.Required
	}
	if !column.Type.List {
		logical, physical := parquetType(column.Type)
		length := -1
		if column.Type.Width() > 8 || e.reverses(column.Type) {
			physical, length = parquet.Types.FixedLenByteArray, column.Type.Width()
		}
		return schema.NewPrimitiveNodeLogical(column.Name, repetition, logical, physical, length, int32(column.ID))
	}
	element, err := e.field(table.Column{Name: "element", Type: column.Type.Element(), ID: column.ElementID})
	if err != nil {
		return nil, err
	}
	return schema.ListOfWithName(column.Name, element, repetition, int32(column.ID))
}

func parquetType(t table.Type) (schema.LogicalType, parquet.Type) {
	plain := schema.NoLogicalType{}
	switch t.Kind {
	case table.Bool:
		return plain, parquet.Types.Boolean
	case table.Int:
		return plain, parquet.Types.Int32
	case table.Long:
		return plain, parquet.Types.Int64
	case table.Float:
		return plain, parquet.Types.Float
	case table.Double:
		return plain, parquet.Types.Double
	case table.Decimal:
		logical := schema.NewDecimalLogicalType(int32(t.Precision), int32(t.Scale))
		switch t.Width() {
		case 4:
			return logical, parquet.Types.Int32
		case 8:
			return logical, parquet.Types.Int64
		}
		return logical, parquet.Types.FixedLenByteArray
	case table.Date:
		return schema.DateLogicalType{}, parquet.Types.Int32
	case table.Timestamp, table.TimestampTZ:
		return schema.NewTimestampLogicalTypeForce(t.Kind == table.TimestampTZ, schema.TimeUnitMicros), parquet.Types.Int64
	case table.String:
		return schema.StringLogicalType{}, parquet.Types.ByteArray
	default:
		return plain, parquet.Types.ByteArray
	}
}
