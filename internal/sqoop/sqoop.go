// Package sqoop runs Sqoop's command lines. It translates them into copies and exports.
package sqoop

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/dataset"
	"github.com/tailrace-cdc/tailrace/internal/export"
	"github.com/tailrace-cdc/tailrace/internal/hadoop"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/args"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// Openers turn URLs into implementations.
type Openers struct {
	Source  func(url, password string, options snapshot.Options) (snapshot.Inquirer, error)
	Target  func(url, password string, ownZone bool) (export.Database, error)
	Store   func(location string) (*storage.Store, error)
	Dataset func(ctx context.Context, location string) (*dataset.Dataset, error)
}

// run is one command.
type run struct {
	args.Command
	open Openers
	out  io.Writer

	settings hadoop.Settings
	// zone is what a JVM's would be.
	zone          *time.Location
	url, password string
	// database is set while many imports share it, and listed holds the table of each.
	database snapshot.Inquirer
	listed   []table.Name
	// job is set if the command is a saved one.
	job *job
}

// Main runs a command line that starts with its tool, and reports whether it succeeded.
func Main(ctx context.Context, words []string, open Openers, out, logs io.Writer) bool {
	slog.SetDefault(slog.New(newLog(logs)))
	r := &run{open: open, out: out}
	words, err := args.Expand(words, func(path string) (string, error) { return config.ReadText("options-file", path) })
	if err == nil {
		r.Command, err = args.Parse(words)
	}
	if err == nil && r.Has("help") {
		_ = r.describeTool(r.Tool) // it exists
		return false
	} else if err == nil {
		err = r.start(ctx)
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("it was stopped, and has published nothing more")
	}
	if err != nil {
		what := map[string]string{"import": "Import failed: ", "import-all-tables": "Import failed: ", "export": "Export failed: "}[r.Tool]
		r.log(slog.LevelError, "%s%s", what, problem.HidePasswords(err.Error()))
	}
	return err == nil
}

func (r *run) start(ctx context.Context) error {
	if err := r.Check(); err != nil {
		return err
	}
	if err := r.loadSettings(); err != nil {
		return err
	}
	if r.Has("connect") {
		if r.job == nil {
			logAs("sqoop.Sqoop", "Running Sqoop version: %s", version)
		}
		if err := r.prepareConnection(ctx); err != nil {
			return err
		}
	}
	switch r.Tool {
	case "import":
		return r.importTable(ctx)
	case "import-all-tables":
		return r.importAll(ctx)
	case "export":
		return r.export(ctx)
	case "job":
		return r.runJobTool(ctx)
	case "merge":
		return r.mergeTool(ctx)
	case "codegen":
		return r.codegen(ctx)
	case "create-hive-table":
		return r.createHiveTable(ctx)
	case "eval", "list-databases", "list-tables":
		return r.inquire(ctx)
	case "version":
		_, err := fmt.Fprintf(r.out, "Sqoop %s\nRun by tailrace, which takes its command lines\n", version)
		return err
	}
	return r.help()
}

// version is that of the Sqoop whose behaviour this has.
const version = "1.4.7"

func (r *run) help() error {
	if len(r.Extra) > 0 {
		return r.describeTool(r.Extra[0])
	}
	text := "usage: sqoop COMMAND [ARGS]\n\nAvailable commands:\n"
	for _, tool := range args.Tools {
		text += fmt.Sprintf("  %-18s %s\n", tool.Name, tool.Summary)
	}
	_, err := fmt.Fprintln(r.out, text+"\nSee 'sqoop help COMMAND' for information on a specific command.")
	return err
}

func (r *run) describeTool(name string) error {
	if _, err := args.Parse([]string{name}); err != nil {
		return err
	}
	tool, _ := args.FindTool(name)
	text := fmt.Sprintf("usage: sqoop %s [GENERIC-ARGS] [TOOL-ARGS]\n\n%s. docs/sqoop.md says what each flag does here.\n\n", name, tool.Summary)
	for _, flag := range tool.Flags() {
		if args.Built(strings.TrimSuffix(flag, "=")) {
			text += "   --" + strings.Replace(flag, "=", " <value>", 1) + "\n"
		}
	}
	_, err := io.WriteString(r.out, text)
	return err
}
