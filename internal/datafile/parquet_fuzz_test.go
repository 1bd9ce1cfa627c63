package datafile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"

	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/internal/testlab/fuzzing"
)

// foreignParquet returns a file of one column by arrow-go's writer. The values are a JSON array.
func foreignParquet(t testing.TB, of arrow.DataType, values string, options ...parquet.WriterProperty) []byte {
	column, _, err := array.FromJSON(memory.DefaultAllocator, of, strings.NewReader(values))
	require.NoError(t, err)
	schema := arrow.NewSchema([]arrow.Field{{Name: "c", Type: of, Nullable: true}}, nil)
	var file bytes.Buffer
	options = append([]parquet.WriterProperty{parquet.WithStats(false), parquet.WithDictionaryDefault(false)}, options...)
	require.NoError(t, pqarrow.WriteTable(array.NewTableFromSlice(schema, [][]arrow.Array{{column}}), &file, 1000,
		parquet.NewWriterProperties(options...), pqarrow.DefaultWriterProps()))
	return file.Bytes()
}

// readForeign reads the first batch of each column, as an export would, and returns the last one's rows.
func readForeign(t *testing.T, file []byte) (rows int, err error) {
	in := io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file)))
	var columns []table.Column
	fuzzing.Bounded(t, len(file), func() { columns, err = DescribeParquet(in) })
	for column := range slices.Chunk(columns, 1) {
		if column[0].Type.Kind == 0 {
			continue
		}
		// A dictionary, a page, and the lengths of its values and their prefixes may each expand as far as a codec can.
		limit := 8<<20 + 4*mostExpansion*len(file)
		fuzzing.Within(t, limit, func() { // as a fold does, which passes over rows
			for batch, err := range readParquet(in, column, slices.Values([]int64{1, 3}), true) {
				if err == nil {
					fuzzing.RequireRows(t, column, batch)
				}
			}
		})
		fuzzing.Within(t, limit, func() {
			var batch *table.Batch
			for batch, err = range ReadWholeParquet(in, column) {
				if err == nil {
					fuzzing.RequireRows(t, column, batch)
					rows = batch.Len()
				}
				break
			}
		})
	}
	return rows, err
}

func foreignSamples(t testing.TB) (files [][]byte) {
	const numbers, texts = "[1,null,70000,-3]", `["abcdefgh",null,"abcdefgh",""]`
	codec, encoding, dictionary := parquet.WithCompression, parquet.WithEncoding, parquet.WithDictionaryDefault(true)
	for _, pages := range []parquet.DataPageVersion{parquet.DataPageV1, parquet.DataPageV2} {
		add := func(of arrow.DataType, values string, options ...parquet.WriterProperty) {
			files = append(files, foreignParquet(t, of, values, append(options, parquet.WithDataPageVersion(pages))...))
		}
		add(arrow.FixedWidthTypes.Boolean, "[true,null,false,true]", parquet.WithPageIndexEnabled(true))
		add(arrow.PrimitiveTypes.Uint64, "[1,null,2,3]", codec(compress.Codecs.Snappy))
		add(arrow.PrimitiveTypes.Int32, numbers, encoding(parquet.Encodings.DeltaBinaryPacked))
		add(arrow.PrimitiveTypes.Float32, numbers, encoding(parquet.Encodings.ByteStreamSplit), codec(compress.Codecs.Gzip))
		add(arrow.FixedWidthTypes.Timestamp_ms, numbers, codec(compress.Codecs.Zstd))
		add(arrow.FixedWidthTypes.Time32ms, "[1,null,2,3]", codec(compress.Codecs.Lz4Raw))
		add(&arrow.Decimal128Type{Precision: 20, Scale: 2}, numbers, encoding(parquet.Encodings.ByteStreamSplit))
		add(arrow.BinaryTypes.String, texts, dictionary)
		add(arrow.BinaryTypes.String, texts, encoding(parquet.Encodings.DeltaLengthByteArray), codec(compress.Codecs.Brotli))
		add(arrow.ListOf(arrow.BinaryTypes.String), `[["ab",null,"ac"],null,[],["a"]]`, encoding(parquet.Encodings.DeltaByteArray))
		add(arrow.ListOf(arrow.PrimitiveTypes.Int64), "[[1,null],null,[],[1,2]]", dictionary)
	}
	return files
}

