package lake

import (
	"context"
	"fmt"
	"iter"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/tailrace-cdc/tailrace/internal/datafile"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Live returns the rows of one of the files that are part of the table.
func (c Contents) Live(file File) *roaring.Bitmap {
	live := roaring.New()
	live.AddRange(0, uint64(file.Rows))
	if dead := c.Dead[file.Location]; dead != nil {
		live.AndNot(dead)
	}
	return live
}

// Scan reads all rows.
func (c Contents) Scan(ctx context.Context, files storage.FileSystem, columns []table.Column) table.Rows {
	return func(yield func(*table.Batch, error) bool) {
		for _, file := range c.Files {
			for batch, err := range ReadRows(ctx, files, file.Location, columns, c.Live(file)) {
				if !yield(batch, err) || err != nil {
					return
				}
			}
		}
	}
}

// ReadRows reads the given rows of one file, in order.
func ReadRows(ctx context.Context, files storage.FileSystem, location string, columns []table.Column, rows *roaring.Bitmap) table.Rows {
	return func(yield func(*table.Batch, error) bool) {
		file, err := files.Open(ctx, location)
		if err != nil {
			yield(nil, err)
			return
		}
		defer file.Close()
		for batch, err := range datafile.ReadParquet(file.SectionReader, columns, numbers(rows)) {
			if err == nil {
				err = ctx.Err()
			}
			if err != nil {
				yield(nil, fmt.Errorf("read %s: %w", location, err))
				return
			}
			if !yield(batch, nil) {
				return
			}
		}
	}
}

func numbers(rows *roaring.Bitmap) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		rows.Iterate(func(row uint32) bool { return yield(int64(row)) })
	}
}
