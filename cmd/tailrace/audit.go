package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/migrate"
	"github.com/tailrace-cdc/tailrace/internal/migrate/scan"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/args"
)

// auditRequest is the command line of migrate audit.
type auditRequest struct {
	source                 migrate.Source
	job                    string
	all                    bool
	checkColumn, lastValue string
	key, paths             []string
	// flags holds Sqoop's own, which replace a job's.
	flags args.Command
}

func (a *app) auditCommand() *cobra.Command {
	r := &auditRequest{}
	var c *cobra.Command
	c = a.build(&command{
		Use:   "audit --source URL (--table TABLE --from DIR | --job NAME PATH... | --all PATH...) [-- SQOOP FLAGS]",
		Short: "Count the rows that a job's files have lost",
		Long: "Compare a job's files with its source by key, and count the deleted, missed, stale and doubled rows, and the values that Sqoop changed.\n" +
			"It exits with 3 if there are any.",
		Example: "  tailrace migrate audit --source mysql://app@db/shop --job orders /opt/etl ~/.sqoop\n" +
			"  tailrace migrate audit --source mysql://app@db/shop --table orders --from /data/orders -- --fields-terminated-by '\\t'",
		Args:    cobra.ArbitraryArgs,
		flags:   [][]string{{"table", "from"}, sourceFlags},
		prepare: func() error { return a.prepareAudit(r, c) },
		run: func(ctx context.Context, _ []string) error {
			audits, err := a.chooseAudits(ctx, r)
			var differs error
			for _, audit := range audits {
				findings, failure := r.source.Audit(ctx, audit)
				if failure == nil && findings.Differs() {
					differs = fmt.Errorf("a job's output %w", errDiffers)
				}
				if failure == nil && a.JSON {
					failure = printJSON(findings)
				} else if failure == nil {
					failure = findings.Print(os.Stdout)
				}
				if failure != nil {
					err = errors.Join(err, fmt.Errorf("%s: %w", audit.Name, failure))
				}
			}
			return errors.Join(err, differs)
		},
	})
	describeFlags(c, map[string]string{"table": "the `name` of the job's table", "from": "the `directory` of the job's files"})
	c.Flags().StringVar(&r.job, "job", "", "audit the job of this `name` in the scanned paths")
	c.Flags().BoolVar(&r.all, "all", false, "audit each of the source's imports in the scanned paths")
	c.Flags().StringSliceVar(&r.key, "key", nil, "the `columns` that identify a row (default the merge key, the primary key, or else all)")
	c.Flags().StringVar(&r.checkColumn, "check-column", "", "the `column` by which the job finds new rows")
	c.Flags().StringVar(&r.lastValue, "last-value", "", "the `value` up to which it has imported; newer rows are not judged")
	return c
}

func (a *app) prepareAudit(r *auditRequest, c *cobra.Command) (err error) {
	if r.paths, r.flags, err = pathsAndFlags(c); err != nil {
		return err
	}
	for flag, value := range map[string]string{"check-column": r.checkColumn, "last-value": r.lastValue} {
		if value != "" {
			r.flags.Flags[flag] = value
		}
	}
	switch scanned, tables := r.job != "" || r.all, len(a.Tables.Include); {
	case a.Source == "" || scanned != (len(r.paths) > 0) || scanned && tables > 0 || !scanned && (tables != 1 || a.Export.From == "") || r.job != "" && r.all:
		return problem.New("audit needs --source, and either --table with --from, or --job or --all with the paths to scan").Fix("see %s --help", c.CommandPath())
	case r.all && a.auditsOneTable(r):
		return problem.New("%s are for one job", oneTableFlags).Fix("use --job in place of --all")
	case !scanned && r.flags.Has("check-column") != r.flags.Has("last-value"):
		return problem.New("--check-column and --last-value go together").Fix("give both, or neither")
	}
	r.source, err = a.jobsSource()
	return err
}

func (a *app) chooseAudits(ctx context.Context, r *auditRequest) (audits []migrate.Audit, err error) {
	var jobs []*scan.Job
	inventory, err := scan.Paths(r.paths)
	switch {
	case err != nil:
	case r.all:
		var skipped []string
		jobs, skipped, err = r.source.Imports(ctx, inventory.Jobs)
		for _, reason := range skipped {
			slog.Warn("not audited", "job", reason)
		}
	case r.job != "":
		var j *scan.Job
		if j, err = inventory.Import(r.job); err == nil {
			err = r.source.CheckReads(j, inventory.Jobs)
		}
		if err == nil {
			jobs, err = r.source.Parts(ctx, j, r.job)
		}
		if len(jobs) > 1 && a.auditsOneTable(r) {
			return nil, problem.New("%s are for one table", oneTableFlags).Fix("name one, as in --job %s", jobs[0].Name)
		}
	default:
		name := a.Tables.Include[0].Text
		jobs = []*scan.Job{{Name: name, Command: args.Command{Tool: "import", Flags: map[string]string{"table": name}}}}
	}
	for _, j := range jobs {
		audits = append(audits, migrate.Audit{Name: j.Name, Command: j.Command.With(r.flags), From: a.Export.From, Key: r.key})
	}
	return audits, err
}

const oneTableFlags = "--from, --key, --check-column and --last-value"

func (a *app) auditsOneTable(r *auditRequest) bool {
	return a.Export.From != "" || len(r.key) > 0 || r.flags.Has("check-column", "last-value")
}
