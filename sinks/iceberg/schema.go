package iceberg

import (
	"fmt"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

var icebergTypes = map[table.Kind]ice.Type{
	table.Bool: ice.PrimitiveTypes.Bool, table.Int: ice.PrimitiveTypes.Int32, table.Long: ice.PrimitiveTypes.Int64,
	table.Float: ice.PrimitiveTypes.Float32, table.Double: ice.PrimitiveTypes.Float64, table.Date: ice.PrimitiveTypes.Date,
	table.Timestamp: ice.PrimitiveTypes.Timestamp, table.TimestampTZ: ice.PrimitiveTypes.TimestampTz,
	table.String: ice.PrimitiveTypes.String, table.Binary: ice.PrimitiveTypes.Binary,
}

func toIcebergSchema(schema *table.Schema) *ice.Schema {
	fields := make([]ice.NestedField, len(schema.Columns))
	for i, column := range schema.Columns {
		t := icebergTypes[column.Type.Kind]
		if column.Type.Kind == table.Decimal {
			t = ice.DecimalTypeOf(column.Type.Precision, column.Type.Scale)
		}
		if column.Type.List {
			t = &ice.ListType{ElementID: int(column.ElementID), Element: t}
		}
		fields[i] = ice.NestedField{ID: int(column.ID), Name: column.Name, Type: t, Required: column.Required}
	}
	return ice.NewSchemaWithIdentifiers(0, identifierIDs(schema), fields...)
}

// identifierIDs returns the key's ids, if Iceberg allows those columns to identify rows.
func identifierIDs(schema *table.Schema) []int {
	ids := []int{}
	for _, column := range schema.Pick(schema.Key) {
		if t := column.Type; !column.Required || t.List || t.Kind == table.Float || t.Kind == table.Double {
			return []int{}
		}
		ids = append(ids, int(column.ID))
	}
	return ids
}

func fromIcebergSchema(name table.Name, schema *ice.Schema) (*table.Schema, error) {
	result := &table.Schema{Name: name}
	for i, field := range schema.Fields() {
		column, ok := fromIcebergField(field)
		if !ok {
			return nil, fmt.Errorf("column %s has type %s, which tailrace cannot read", field.Name, field.Type)
		}
		result.Columns = append(result.Columns, column)
		if slices.Contains(schema.IdentifierFieldIDs, field.ID) {
			result.Key = append(result.Key, i)
		}
	}
	return result, nil
}

func fromIcebergField(field ice.NestedField) (column table.Column, ok bool) {
	column = table.Column{ID: table.FieldID(field.ID), Name: field.Name, Required: field.Required}
	scalar := field.Type
	list, isList := scalar.(*ice.ListType)
	if isList {
		scalar, column.ElementID = list.Element, table.FieldID(list.ElementID)
	}
	column.Type, ok = table.ParseScalar(strings.ReplaceAll(scalar.String(), " ", ""))
	column.Type.List = isList
	return column, ok && (!isList || !list.ElementRequired)
}

// assignIDs gives columns the ids that they have in the previous schema, where the specification
// lets that field evolve into them, and otherwise fresh ones in the order that catalogs assign.
func assignIDs(schema *table.Schema, previous *ice.Schema, lastID int) *table.Schema {
	before := map[string]table.Column{}
	for _, field := range previous.Fields() {
		if column, ok := fromIcebergField(field); ok {
			before[field.Name] = column
		}
	}
	fresh := func() table.FieldID {
		lastID++
		return table.FieldID(lastID)
	}
	columns := slices.Clone(schema.Columns)
	for i := range columns {
		column := &columns[i]
		if old := before[column.Name]; old.Type == column.Type && (old.Required || !column.Required) {
			column.ID, column.ElementID = old.ID, old.ElementID
		} else {
			column.ID, column.ElementID = fresh(), 0
		}
	}
	for i := range columns {
		if columns[i].Type.List && columns[i].ElementID == 0 {
			columns[i].ElementID = fresh()
		}
	}
	return &table.Schema{Name: schema.Name, Columns: columns, Key: schema.Key}
}
