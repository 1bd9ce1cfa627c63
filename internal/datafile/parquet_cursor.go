package datafile

import (
	"cmp"
	"fmt"
	"io"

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
	empty   int16                    // and of a list with no elements
	pages   []*metadata.PageLocation // those ahead, if the file has an offset index
	row     int64

	read        func() (levels int64, err error)
	appendValue func(dst []byte, index int) []byte
	// unfit is set by a value that no cell holds.
	unfit error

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
	stored := typeOf(layout)
	if !reads(t, stored) {
		return nil, fmt.Errorf("the file holds %s, which is not %s", layout.PhysicalType(), t)
	}
	c := &cursor{chunk: chunk, list: t.List, defined: layout.MaxDefinitionLevel(), empty: layout.MaxDefinitionLevel() - 1}
	if layout.SchemaNode().RepetitionType() == parquet.Repetitions.Optional {
		c.empty--
	}
	c.bindValues(t, stored)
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
	case !c.list || definition < c.empty:
		return dst, nil
	case definition == c.empty:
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
