package dataset

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/datafile"
	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Rows is some rows of a file. It is valid until the next.
type Rows struct {
	*table.Batch
	// Places holds each one's line or row number, from 1.
	Places []int64
}

// Source is a wanted column that a file has. Text has only strings.
type Source struct {
	Wanted int
	Type   table.Type
}

// Reader is an open file.
type Reader struct {
	Part
	// Sources describes the columns of Rows. It is empty for a file with nothing in it.
	Sources []Source
	Format  datafile.Format

	rows    iter.Seq2[Rows, error]
	closers []func() error
}

// Open reads enough of a file to know its columns.
func (d *Dataset) Open(ctx context.Context, part Part, want Want) (*Reader, error) {
	r := &Reader{Part: part, Format: datafile.Parquet}
	constants, own := part.constants(want)
	err := d.open(ctx, r, want, own)
	if err == nil && len(r.Sources) > 0 {
		r.addConstants(constants)
		err = r.checkChosen(want)
	}
	if err != nil {
		r.Close()
		return nil, r.explain(err)
	}
	return r, nil
}

func (d *Dataset) open(ctx context.Context, r *Reader, want Want, own []int) error {
	if d.columns != nil {
		picked, err := r.pick(want, d.columns)
		r.rows = numbered(lake.ReadRows(ctx, d.files, r.Location, pickColumns(d.columns, picked), r.live), r.live.Iterator().Next)
		return err
	}
	file, err := d.files.Open(ctx, r.Location)
	if err != nil {
		return err
	}
	r.closers = append(r.closers, file.Close)
	var count uint32
	next := func() uint32 { count++; return count - 1 }
	if datafile.FormatOf(bufio.NewReaderSize(io.NewSectionReader(file, 0, 16), 16)) == datafile.Parquet {
		columns, err := datafile.DescribeParquet(file.SectionReader)
		if err != nil {
			return err
		}
		picked, err := r.pick(want, columns)
		r.rows = numbered(datafile.ReadWholeParquet(file.SectionReader, pickColumns(columns, picked)), next)
		return err
	}
	contents, err := datafile.Decompress(bufio.NewReaderSize(file, int(min(4<<20, file.Size()))), r.Location) // each read may be a request to a store
	if err != nil {
		return err
	}
	r.closers = append(r.closers, contents.Close)
	in := bufio.NewReader(contents)
	switch r.Format = datafile.FormatOf(in); r.Format {
	case datafile.Text:
		return r.openText(in, d.Text, want, own)
	case datafile.Avro:
		records, err := datafile.NewAvroReader(in)
		if err != nil {
			return err
		}
		picked, err := r.pick(want, records.Columns)
		r.rows = numbered(records.Rows(picked), next)
		return err
	default:
		return problem.New("%s holds %s, which tailrace does not read in this form", r.Name(), r.Format).Fix("unpack it, or save it as delimited text, Avro or Parquet")
	}
}

// pick sets the sources, and returns their indexes among a file's columns.
func (r *Reader) pick(want Want, columns []table.Column) (picked []int, err error) {
	indexes, err := want.match(r.Part, (&table.Schema{Columns: columns}).ColumnNames())
	for wanted, i := range indexes {
		if i >= 0 && columns[i].Type.Kind == 0 {
			return nil, problem.New("column %s of %s is nested, or of a type that tailrace does not read", columns[i].Name, r.Name()).Fix("leave it out with --columns")
		} else if i >= 0 {
			picked, r.Sources = append(picked, i), append(r.Sources, Source{wanted, columns[i].Type})
		}
	}
	if err == nil && len(picked) == 0 {
		err = problem.New("%s has none of the columns of %s", r.Name(), want.Of).Fix("check --columns")
	}
	return picked, err
}

func pickColumns(columns []table.Column, indexes []int) []table.Column {
	return (&table.Schema{Columns: columns}).Pick(indexes)
}

func numbered(batches table.Rows, next func() uint32) iter.Seq2[Rows, error] {
	return func(yield func(Rows, error) bool) {
		var rows Rows
		for batch, err := range batches {
			for rows.Batch, rows.Places = batch, rows.Places[:0]; err == nil && len(rows.Places) < batch.Len(); {
				rows.Places = append(rows.Places, int64(next())+1)
			}
			if !yield(rows, err) {
				return
			}
		}
	}
}

func (r *Reader) has(wanted int) bool {
	return slices.ContainsFunc(r.Sources, func(s Source) bool { return s.Wanted == wanted })
}

func (r *Reader) checkChosen(want Want) error {
	for wanted, column := range want.Columns {
		if want.Chosen && !r.has(wanted) {
			return problem.New("%s has no column %s", r.Name(), column.Name).Fix("leave it out of --columns")
		}
	}
	return nil
}

// Rows reads the file, once.
func (r *Reader) Rows(yield func(Rows, error) bool) {
	if len(r.Sources) == 0 {
		return
	}
	for rows, err := range r.rows {
		if !yield(rows, r.explain(err)) || err != nil {
			return
		}
	}
}

func (r *Reader) explain(err error) error {
	syntax, malformed := errors.AsType[*datafile.SyntaxError](err)
	switch {
	case err == nil, problem.From(err) != nil, errors.Is(err, context.Canceled):
		return err
	case malformed:
		return problem.New("%s, %v", r.Name(), syntax).Fix("correct the line, or say how the file is written with --quote and --escape")
	case errors.Is(err, fs.ErrNotExist):
		return problem.New("%s went away before it was read", r.Name()).Fix("run again; a table that changes often is best read from Iceberg")
	case problem.IsTransient(err):
		return fmt.Errorf("read %s: %w", r.Name(), err)
	}
	return problem.New("%s cannot be read: %v", r.Name(), err).Fix("correct the file, or write it again")
}

// Close closes the file.
func (r *Reader) Close() {
	for _, closeOne := range slices.Backward(r.closers) {
		_ = closeOne() // it was only read
	}
}
