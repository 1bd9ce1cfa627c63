// Package export loads a dataset into a database, all or nothing.
//
// Readers turn files into chunks in the database's own form. Parallel writers put those in a staging table, which one transaction applies.
// Rows that are only added go straight into that transaction, which takes less time than applying them would.
package export

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/convert"
	"github.com/tailrace-cdc/tailrace/internal/dataset"
	"github.com/tailrace-cdc/tailrace/internal/failpoint"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// The values of Options.UpdateMode.
const (
	UpdateOnly  = "updateonly"
	AllowInsert = "allowinsert"
)

// Options is what to do with the rows. By default they are inserted.
type Options struct {
	// One of Table and Call is set.
	Table, Call string
	Columns     []string
	UpdateKey   []string
	UpdateMode  string
	Replace     bool

	StagingTable string
	ClearStaging bool
	// Stage has rows that are only added go through a staging table too.
	Stage   bool
	Writers int
	Convert convert.Options
	// Sqoop has files fill all columns and have any others, and on MySQL matches AllowInsert by a unique key.
	Sqoop bool
}

// Check refuses options that do not go together.
func (o Options) Check() error {
	switch {
	case (o.Table == "") == (o.Call == ""):
		return problem.New("an export has one target").Fix("give one --table, or --call")
	case o.Call != "" && (o.Replace || len(o.UpdateKey) > 0 || o.StagingTable != ""):
		return problem.New("--call only calls its procedure").Fix("leave out --replace, --update-key and --staging-table")
	case o.Replace && len(o.UpdateKey) > 0:
		return problem.New("--replace leaves no row for --update-key to match").Fix("keep one of them")
	case o.UpdateMode == AllowInsert && len(o.UpdateKey) == 0:
		return problem.New("--update-mode needs a key to match rows by").Fix("give --update-key")
	case o.ClearStaging && o.StagingTable == "":
		return problem.New("there is no staging table to clear").Fix("give --staging-table, or leave out --clear-staging-table")
	}
	return nil
}

// Result is what an export did.
type Result struct {
	table.Name
	Read     int64 `json:"read"`
	Inserted int64 `json:"inserted"`
	Updated  int64 `json:"updated"`
	Deleted  int64 `json:"deleted"`
	// Bytes is the size of the rows in memory.
	Bytes int64 `json:"-"`
}

// ErrUnsettled means that the database could not be asked whether it has committed.
var ErrUnsettled = errors.New("the export has either wholly landed or not at all")

// Progress is told how the reading goes, from many goroutines.
type Progress interface {
	Copying(name table.Name, progress snapshot.Progress)
	CopyEnded(name table.Name)
}

// export is one run.
type export struct {
	Options
	database Database
	input    *dataset.Dataset
	progress Progress

	target *Target
	want   dataset.Want
	// wanted holds the columns that want describes, columns those that the input has, and keys those that match rows.
	wanted, columns, keys []*Column
	tx                    Transaction
	// searches reports a run that only looks for the row that an earlier one could not name.
	searches bool
	result   Result
}

// Run exports. Unless its error wraps ErrUnsettled, the target is then as it was.
func Run(ctx context.Context, input *dataset.Dataset, database Database, options Options, progress Progress) (Result, error) {
	e := &export{Options: options, database: database, input: input, progress: progress}
	err := e.run(ctx)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		if refusal.Origin == 0 && !e.Stage && e.Call+e.StagingTable == "" {
			search := &export{Options: options, database: database, input: input, progress: progress, searches: true}
			search.Stage = true
			if found, ok := errors.AsType[*Refusal](search.run(ctx)); ok {
				refusal = found
			}
		}
		err = e.explain(ctx, refusal)
	}
	switch {
	case err == nil, errors.Is(err, ErrUnsettled):
	case ctx.Err() != nil:
		err = errors.New("stopped; the target is as it was")
	case problem.From(err) == nil:
		err = problem.New("%v", err).Fix("the target is as it was, so run again once that is mended")
	}
	return e.result, err
}

func (e *export) run(ctx context.Context) (err error) {
	if e.target, err = e.database.Find(ctx, e.Table+e.Call, e.Call != ""); err != nil {
		return err
	}
	if e.result.Name = e.target.Name; e.Convert.Zone == nil && e.target.UTC {
		e.Convert.Zone = time.UTC
	}
	if err := e.plan(ctx); err != nil {
		return err
	}
	if e.tx, err = e.database.Begin(ctx, e.target, e.columns); err != nil {
		return err
	}
	defer e.tx.Close()
	if err := e.write(ctx); err != nil || e.searches {
		return err
	}
	failpoint.Reach("exported")
	if err := ctx.Err(); err != nil {
		return err
	}
	return e.tx.Commit(context.WithoutCancel(ctx))
}

