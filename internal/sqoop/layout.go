package sqoop

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/datafile"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/args"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/record"
)

// layout returns how the command writes a subject.
func (r *run) layout(ctx context.Context, s *subject) (l *record.Layout, err error) {
	l = &record.Layout{Format: datafile.Text, Zone: r.zone}
	if l.Schema, err = r.describe(s); err != nil {
		return nil, err
	}
	if r.Has("jar-file") {
		class, err := r.readClass(ctx)
		if l.Text = class.Text; err != nil {
			return nil, err
		}
	}
	switch {
	case r.Has("as-avrodatafile"):
		l.Format = datafile.Avro
	case r.Has("as-parquetfile"):
		l.Format = datafile.Parquet
	case r.writesDirect():
		r.asDumped(l)
	}
	if r.Has("hive-drop-import-delims", "hive-delims-replacement") {
		l.HiveDelimiters = new(r.Flags["hive-delims-replacement"])
	}
	var names []string
	for _, column := range l.Stored() {
		if slices.Contains(names, column.Name) && l.Format != datafile.Text {
			return nil, problem.New("two columns would be named %s in the files", column.Name).Fix("give one another name, with --query and AS")
		}
		names = append(names, column.Name)
	}
	l.Codec, err = r.codec(l.Format)
	return l, err
}

// asDumped has text be as Sqoop gets it from mysqldump or from COPY.
func (r *run) asDumped(l *record.Layout) {
	if l.Plain = true; r.Database() == args.MySQL {
		l.Text.Null, l.Text.NullNonText = "NULL", "NULL"
		return
	}
	if !r.Has("null-string") {
		l.Text.Null = ""
	}
	l.Text.CSV, l.Text.Quote, l.Text.Escape, l.Text.NullNonText = true, cmp.Or(l.Text.Quote, `"`), "", l.Text.Null
	yes, _ := r.ExtraFlag("boolean-true-string")
	no, _ := r.ExtraFlag("boolean-false-string")
	l.True, l.False = cmp.Or(yes, "TRUE"), cmp.Or(no, "FALSE")
}

var codecs = map[string]datafile.Codec{
	"gzip": datafile.Gzip, "default": datafile.Deflate, "deflate": datafile.Deflate, "snappy": datafile.Snappy, "bzip2": datafile.Bzip2, "lz4": datafile.LZ4,
	"zstd": datafile.Zstd, "zstandard": datafile.Zstd, "none": datafile.None, "uncompressed": datafile.None,
}

func (r *run) codec(format datafile.Format) (datafile.Codec, error) {
	name := r.Flags["compression-codec"]
	codec, known := codecs[strings.TrimSuffix(strings.ToLower(name[strings.LastIndexByte(name, '.')+1:]), "codec")]
	switch {
	case name == "" && format == datafile.Parquet:
		return datafile.Snappy, nil
	case name == "" && r.Has("compress"):
		return datafile.Gzip, nil
	case name == "":
		return datafile.None, nil
	case format == datafile.Parquet && codec == datafile.Deflate:
		return datafile.Gzip, nil
	case !known, format != datafile.Text && codec == datafile.LZ4, format == datafile.Parquet && codec == datafile.Bzip2:
		return "", problem.New("tailrace does not write %s with the codec %s", format, name).Fix("use gzip, snappy or zstd")
	}
	return codec, nil
}
