package export

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/convert"
	"github.com/tailrace-cdc/tailrace/internal/datafile"
	"github.com/tailrace-cdc/tailrace/internal/dataset"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// An origin is a file's index, and in its low placeBits the place there.
const placeBits = 40

// encoder turns one file's rows into chunks.
type encoder struct {
	Wire
	file   *dataset.Reader
	base   int64
	start  string
	fields []field
	// origin is set if rows end with that.
	origin  *Field
	scratch []byte
}

// field is one column on its way from a file to the wire.
type field struct {
	*Column
	Field
	// index and from are its place and type in the file's batches.
	index   int
	from    table.Type
	convert convert.Func
	// step is the microseconds of which a timestamp must be a multiple.
	step int64
}

func (e *export) newEncoder(file *dataset.Reader, index int, wire Wire, withOrigin bool) (*encoder, error) {
	if has := e.columnsOf(file); len(has) > 0 && !slices.Equal(has, e.columns) {
		return nil, problem.New("%s has the columns %v, and an earlier file has %v", file.Name(), namesOf(has), namesOf(e.columns)).
			Fix("name those that all have with --columns, or export the files apart")
	}
	enc := &encoder{Wire: wire, file: file, base: int64(index) << placeBits, start: wire.Start(len(e.columns))}
	if withOrigin {
		enc.origin, enc.start = new(wire.Field(nil)), wire.Start(len(e.columns)+1)
	}
	for _, c := range e.columnsOf(file) {
		i := slices.IndexFunc(file.Sources, func(s dataset.Source) bool { return e.wanted[s.Wanted] == c })
		f := field{Column: c, Field: wire.Field(c), index: i, from: file.Sources[i].Type, step: 1}
		if f.convert = e.Convert.New(f.from, c.Type); c.Bits && f.from.Kind != table.Binary {
			f.convert = e.toBits(f.from)
		} else if c.Clock && e.Convert.EpochMillis && f.from == (table.Type{Kind: table.Long}) {
			f.convert = e.Convert.ClockOfMillis()
		}
		for digits := c.Digits; digits >= 0 && digits < 6; digits++ {
			f.step *= 10
		}
		enc.fields = append(enc.fields, f)
	}
	return enc, nil
}

func (e *export) toBits(from table.Type) convert.Func {
	toInteger, toBytes := e.Convert.New(from, table.Type{Kind: table.Long}), e.Convert.New(from, table.Type{Kind: table.Binary})
	return func(dst, cell []byte) (_ []byte, err error) {
		if from == (table.Type{Kind: table.String}) && bytes.HasPrefix(table.Bytes(cell), []byte(`\x`)) {
			return toBytes(dst, cell)
		} else if toInteger != nil {
			if cell, err = toInteger(nil, cell); err != nil {
				return dst, err
			}
		}
		return table.AppendBytes(dst, binary.BigEndian.AppendUint64(nil, uint64(table.Int64(cell)))), nil
	}
}

var (
	errNull     = problem.New("is not allowed").Fix("give the row a value, or leave the column out with --columns")
	dayAndMonth = regexp.MustCompile(`(^|[^\d:.-])\d{1,2}[/.-]\d{1,2}[/.-]\d`)
)

// append appends a cell that is not NULL.
func (f *field) append(dst, cell []byte, scratch *[]byte) (_ []byte, err error) {
	isText := f.from.Kind == table.String && !f.from.List
	if isText && f.Dated && dayAndMonth.Match(table.Bytes(cell)) {
		return dst, convert.ErrDateOrder
	}
	if original := cell; f.convert != nil {
		cell, err = f.convert((*scratch)[:0], cell)
		if *scratch = cell; err != nil {
			if isText && f.Word != nil {
				if grown, ok := f.Word(dst, bytes.TrimSpace(table.Bytes(original))); ok {
					return grown, nil
				}
			}
			return dst, err
		}
	}
	if f.Digits >= 0 && f.wouldRound(cell) {
		return dst, convert.ErrRounded
	}
	return f.Append(dst, cell)
}

func (f *field) wouldRound(cell []byte) bool {
	rounds := func(scalar []byte) bool {
		if f.Type.Kind == table.String {
			return len(scalar) > 0 && convert.FractionDigits(table.Bytes(scalar)) > f.Digits
		}
		return len(scalar) > 0 && table.Int64(scalar)%f.step != 0
	}
	if f.Type.List {
		return slices.ContainsFunc(slices.Collect(f.Type.Elements(cell)), rounds)
	}
	return rounds(cell)
}

// appendField appends one value of a row.
func (enc *encoder) appendField(dst []byte, f *field, rows dataset.Rows, row int) (_ []byte, err error) {
	cell := rows.Columns[f.index].Cell(row)
	switch {
	case len(cell) > 0:
		dst, err = f.append(dst, cell, &enc.scratch)
	case f.Required:
		err = errNull
	default:
		return append(dst, enc.Null...), nil
	}
	if err == nil {
		return dst, nil
	}
	cause := problem.From(err)
	return dst, problem.New("%s, column %s (%s): %s %s", where(enc.file, rows.Places[row]), f.Name, f.Declared, show(f.from, cell), cause.Cause).Fix("%s", cause.Remedy)
}

func where(file *dataset.Reader, place int64) string {
	if file.Format == datafile.Text {
		return fmt.Sprintf("%s, line %d", file.Name(), place)
	}
	return fmt.Sprintf("%s, row %d", file.Name(), place)
}

func show(t table.Type, cell []byte) string {
	const longest = 100
	if len(cell) == 0 {
		return "NULL"
	}
	text := t.Format(cell)
	if len(text) > longest {
		return strconv.Quote(text[:longest]) + "…"
	}
	return strconv.Quote(text)
}

// encode fills a chunk.
func (enc *encoder) encode(chunk *Chunk, rows dataset.Rows) (err error) {
	data := chunk.Data[:0]
	chunk.Ends, chunk.Origins = chunk.Ends[:0], chunk.Origins[:0]
	for row, place := range rows.Places {
		data = append(data, enc.start...)
		for i := range enc.fields {
			if i > 0 {
				data = append(data, enc.Between...)
			}
			if data, err = enc.appendField(data, &enc.fields[i], rows, row); err != nil {
				return err
			}
		}
		if enc.origin != nil {
			enc.scratch = table.AppendInt64(enc.scratch[:0], enc.base+place)
			data, _ = enc.origin.Append(append(data, enc.Between...), enc.scratch) // any number fits
		}
		data = append(data, enc.End...)
		chunk.Ends, chunk.Origins = append(chunk.Ends, uint32(len(data))), append(chunk.Origins, enc.base+place)
	}
	chunk.Data = data
	return nil
}
