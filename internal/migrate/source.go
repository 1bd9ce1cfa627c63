// Package migrate takes a team from the Sqoop jobs that a scan found to pipelines.
package migrate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/migrate/scan"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/sqoop"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/args"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// Source is the database that the user named. Its openers reach that one, whatever a job says: no scanned file chooses a server.
type Source struct {
	URL  string
	Open sqoop.Openers
}

// among returns the jobs' address for the source: its own, or else the only one with its name, of which it may be a replica.
func (s Source) among(jobs []*scan.Job) (scan.Address, error) {
	own, alike := scan.AddressOf(s.URL), map[scan.Address]bool{}
	for _, j := range jobs {
		if other := j.Address; other.Kind == own.Kind && other.Database == own.Database {
			alike[other] = true
		}
	}
	switch {
	case alike[own]:
		return own, nil
	case len(alike) == 1:
		return slices.Collect(maps.Keys(alike))[0], nil
	case len(alike) == 0:
		return own, problem.New("no job reads a database named %s", own.Database).Fix("give the --source of some jobs, as migrate scan --json shows it")
	}
	return own, problem.New("jobs read %s on %d servers, and --source is none of them", own.Database, len(alike)).Fix("spell its host and port as those jobs do")
}

// CheckReads refuses a job of another database.
func (s Source) CheckReads(j *scan.Job, jobs []*scan.Job) error {
	own, err := s.among(jobs)
	if at := j.Address; at == (scan.Address{}) || err == nil && at == own {
		return nil
	}
	return cmp.Or(err, error(problem.New("%s reads %s, and the source is another database", j.Name, j.Database).Fix("give the --source or --config of that one")))
}

// Parts returns a job, or for one that imports all tables, a job for each. A name other than the job's chooses one of those.
func (s Source) Parts(ctx context.Context, j *scan.Job, name string) (parts []*scan.Job, err error) {
	if j.Tool != scan.AllTables {
		return []*scan.Job{j}, nil
	} else if name == j.Name && !scan.Known(j.Command.Flags["exclude-tables"]) {
		return nil, problem.New("the --exclude-tables of %s is only known when it runs", j.Name).Fix("name each table, as in --job %s", scan.PartName(j.Name, "TABLE"))
	}
	tables, err := sqoop.AllTables(ctx, s.dialectOf(j.Command), s.Open)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, table := range tables {
		part := j.With(args.Command{Flags: map[string]string{"table": table}})
		part.Name = scan.PartName(j.Name, table)
		if names = append(names, part.Name); name == j.Name || name == part.Name {
			parts = append(parts, part)
		}
	}
	if len(parts) == 0 {
		err = problem.New("%s is no table that the job imports", name).Fix("%s", problem.Suggest(name, names, "check --job, and the job's --exclude-tables"))
	}
	return parts, err
}

// Imports returns the source's, each of one table, and why each other job is none.
func (s Source) Imports(ctx context.Context, jobs []*scan.Job) (imports []*scan.Job, skipped []string, err error) {
	own, err := s.among(jobs)
	for _, j := range jobs {
		switch {
		case !j.Imports():
			skipped = append(skipped, j.Name+": it is no import")
		case j.Address != own:
			skipped = append(skipped, j.Name+": it reads another database, or one that is not known")
		default:
			parts, failure := s.Parts(ctx, j, j.Name)
			imports, err = append(imports, parts...), errors.Join(err, failure)
		}
	}
	return imports, skipped, err
}

// dialectOf returns a copy of a command whose URL is of the source's kind.
func (s Source) dialectOf(command args.Command) args.Command {
	command = command.With(args.Command{})
	if scan.AddressOf(command.Flags["connect"]).Kind != scan.AddressOf(s.URL).Kind {
		command.Flags["connect"] = s.URL
	}
	return command
}

// study opens an import, without what changes from run to run and is not needed.
func (s Source) study(ctx context.Context, command args.Command) (*sqoop.Study, error) {
	command = s.dialectOf(command)
	for _, flag := range []string{"table", "query", "where", "columns"} {
		if !scan.Known(command.Flags[flag]) {
			return nil, problem.New("its --%s is only known when it runs", flag).Fix("end the command with -- --%s VALUE", flag)
		}
	}
	for _, flag := range []string{"last-value", "num-mappers", "boundary-query"} {
		if !scan.Known(command.Flags[flag]) {
			delete(command.Flags, flag)
		}
	}
	return sqoop.OpenStudy(ctx, command, s.Open)
}

// Measure gives each of the source's parallel imports its spread.
func (s Source) Measure(ctx context.Context, jobs []*scan.Job) error {
	own, err := s.among(jobs)
	if err != nil {
		return err
	}
	if err := s.reach(ctx); err != nil {
		return err
	}
	for _, j := range jobs {
		if j.Tool != "import" || j.Mappers == "1" || j.Address != own {
			continue
		}
		if j.Spread, err = s.measure(ctx, j); err != nil {
			j.Spread, j.Unmeasured = nil, problem.Describe(err).Cause
		}
	}
	return ctx.Err()
}

func (s Source) measure(ctx context.Context, j *scan.Job) (*sqoop.Spread, error) {
	study, err := s.study(ctx, j.Command)
	if err != nil {
		return nil, err
	}
	defer study.Close()
	spread, err := study.Spread(ctx)
	return &spread, err
}

// reach fails once where each job would.
func (s Source) reach(ctx context.Context) error {
	source, err := s.Open.Source(s.URL, "", snapshot.Options{})
	if err != nil {
		return err
	}
	defer source.Close()
	_, err = source.Values(ctx, "SELECT 1")
	return err
}