func FuzzParquetFile(f *testing.F) {
	for _, file := range foreignSamples(f) {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) { _, _ = readForeign(t, file) })
}

func TestParquetWithAnyByteDamagedIsReadOrRefused(t *testing.T) {
	for i, file := range foreignSamples(t) {
		rows, err := readForeign(t, file)
		require.NoError(t, err, "sample %d", i)
		require.Equal(t, 4, rows, "sample %d", i)
		for at := range file {
			damaged := slices.Clone(file)
			damaged[at] ^= 1 << ((i + at) % 8)
			_, _ = readForeign(t, damaged)
		}
	}
}

// overwritten returns a file with other bytes from where some are first found.
func overwritten(t *testing.T, file []byte, found, with string) []byte {
	at := bytes.Index(file, []byte(found))
	require.GreaterOrEqual(t, at, 0, "%q in %q", found, file)
	file = slices.Clone(file)
	copy(file[at:], with)
	return file
}

func footerOnly(footer string) []byte {
	return append(binary.LittleEndian.AppendUint32([]byte("PAR1"+footer), uint32(len(footer))), "PAR1"...)
}

func TestParquetThatClaimsMuchIsRefusedCheaply(t *testing.T) {
	var words []string
	for i := range 200 {
		words = append(words, fmt.Sprintf(`"%x"`, i%100*7919))
	}
	texts := func(option parquet.WriterProperty) []byte {
		return foreignParquet(t, arrow.BinaryTypes.String, "["+strings.Join(words, ",")+"]", option)
	}
	const deltaHeader, hugeBlocks = "\x80\x01\x04\xc8\x01", "\x80\x80\x80\x80\x04\x01\x05\x00\x00\x00"
	prefixed := texts(parquet.WithEncoding(parquet.Encodings.DeltaByteArray))
	rows, err := readForeign(t, prefixed)
	require.NoError(t, err)
	require.Equal(t, len(words), rows)
	suffixes := bytes.LastIndex(prefixed, []byte(deltaHeader))
	snappy := foreignParquet(t, arrow.BinaryTypes.String, `["abcdef"]`, parquet.WithCompression(compress.Codecs.Snappy))
	for name, c := range map[string]struct {
		file  []byte
		cause string
	}{
		"schema elements": {footerOnly("\x29\xfc\x80\x80\x80\x20\x00"), "footer"},
		"children":        {footerOnly("\x29\x1c\x48\x01r\x15\xfe\xff\xff\xff\x07\x00\x16\x00\x00"), "more columns than it lists"},
		"depth":           {footerOnly("\x29\xfc\xe8\x07" + strings.Repeat("\x48\x01r\x15\x02\x00", 1000) + "\x00"), "nested"},
		"delta blocks":    {overwritten(t, prefixed, deltaHeader, hugeBlocks), "delta"},
		"suffix blocks":   {append(prefixed[:suffixes:suffixes], overwritten(t, prefixed[suffixes:], deltaHeader, hugeBlocks)...), "delta"},
		"dictionary":      {overwritten(t, texts(parquet.WithDictionaryDefault(true)), "\x4c\x15\xc8\x01", "\x4c\x15\xfe\x7f"), "dictionary claims"},
		"snappy":          {overwritten(t, snappy, "\x10\x3c", "\xff\xff\xff\xff\x07"), "larger than its header says"},
		"zstd":            {overwritten(t, texts(parquet.WithCompression(compress.Codecs.Zstd)), "\x28\xb5\x2f\xfd", "\x28\xb5\x2f\xfd\x80\x00\x00\x00\x00\x40"), "exceeds"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := readForeign(t, c.file)
			require.ErrorContains(t, err, c.cause)
		})
	}
}

func TestPanicOfWhoeverTakesParquetRowsIsNotCaught(t *testing.T) {
	file := foreignParquet(t, arrow.PrimitiveTypes.Int32, "[1]")
	require.PanicsWithValue(t, "own", func() {
		for _, err := range ReadWholeParquet(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))), []table.Column{{Name: "c", Type: table.Type{Kind: table.Int}}}) {
			require.NoError(t, err)
			panic("own")
		}
	})
}