// plan chooses the columns: those of the first file that has any.
func (e *export) plan(ctx context.Context) (err error) {
	if e.Replace && e.target.Cascades != "" {
		return problem.New("deleting the rows of %s would also change those of %s, by its foreign key", e.target.Name, e.target.Cascades).
			Fix("use --update-key with --update-mode allowinsert")
	}
	e.want = dataset.Want{Of: e.target.String(), Chosen: len(e.Columns) > 0 || e.Call != "" || e.Sqoop}
	e.wanted = slices.DeleteFunc(slices.Clone(e.target.Columns), func(c *Column) bool {
		if c.Generated {
			e.want.Ignored = append(e.want.Ignored, c.Name)
		}
		return c.Generated
	})
	if len(e.Columns) > 0 {
		if e.wanted, err = e.find(e.wanted, e.Columns, "--columns", "that can be written"); err != nil {
			return err
		} else if e.Call != "" && len(e.wanted) < len(e.target.Columns) {
			return problem.New("%s takes %v", e.target.Name, namesOf(e.target.Columns)).Fix("name all of them in --columns")
		}
	}
	for _, c := range e.wanted {
		e.want.Columns = append(e.want.Columns, dataset.Wanted{Name: c.Name, Text: c.Text, Required: c.Required})
	}
	for i := 0; i < len(e.input.Parts) && len(e.columns) == 0; i++ {
		file, err := e.input.Open(ctx, e.input.Parts[i], e.want)
		if err != nil {
			return err
		}
		e.columns = e.columnsOf(file)
		file.Close()
	}
	if len(e.columns) == 0 && len(e.input.Parts) > 0 && e.Replace {
		return problem.New("the files have no bytes, so --replace would only empty %s", e.target.Name).Fix("check the job that wrote them; to empty the table, give a file with only a header")
	} else if len(e.columns) == 0 {
		e.columns = e.wanted
	}
	if e.Sqoop && e.UpdateMode == AllowInsert && e.target.Unique != nil {
		e.UpdateKey = e.uniqueKey()
	}
	if e.keys, err = e.find(e.columns, e.UpdateKey, "--update-key", "that is exported"); err == nil && len(e.keys) == len(e.columns) && e.UpdateMode != AllowInsert {
		err = problem.New("no column is left to write").Fix("export more columns than --update-key names")
	}
	return err
}

// uniqueKey returns the one that UpdateKey names, or else the first that is exported, or none.
func (e *export) uniqueKey() (chosen []string) {
	within := func(key, names []string) bool {
		return !slices.ContainsFunc(key, func(name string) bool { return dataset.Find(names, name) < 0 })
	}
	for _, key := range e.target.Unique {
		if within(key, namesOf(e.columns)) && (chosen == nil || len(key) == len(e.UpdateKey) && within(key, e.UpdateKey)) {
			chosen = key
		}
	}
	return chosen
}

// columnsOf returns those that a file has, in the wanted order.
func (e *export) columnsOf(file *dataset.Reader) []*Column {
	return slices.DeleteFunc(slices.Clone(e.wanted), func(c *Column) bool {
		return !slices.ContainsFunc(file.Sources, func(s dataset.Source) bool { return e.wanted[s.Wanted] == c })
	})
}

func (e *export) find(among []*Column, names []string, flag, which string) (found []*Column, _ error) {
	known := namesOf(among)
	for _, name := range names {
		i := dataset.Find(known, name)
		if i < 0 {
			return nil, problem.New("%s has no column %s %s", e.target.Name, name, which).Fix("%s", problem.Suggest(name, known, fmt.Sprintf("give %s some of %v", flag, known)))
		} else if slices.Contains(found, among[i]) {
			return nil, problem.New("%s names %s twice", flag, name).Fix("remove one")
		}
		found = append(found, among[i])
	}
	return found, nil
}

func namesOf(columns []*Column) (names []string) {
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}

// write chooses the way of the rows.
func (e *export) write(ctx context.Context) error {
	updates := len(e.keys) > 0
	switch {
	case e.Call != "":
		return e.rowByRow(ctx)
	case e.StagingTable != "":
		return e.throughUsersTable(ctx)
	case updates || e.Replace || e.Stage || slices.ContainsFunc(e.columns, func(c *Column) bool { return c.Staged }):
		e.Stage = true
		if staging, err := e.tx.Stage(ctx); err != nil {
			return err
		} else if staging != nil {
			return e.throughStaging(ctx, staging)
		}
		if slog.Info("no staging table can be made, so one writer does all"); e.searches {
			return nil
		}
	}
	if updates {
		return e.rowByRow(ctx)
	}
	if err := e.clear(ctx); err != nil {
		return err
	}
	err := e.load(ctx, e.target.Quoted)
	e.result.Inserted = e.result.Read
	return err
}
