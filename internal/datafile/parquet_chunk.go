package datafile

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// chunk is one column of the row group being written.
type chunk struct {
	column     table.Column
	reversed   bool
	pages      []page
	dictionary dictionary
	stats      Stats
}

type page struct {
	file.DataPageConfig
	compressed []byte
}

func (c *chunk) addPage(b *pageBuilder, vector *table.Vector, firstRow int) error {
	if vector.Oversized() {
		return table.TooLarge("column " + c.column.Name)
	}
	values, levels, nullRows := b.start(c.column, vector)
	if nullRows && c.column.Required {
		return fmt.Errorf("column %s is NOT NULL but got a NULL", c.column.Name)
	}
	c.stats.Values += int64(levels)
	c.stats.Nulls += int64(levels - b.present)

	encoding, unseen := parquet.Encodings.Plain, values
	if added, ok := c.dictionary.encode(c.column.Type, values, b); ok {
		encoding = parquet.Encodings.PlainDict
		if kind := c.column.Type.Kind; kind != table.Float && kind != table.Double { // these count NaNs
			unseen = added
		}
	}
	c.stats.observe(c.column.Type, unseen)

	body := b.body
	switch {
	case encoding == parquet.Encodings.PlainDict:
	case c.column.Type.Kind == table.Bool:
		body = appendBits(body, values, 1)
	case c.reversed:
		body = append(body, c.stored(values)...)
	case len(body) == 0:
		body = values
	default:
		body = append(body, values...)
		b.body = body
	}
	c.pages = append(c.pages, page{
		file.DataPageConfig{Num: int32(levels), Encoding: encoding, UncompressedSize: int32(len(body)), FirstRowIndex: int64(firstRow)},
		b.finish(body),
	})
	return nil
}

// stored returns values as the file has them.
func (c *chunk) stored(values []byte) []byte {
	if c.reversed {
		values = slices.Clone(values)
		for value := range slices.Chunk(values, c.column.Type.Width()) {
			slices.Reverse(value)
		}
	}
	return values
}

// flush writes the chunk and empties it for the next row group.
func (c *chunk) flush(out *countingWriter, b *pageBuilder, meta *metadata.ColumnChunkMetaDataBuilder, offsets *metadata.OffsetIndexBuilder) (Stats, error) {
	pager, err := file.NewPageWriter(out, b.codec, compress.DefaultCompressionLevel, meta, -1, -1, memory.DefaultAllocator, false, nil, nil)
	if err != nil {
		return Stats{}, err
	}
	pager.SetIndexBuilders(nil, offsets)
	start, hasDictionary := out.count, c.dictionary.len() > 0
	if hasDictionary {
		entries := file.NewDictionaryPage(memory.NewBufferBytes(c.stored(c.dictionary.values.Data)), int32(c.dictionary.len()), parquet.Encodings.PlainDict)
		if _, err := pager.WriteDictionaryPage(entries); err != nil {
			return Stats{}, err
		}
	}
	for _, p := range c.pages {
		body := memory.NewBufferBytes(p.compressed)
		if _, err := pager.WriteDataPage(file.NewDataPageV1WithConfig(body, parquet.Encodings.RLE, parquet.Encodings.RLE, p.DataPageConfig)); err != nil {
			return Stats{}, err
		}
	}
	stats := c.stats
	stats.Size = out.count - start
	meta.SetStats(footerStats(c.column.Type, Stats{Nulls: stats.Nulls, NaNs: stats.NaNs, Min: c.stored(stats.Min), Max: c.stored(stats.Max)}))
	err = pager.Close(hasDictionary, hasDictionary && slices.ContainsFunc(c.pages, func(p page) bool { return p.Encoding == parquet.Encodings.Plain }))
	*c = chunk{column: c.column, reversed: c.reversed}
	return stats, err
}

func footerStats(t table.Type, stats Stats) metadata.EncodedStatistics {
	encoded := metadata.EncodedStatistics{HasNullCount: true, NullCount: stats.Nulls}
	low, high := stats.Min, stats.Max
	switch {
	case low == nil || stats.NaNs > 0: // Parquet has no NaN count, and some engines sort NaN last
		return encoded
	case t.Width() == 0:
		low, high = table.Bytes(low), table.Bytes(high)
		if len(low) >= LongestBound || len(high) >= LongestBound {
			return encoded
		}
	case t.Kind == table.Float || t.Kind == table.Double: // the format wants -0 below and +0 above
		low, high = signZero(low, 0x80), signZero(high, 0)
	}
	return *encoded.SetMin(low).SetMax(high)
}

func signZero(number []byte, sign byte) []byte {
	last := len(number) - 1
	if number[last]&0x7f != 0 || len(bytes.Trim(number[:last], "\x00")) > 0 {
		return number
	}
	return append(make([]byte, last), sign)
}
