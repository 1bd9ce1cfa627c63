package main

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/console"
	"github.com/tailrace-cdc/tailrace/internal/open"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// The groups of settings that commands take as flags.
var (
	sourceFlags = []string{"source", "password", "password-file", "password-prompt"}
	tableFlags  = []string{"table", "exclude", "exclude-column", "type"}
	lakeFlags   = []string{
		"dest", "format", "catalog", "catalog-name", "warehouse",
		"catalog-token", "catalog-credential", "catalog-oauth-url", "catalog-scope", "catalog-sigv4", "catalog-header",
	}
	placeFlags = []string{"namespace", "rename", "partition-by", "property", "iceberg-version", "write-mode", "overwrite"}
	copyFlags  = []string{"keep-snapshots", "compression", "state-dir", "mappers", "split-by", "boundary-query", "columns", "where", "query"}
	logFlags   = []string{"publication", "slot"}
)

// memoryPerMapper makes the collector work harder before a process with four mappers nears 512 MB.
const memoryPerMapper = 96 << 20

// app is what all commands share.
type app struct {
	*config.Settings
	pipeline pipeline.Pipeline
	console  *console.Console
	// started reports that the usage was right, so an error is a failure.
	started bool
}

// command is a cobra command with its settings. needs names the required ones; prepare checks any others.
type command struct {
	cobra.Command
	flags [][]string
	needs []string
	// onlyState commands use the checkpoint and no table, so they need no catalog.
	onlyState bool
	prepare   func() error
	run       func(ctx context.Context, arguments []string) error
}

func (a *app) build(c *command) *cobra.Command {
	c.Flags().SortFlags = false
	a.AddFlags(c.Flags(), slices.Concat(append(c.flags, []string{"config", "json"})...)...)
	if c.Args == nil {
		c.Args = func(_ *cobra.Command, arguments []string) error {
			if len(arguments) > 0 { // not repeated, since it may be a URL with a password
				return problem.New("%s takes only flags", c.Name()).Fix("see %s --help", c.CommandPath())
			}
			return nil
		}
	}
	c.RunE = func(_ *cobra.Command, arguments []string) error {
		if err := a.setUp(c); err != nil {
			return err
		}
		a.started = true
		return c.run(c.Context(), arguments)
	}
	return &c.Command
}

func (a *app) setUp(c *command) (err error) {
	if err := a.Load(); err != nil {
		return err
	}
	for _, name := range c.needs {
		if c.Flag(name).Value.String() == "" {
			return problem.New("%s needs --%s", c.Name(), name).Fix("see %s --help", c.CommandPath())
		}
	}
	if c.prepare != nil {
		if err := c.prepare(); err != nil {
			return err
		}
	}
	p := &a.pipeline
	if slices.Contains(c.needs, "source") {
		if p.Source, err = a.openSource(); err != nil {
			return err
		}
	}
	if a.Dest != "" && c.onlyState {
		a.Lake = config.Lake{Dest: a.Dest, StateDir: a.StateDir, Format: config.Parquet}
	}
	if a.Dest != "" {
		if p.Destination, err = open.Destination(a.Lake); err != nil {
			return err
		}
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(max(a.Mappers, 4)) * memoryPerMapper)
	}
	a.console = console.Start(a.JSON)
	p.StateDir, p.Progress = cmp.Or(a.StateDir, p.StateDir), a.console
	p.Tables, p.Mapping, p.Mappers, p.Once, p.Overwrite = a.Tables, a.Mapping, a.Mappers, a.Once, a.Overwrite
	p.CommitInterval, p.KeepSnapshots, p.RenewAfter, p.History = a.Interval(p.Remote), a.KeepSnapshots, a.RenewAfter, a.History
	p.Types = a.Types
	return nil
}

func (a *app) openSource() (pipeline.Source, error) {
	password, err := a.SourcePassword()
	if err != nil {
		return pipeline.Source{}, err
	}
	return open.Source(a.Source, password,
		snapshot.Options{
			Tables: a.Tables, Types: a.Types, Mappers: a.Mappers,
			SplitBy: a.SplitBy, BoundaryQuery: a.BoundaryQuery, Columns: a.Columns, Where: a.Where, Query: a.Query,
		},
		cdc.Options{Tables: a.Tables, Types: a.Types, Publication: a.Publication, Slot: a.Slot})
}

func (a *app) close() {
	if a.console != nil {
		a.console.Close()
	}
	if a.pipeline.Snapshots != nil {
		a.pipeline.Snapshots.Close()
	}
	if a.pipeline.Sink != nil {
		_ = a.pipeline.Sink.Close() // every commit is already durable
	}
}

func printJSON(result any) error { return json.NewEncoder(os.Stdout).Encode(result) }
