package dataset

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/datafile"
	"github.com/tailrace-cdc/tailrace/internal/problem"
)

// hiveSeparator marks a file that has no quotes, and \N for NULL.
const hiveSeparator = "\x01"

// A file's shape is told from this many of its first bytes and records.
const sampleBytes, sampleRecords = 1 << 20, 50

// shape is how a text file is laid out.
type shape struct {
	datafile.Delimiters
	// above counts the records before the rows, the header among them.
	above  int
	header []string
}

// reading is the start of a file, cut by one separator.
type reading struct {
	datafile.Delimiters
	records [][]string
	// padded reports a space after each separator of the first full record.
	padded bool
}

func (o TextOptions) readings(sample []byte, whole bool) (all []reading) {
	separators := []string{",", ";", "\t", "|", hiveSeparator}
	if o.Separator != "" {
		separators = []string{o.Separator}
	}
	for _, separator := range separators {
		r := reading{Delimiters: o.Delimiters}
		if r.Separator = separator; separator == hiveSeparator && o.Separator == "" {
			r.Quote = ""
		}
		if r.read(sample, whole); r.padded {
			r.Padded = true
			r.read(sample, whole)
		}
		all = append(all, r)
	}
	return all
}

func (r *reading) read(sample []byte, whole bool) {
	in := datafile.NewTextReader(bytes.NewReader(sample), r.Delimiters)
	widest := 0
	for r.records = nil; len(r.records) < sampleRecords; {
		fields, err := in.Read()
		if err != nil {
			if !whole && len(r.records) > 1 { // the sample may end inside it
				r.records = r.records[:len(r.records)-1]
			}
			break
		}
		record, spaced := make([]string, len(fields)), 0
		for i, field := range fields {
			record[i] = strings.TrimSpace(string(field.Value))
			if i > 0 && bytes.HasPrefix(field.Raw, []byte(" ")) {
				spaced++
			}
		}
		if r.records = append(r.records, record); filled(record) > widest {
			widest, r.padded = filled(record), spaced > 0 && spaced == len(fields)-1
		}
	}
}

func filled(record []string) int {
	return len(slices.DeleteFunc(slices.Clone(record), func(field string) bool { return field == "" }))
}

// header returns the record that most looks like one, with how many known names it has.
// At least half its fields must be such, and those above it must have fewer fields than a row has.
func (r reading) header(want Want) (index, known int) {
	names, widest := append(want.names(), want.Ignored...), 0
	for i, record := range r.records {
		found := map[int]bool{}
		for _, field := range record {
			found[Find(names, field)] = true
		}
		delete(found, -1)
		if width := filled(record); len(found) > known && width > widest && (2*len(found) >= width || len(found) >= len(want.Columns)) {
			index, known = i, len(found)
		}
		widest = max(widest, filled(record))
	}
	return index, known
}

// fit counts the records that have a field for each column, and no other that is filled.
func (r reading) fit(columns int) (fitting int) {
	for _, record := range r.records {
		if len(record) >= columns && filled(record[columns:]) == 0 && (filled(record) > 0 || len(record) > 1) {
			fitting++
		}
	}
	return fitting
}

func (r reading) first() int {
	return slices.IndexFunc(r.records, func(record []string) bool { return filled(record) > 0 })
}

// shapeOf finds the separator and any header. columns is how many a file without one must have.
func (o TextOptions) shapeOf(part Part, sample []byte, whole bool, want Want, columns int) (found shape, _ error) {
	readings, most := o.readings(sample, whole), 0
	for _, r := range readings {
		if index, known := r.header(want); known > most && o.Header != NoHeader {
			found, most = shape{r.Delimiters, index + 1, r.records[index]}, known
		}
	}
	if most > 0 && (o.Header != HasHeader || !want.Chosen || most >= len(want.Columns)) {
		return found, nil
	}
	if o.Header == HasHeader && !want.Chosen {
		return found, problem.New("the header of %s does not name the columns of %s", part.Name(), want.Of).Fix("name them in the file's order with --columns")
	}
	best, tied := readings[0], ""
	for _, r := range readings[1:] {
		if more := r.fit(columns) - best.fit(columns); more > 0 && columns > 1 || r.Separator == hiveSeparator && bytes.Contains(sample, []byte(hiveSeparator)) {
			best, tied = r, ""
		} else if more == 0 && r.fit(columns) > 0 && columns > 1 {
			tied = r.Separator
		}
	}
	if tied != "" {
		return found, problem.New("the fields of %s may be separated by %s or by %s", part.Name(), strconv.Quote(best.Separator), strconv.Quote(tied)).Fix("say which with --separator")
	}
	if best.fit(columns) == 0 && columns > 1 { // so that the refusal counts the fields as the file means them
		best = slices.MaxFunc(readings, func(a, b reading) int {
			return bytes.Count(sample, []byte(a.Separator)) - bytes.Count(sample, []byte(b.Separator))
		})
	}
	if found = (shape{Delimiters: best.Delimiters}); o.Header == HasHeader {
		found.above = best.first() + 1
	}
	if found.Padded { // with no header to show it, the first row alone may mislead
		found.Padded = bytes.Count(sample, []byte(best.Separator)) == bytes.Count(sample, []byte(best.Separator+" ")) && len(best.records) > 1
	}
	return found, nil
}
