package sqoop

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/convert"
	"github.com/tailrace-cdc/tailrace/internal/dataset"
	"github.com/tailrace-cdc/tailrace/internal/export"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/args"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

func sqoopText(text args.Text) dataset.TextOptions {
	return dataset.TextOptions{Delimiters: text.Delimiters, Sqoop: true, Null: &text.Null, NullNonText: text.NullNonText}
}

func (r *run) export(ctx context.Context) error {
	started := time.Now()
	options := export.Options{
		Table: r.qualified(r.Flags["table"]), Call: r.qualified(r.Flags["call"]), Columns: r.List("columns"), UpdateKey: r.List("update-key"), UpdateMode: r.Or("update-mode", export.UpdateOnly),
		StagingTable: r.qualified(r.Flags["staging-table"]), ClearStaging: r.Has("clear-staging-table") && r.Has("staging-table"),
		Convert: convert.Options{Zone: r.zone, EpochMillis: true, SpacedHex: !r.Has("direct")}, Sqoop: true,
	}
	text, err := r.exportedText(ctx)
	if err == nil {
		options.Writers, err = r.mappers()
	}
	if err = cmp.Or(err, options.Check()); err != nil {
		return err
	}
	input, err := r.open.Dataset(ctx, r.locate(r.Flags["export-dir"]))
	if err != nil && !errors.Is(err, dataset.ErrNoFiles) { // a job with no rows may have left only _SUCCESS
		return err
	}
	database, err := r.open.Target(r.url, r.password, true)
	if err != nil {
		return err
	}
	defer database.Close()
	input.Text = text
	logAs("mapreduce.ExportJobBase", "Beginning export of %s", options.Table+options.Call)
	result, err := export.Run(ctx, input, database, options, silent{})
	if err == nil {
		logTransfer("mapreduce.ExportJobBase", "Exported", result.Read, result.Bytes, started)
	}
	if err == nil && r.Has("validate") { // one transaction has written all that was read
		logAs("mapreduce.JobBase", "Data successfully validated")
	}
	return err
}

func (r *run) qualified(name string) string {
	if schema, given := r.ExtraFlag("schema"); given && name != "" && r.Database() == args.Postgres {
		return schema + "." + name
	}
	return name
}

// exportedText returns how files are read: as the class does, or with --direct as the database's own loader.
func (r *run) exportedText(ctx context.Context) (dataset.TextOptions, error) {
	text, err := r.Input()
	if r.Has("jar-file") && err == nil {
		class, failure := r.readClass(ctx)
		text, err = class.Text, failure
	}
	options := sqoopText(text)
	if options.Terminator == "\n" { // Hadoop ends a line at CR too
		options.Terminator = ""
	}
	if !r.Has("direct") {
		return options, err
	}
	options.Sqoop, options.Header = false, dataset.NoHeader
	if r.Database() == args.MySQL {
		options.Escape, options.Null = cmp.Or(options.Escape, `\`), new(`\N`)
	} else if options.Quote = cmp.Or(options.Quote, `"`); !r.Has("input-null-string") {
		options.Null = new("")
	}
	return options, err
}

// silent shows no progress.
type silent struct{}

func (silent) Copying(table.Name, snapshot.Progress) {}
func (silent) CopyEnded(table.Name)                  {}
