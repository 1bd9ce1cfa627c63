package datafile

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

const cursorLevels = 1024

// cursor reads the cells of one column chunk in row order.
type cursor struct {
	chunk   file.ColumnChunkReader
	list    bool
	defined int16                    // the definition level of a value
	pages   []*metadata.PageLocation // those ahead, if the file has an offset index
	row     int64

	read        func() (levels int64, err error)
	appendValue func(dst []byte, index int) []byte

	definitions, repetitions [cursorLevels]int16
	level, levels, value     int
	skipped                  []byte
}

func newCursor(source *file.Reader, group, leaf int, t table.Type) (*cursor, error) {
	chunk, err := source.RowGroup(group).Column(leaf)
	if err != nil {
		return nil, err
	}
	layout := chunk.Descriptor()
	resized := t.Kind == table.Decimal && layout.PhysicalType() == parquet.Types.FixedLenByteArray && (t.Width() <= 8 || t.Width() != layout.TypeLength())
	if _, physical := parquetType(t); physical != layout.PhysicalType() && !resized || t.List != (layout.MaxRepetitionLevel() == 1) {
		return nil, fmt.Errorf("the file holds %s, which is not %s", layout.PhysicalType(), t)
	}
	c := &cursor{chunk: chunk, list: t.List, defined: layout.MaxDefinitionLevel()}
	switch typed := chunk.(type) {
	case *file.BooleanColumnChunkReader:
		bind(c, typed.ReadBatchInPage, table.AppendBool)
	case *file.Int32ColumnChunkReader:
		bind(c, typed.ReadBatchInPage, table.AppendInt32)
	case *file.Int64ColumnChunkReader:
		bind(c, typed.ReadBatchInPage, table.AppendInt64)
	case *file.Float32ColumnChunkReader:
		bind(c, typed.ReadBatchInPage, table.AppendFloat)
	case *file.Float64ColumnChunkReader:
		bind(c, typed.ReadBatchInPage, table.AppendDouble)
	case *file.ByteArrayColumnChunkReader:
		bind(c, typed.ReadBatchInPage, func(dst []byte, value parquet.ByteArray) []byte { return table.AppendBytes(dst, value) })
	case *file.FixedLenByteArrayColumnChunkReader:
		bind(c, typed.ReadBatchInPage, func(dst []byte, value parquet.FixedLenByteArray) []byte {
			if resized {
				return appendDecimal(dst, t, value)
			}
			return append(dst, value...)
		})
	}
	index, err := source.GetPageIndexReader().RowGroup(group)
	if err != nil || index == nil {
		return c, err
	}
	offsets, err := index.GetOffsetIndex(leaf)
	if offsets != nil {
		c.pages = offsets.GetPageLocations()
	}
	return c, err
}

// appendDecimal appends the cell of a number in big-endian two's complement, of any length.
func appendDecimal(dst []byte, t table.Type, number []byte) []byte {
	start := len(dst)
	for i := len(number) - t.Width(); i < len(number); i++ {
		if i < 0 {
			dst = append(dst, byte(int8(number[0])>>7))
		} else {
			dst = append(dst, number[i])
		}
	}
	if t.Width() <= 8 {
		slices.Reverse(dst[start:])
	}
	return dst
}

func bind[T any](c *cursor, read func(int64, []T, []int16, []int16) (int64, int, error), appendCell func([]byte, T) []byte) {
	values := make([]T, cursorLevels)
	c.read = func() (int64, error) {
		levels, _, err := read(cursorLevels, values, c.definitions[:], c.repetitions[:])
		return levels, err
	}
	c.appendValue = func(dst []byte, index int) []byte { return appendCell(dst, values[index]) }
}

// appendCell appends the cell of a row that is not behind the cursor.
func (c *cursor) appendCell(dst []byte, row int64) ([]byte, error) {
	if row > c.row {
		if err := c.skipTo(row); err != nil {
			return dst, err
		}
	}
	return c.appendNext(dst)
}

func (c *cursor) skipTo(row int64) (err error) {
	pageStart := c.row
	for ; len(c.pages) > 0 && c.pages[0].FirstRowIndex <= row; c.pages = c.pages[1:] {
		pageStart = c.pages[0].FirstRowIndex
	}
	if pageStart > c.row {
		err = c.chunk.SeekToRow(pageStart)
		c.row, c.level, c.levels = pageStart, 0, 0
	}
	for err == nil && c.row < row {
		c.skipped, err = c.appendNext(c.skipped[:0])
	}
	return err
}

func (c *cursor) appendNext(dst []byte) ([]byte, error) {
	if c.level == c.levels {
		if more, err := c.refill(); !more {
			return dst, cmp.Or(err, io.ErrUnexpectedEOF)
		}
	}
	c.row++
	definition := c.definitions[c.level]
	c.level++
	switch {
	case !c.list && definition == c.defined:
		c.value++
		return c.appendValue(dst, c.value-1), nil
	case !c.list || definition < c.defined-2:
		return dst, nil
	case definition == c.defined-2:
		return append(dst, table.ListStart), nil
	}
	return c.appendElements(append(dst, table.ListStart), definition)
}

func (c *cursor) appendElements(dst []byte, definition int16) ([]byte, error) {
	for {
		if definition == c.defined {
			dst = c.appendValue(append(dst, table.Element), c.value)
			c.value++
		} else {
			dst = append(dst, table.NullElement)
		}
		if c.level == c.levels {
			if more, err := c.refill(); !more {
				return dst, err
			}
		}
		if c.repetitions[c.level] == 0 {
			return dst, nil
		}
		definition = c.definitions[c.level]
		c.level++
	}
}

func (c *cursor) refill() (more bool, err error) {
	if !c.chunk.HasNext() {
		return false, c.chunk.Err()
	}
	levels, err := c.read()
	c.level, c.levels, c.value = 0, int(levels), 0
	return err == nil && levels > 0, err
}
