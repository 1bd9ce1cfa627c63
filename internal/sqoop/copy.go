package sqoop

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/failpoint"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/record"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// copied counts what mappers have written.
type copied struct{ rows, bytes, clamped atomic.Int64 }

// withRanges opens one moment of a table, which must have some fields' types.
func withRanges(ctx context.Context, source snapshot.Source, name table.Name, fields []record.Field, use func(snapshot.View, []snapshot.Range) error) error {
	tables, _, err := source.Tables(ctx)
	i := slices.IndexFunc(tables, func(t snapshot.Table) bool { return t.Name == name })
	switch {
	case err != nil:
		return err
	case i >= 0 && tables[i].Problem != nil:
		return tables[i].Problem
	case i < 0 || !slices.EqualFunc(tables[i].Schema.Columns, fields, readsAs):
		return snapshot.ErrChanged
	}
	view, err := source.Open(ctx, []*table.Schema{tables[i].Schema})
	if err != nil {
		return err
	}
	defer view.Close()
	plan, err := view.Plan(ctx, name)
	if err != nil {
		return err
	}
	ranges, err := view.Ranges(name, plan)
	if err != nil {
		return err
	}
	return use(view, ranges)
}

// copyParts writes one moment of a subject into a directory, as some files.
func (r *run) copyParts(ctx context.Context, s *subject, layout *record.Layout, parts int, files storage.FileSystem, dir string) (*copied, error) {
	source, err := r.source(s.options)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	total := &copied{}
	return total, withRanges(ctx, source, s.Name, layout.Fields, func(view snapshot.View, ranges []snapshot.Range) error {
		shares := make([][]snapshot.Range, parts)
		for i, one := range ranges {
			part := i * parts / len(ranges)
			if len(ranges) <= parts+1 { // one more is that of the NULLs
				part = min(i, parts-1)
			}
			shares[part] = append(shares[part], one)
		}
		mappers, ctx := errgroup.WithContext(ctx)
		mappers.SetLimit(s.options.Mappers)
		for part, share := range shares {
			mappers.Go(func() error {
				return record.WriteFile(ctx, files, fmt.Sprintf("%s/part-m-%05d%s", dir, part, layout.Ending()), &total.bytes, layout.NewWriter, func(w *record.Writer) error {
					return readRanges(ctx, view, share, w.Write, total)
				})
			})
		}
		return mappers.Wait()
	})
}

func readsAs(column table.Column, f record.Field) bool {
	return column.Type == f.Source || column.Type.Kind == table.TimestampTZ && f.Source.Kind == table.Timestamp
}

func readRanges(ctx context.Context, view snapshot.View, ranges []snapshot.Range, write func(*table.Batch) error, total *copied) error {
	mapper := view.NewMapper()
	defer mapper.Close()
	for _, one := range ranges {
		clamped, err := mapper.Read(ctx, one, func(batch *table.Batch) error {
			failpoint.Reach("snapshot")
			if total.rows.Add(int64(batch.Len())); ctx.Err() != nil {
				return ctx.Err()
			}
			return write(batch)
		})
		if total.clamped.Add(clamped); err != nil {
			return err
		}
	}
	return nil
}

// checkClamped tells of the dates that no file can hold.
func (r *run) checkClamped(total *copied) error {
	if total.clamped.Load() > 0 && strings.EqualFold(r.parameter("zeroDateTimeBehavior"), "exception") {
		return problem.New("Value '0000-00-00' can not be represented as a date").Fix("set zeroDateTimeBehavior=convertToNull in the URL")
	} else if total.clamped.Load() > 0 {
		slog.Warn(fmt.Sprint(total.clamped.Load(), " zero dates became NULL, or infinite ones the nearest year; --map-column-java COLUMN=String keeps them"))
	}
	return nil
}

func logTransfer(class, verb string, rows, bytes int64, started time.Time) {
	logAs("mapreduce.Job", "Counters: 2\n  Map input records=%d\n  Map output records=%[1]d", rows)
	seconds := time.Since(started).Seconds()
	logAs(class, "Transferred %s in %.4f seconds (%s/sec)", humanize.Bytes(uint64(bytes)), seconds, humanize.Bytes(uint64(float64(bytes)/seconds)))
	logAs(class, "%s %d records.", verb, rows)
}
