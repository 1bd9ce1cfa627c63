package datafile

import (
	"fmt"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// parquetSchema maps columns as the Iceberg specification does. Each has exactly one leaf.
func parquetSchema(columns []table.Column) (*schema.Schema, error) {
	fields := make(schema.FieldList, len(columns))
	for i, column := range columns {
		var err error
		if fields[i], err = parquetField(column); err != nil {
			return nil, fmt.Errorf("column %s: %w", column.Name, err)
		}
	}
	root, err := schema.NewGroupNode("table", parquet.Repetitions.Required, fields, -1)
	if err != nil {
		return nil, err
	}
	return schema.NewSchema(root), nil
}

func parquetField(column table.Column) (schema.Node, error) {
	repetition := parquet.Repetitions.Optional
	if column.Required {
		repetition = parquet.Repetitions.Required
	}
	if !column.Type.List {
		logical, physical := parquetType(column.Type)
		return schema.NewPrimitiveNodeLogical(column.Name, repetition, logical, physical, fixedLength(column.Type), int32(column.ID))
	}
	element, err := parquetField(table.Column{Name: "element", Type: column.Type.Element(), ID: column.ElementID})
	if err != nil {
		return nil, err
	}
	return schema.ListOfWithName(column.Name, element, repetition, int32(column.ID))
}

func fixedLength(t table.Type) int {
	if t.Width() > 8 {
		return t.Width()
	}
	return -1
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
