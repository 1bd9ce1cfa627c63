package sqoop

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/args"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// allTables returns those of import-all-tables.
func (r *run) allTables(ctx context.Context) ([]string, error) {
	source, err := r.source(snapshot.Options{})
	if err != nil {
		return nil, err
	}
	names, err := r.tableNames(ctx, source)
	source.Close()
	if err == nil && len(names) == 0 {
		err = problem.New("there is no table to import").Fix("check the database in --connect, and any --schema")
	} else if r.Has("hive-table", "class-name") {
		err = problem.New("--%s would be the same for all tables", r.First("hive-table", "class-name")).Fix("leave it out")
	}
	return names, err
}

func (r *run) excludes(name string) bool { return slices.Contains(r.List("exclude-tables"), name) }

// importAll stops at the first failure.
func (r *run) importAll(ctx context.Context) (err error) {
	if r.database, err = r.source(snapshot.Options{}); err != nil {
		return err
	}
	defer r.database.Close()
	names, err := r.allTables(ctx)
	if err != nil {
		return err
	}
	namespaces, err := r.namespaces(ctx, r.database)
	for i := 0; i < len(names) && err == nil; i++ {
		if r.excludes(names[i]) {
			r.log(slog.LevelInfo, "Skipping table: %s", names[i])
			continue
		}
		one := *r
		one.listed = []table.Name{{Namespace: namespaces[0], Table: names[i]}}
		one.Command = r.With(args.Command{Flags: map[string]string{"table": names[i]}})
		if err = one.importTable(ctx); err != nil {
			err = fmt.Errorf("%s: %w", names[i], err)
		}
	}
	return err
}
