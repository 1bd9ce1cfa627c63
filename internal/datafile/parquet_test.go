package datafile

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

var scalars = []string{"boolean", "int", "long", "float", "double", "decimal(9,2)", "decimal(18,0)", "decimal(27,5)", "date", "timestamptz", "string", "binary"}

// appendScalar appends the cell that stands for a number.
func appendScalar(dst []byte, t table.Type, n int) []byte {
	switch t.Kind {
	case table.Bool:
		return table.AppendBool(dst, n%2 == 0)
	case table.Int, table.Date:
		return table.AppendInt32(dst, int32(n))
	case table.Float:
		return table.AppendFloat(dst, float32(math.Log(float64(n+2))))
	case table.Double:
		return table.AppendDouble(dst, math.Log(float64(n+2)))
	case table.Decimal:
		dst, _ = t.AppendDecimal(dst, fmt.Append(nil, n))
		return dst
	case table.String, table.Binary:
		return table.AppendBytes(dst, []byte(strings.Repeat(fmt.Sprint(n), n&3)))
	}
	return table.AppendInt64(dst, int64(n)<<20)
}

// randomBatch varies how many values are NULL and distinct, to reach every encoding and the switches between them.
func randomBatch(random *rand.Rand, columns []table.Column) *table.Batch {
	batch, rows := table.NewBatch(len(columns)), 1+random.IntN(1<<random.IntN(13))
	for i, column := range columns {
		v, distinct, nulls := &batch.Columns[i], 1<<random.IntN(20), float64(random.IntN(3))/2
		for range rows {
			switch {
			case !column.Required && random.Float64() < nulls:
			case column.Type.List:
				v.Data = append(v.Data, table.ListStart)
				for range random.IntN(4) {
					if random.IntN(4) == 0 {
						v.Data = append(v.Data, table.NullElement)
					} else {
						v.Data = appendScalar(append(v.Data, table.Element), column.Type, random.IntN(distinct)-distinct/2)
					}
				}
			default:
				v.Data = appendScalar(v.Data, column.Type, random.IntN(distinct)-distinct/2)
			}
			v.EndCell()
		}
	}
	return batch
}

func arrowCell(dst []byte, t table.Type, values arrow.Array, row int) []byte {
	if values.IsNull(row) {
		return dst
	}
	switch typed := values.(type) {
	case *array.List:
		dst = append(dst, table.ListStart)
		for at, end := typed.ValueOffsets(row); at < end; at++ {
			dst = arrowCell(table.AppendBool(dst, typed.ListValues().IsValid(int(at))), t, typed.ListValues(), int(at))
		}
		return dst
	case *array.Boolean:
		return table.AppendBool(dst, typed.Value(row))
	case *array.Decimal128:
		dst, _ = t.AppendDecimal(dst, []byte(typed.Value(row).ToString(int32(t.Scale))))
		return dst
	case *array.String:
		return table.AppendBytes(dst, []byte(typed.Value(row)))
	case *array.Binary:
		return table.AppendBytes(dst, typed.Value(row))
	}
	return append(dst, values.Data().Buffers()[1].Bytes()[(values.Data().Offset()+row)*t.Width():][:t.Width()]...)
}

func TestParquetRoundTrips(t *testing.T) {
	var columns []table.Column
	for i := range 4 * len(scalars) {
		scalar, _ := table.ParseScalar(scalars[i/4])
		scalar.List = i&1 != 0
		columns = append(columns, table.Column{Name: fmt.Sprint("c", i), Type: scalar, Required: i&2 != 0, ID: table.FieldID(i + 1), ElementID: table.FieldID(i + 100)})
	}
	for seed := range uint64(16) {
		random := rand.New(rand.NewPCG(seed, 0))
		var data bytes.Buffer
		writer, err := NewParquetWriter(&data, columns, Encoding{[]Codec{Zstd, Snappy, Gzip, None}[seed%4], seed%3 == 0})
		require.NoError(t, err)
		all := table.NewBatch(len(columns))
		for range 1 + random.IntN(12) {
			batch := randomBatch(random, columns)
			all.AppendRows(batch, 0, batch.Len())
			require.NoError(t, writer.Write(batch))
			if random.IntN(5) == 0 {
				require.NoError(t, writer.flushGroup())
			}
		}
		summary, err := writer.Close()
		require.NoError(t, err)
		require.EqualValues(t, data.Len(), summary.Size)
		requireArrowReads(t, data.Bytes(), columns, all)
		requireTightBounds(t, summary, columns, all)
		for _, step := range []int{1, 3, 3000} {
			requirePicks(t, data.Bytes(), columns, all, func() int { return 1 + random.IntN(step) })
		}
	}
}

func requireArrowReads(t *testing.T, data []byte, columns []table.Column, all *table.Batch) {
	t.Helper()
	read, err := pqarrow.ReadTable(context.Background(), bytes.NewReader(data), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	require.NoError(t, err)
	for i, column := range columns {
		var got table.Vector
		for _, chunk := range read.Column(i).Data().Chunks() {
			for row := range chunk.Len() {
				got.Append(arrowCell(nil, column.Type, chunk, row))
			}
		}
		require.True(t, slices.Equal(got.Ends, all.Columns[i].Ends) && bytes.Equal(got.Data, all.Columns[i].Data), "%+v", column)
	}
	source, err := file.NewParquetReader(bytes.NewReader(data))
	require.NoError(t, err)
	for i := range columns {
		chunk, err := source.MetaData().RowGroup(0).ColumnChunk(i)
		require.NoError(t, err)
		require.Subset(t, []parquet.Encoding{parquet.Encodings.Plain, parquet.Encodings.PlainDict, parquet.Encodings.RLE}, chunk.Encodings())
	}
}

func requireTightBounds(t *testing.T, summary Summary, columns []table.Column, all *table.Batch) {
	t.Helper()
	for i, column := range columns {
		if column.Type.List {
			continue
		}
		want := Stats{Size: summary.Columns[i].Size, Values: int64(all.Len())}
		for row := range all.Len() {
			switch cell := all.Columns[i].Cell(row); {
			case len(cell) == 0:
				want.Nulls++
			case column.Type.Format(cell) == "NaN":
				want.NaNs++
			default:
				want.widen(column.Type, cell, cell)
			}
		}
		require.Equal(t, want, summary.Columns[i], "%+v", column)
	}
}

func requirePicks(t *testing.T, data []byte, columns []table.Column, all *table.Batch, step func() int) {
	t.Helper()
	want, got := table.NewBatch(len(columns)), table.NewBatch(len(columns))
	var rows []int64
	for row := step() - 1; row < all.Len(); row += step() {
		rows = append(rows, int64(row))
		want.AppendRows(all, row, row+1)
	}
	for batch, err := range ReadParquet(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), columns, slices.Values(rows)) {
		require.NoError(t, err)
		got.AppendRows(batch, 0, batch.Len())
	}
	for i, column := range columns {
		require.True(t, slices.Equal(got.Columns[i].Ends, want.Columns[i].Ends) && bytes.Equal(got.Columns[i].Data, want.Columns[i].Data), "%+v", column)
	}
}

func TestNullInARequiredColumnFails(t *testing.T) {
	writer, err := NewParquetWriter(new(bytes.Buffer), []table.Column{{Name: "id", Type: table.Type{Kind: table.Int}, Required: true}}, Encoding{Codec: None})
	require.NoError(t, err)
	require.ErrorContains(t, writer.Write(&table.Batch{Columns: []table.Vector{{Ends: []uint32{0}}}}), "id is NOT NULL")
}
