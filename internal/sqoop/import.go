package sqoop

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/args"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/output"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/record"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// importer is one try at an import.
type importer struct {
	*run
	subject *subject
	layout  *record.Layout
	hive    *hiveTable // nil without --hive-import
	target  *output.Target
	// increment is nil without --incremental.
	increment *increment
	merges    bool
}

// importTable tries as often as Hadoop does a task. Nothing is published before the last step, which is not repeated.
func (r *run) importTable(ctx context.Context) error {
	const attempts = 4
	for attempt := 1; ; attempt++ {
		reading, err := (&importer{run: r}).try(ctx)
		if !reading || !problem.IsTransient(err) || attempt == attempts || ctx.Err() != nil {
			return err
		}
		slog.Warn("Starting the import again", "cause", err)
		time.Sleep(time.Duration(attempt) * time.Second)
	}
}

// try reports whether an error came while the rows were read.
func (i *importer) try(ctx context.Context) (reading bool, err error) {
	started := time.Now()
	if i.subject, err = i.findSubject(ctx); err != nil {
		return false, err
	}
	defer i.subject.source.Close()
	if i.layout, err = i.run.layout(ctx, i.subject); err != nil {
		return false, err
	}
	if i.Has("hive-import") {
		if i.hive, err = i.findHiveTable(ctx, i.layout); err != nil {
			return false, err
		}
		defer i.hive.metastore.Close()
	}
	if i.target, err = i.claim(ctx, i.targetPath()); err != nil {
		return false, err
	}
	defer i.target.Release()
	if i.job != nil {
		if err := i.renew(ctx, i.job); err != nil {
			return false, err
		}
	}
	files, err := i.begin(ctx)
	if err != nil {
		return false, err
	}
	defer files.End(ctx)
	if i.Has("incremental") {
		if i.increment, err = i.bound(ctx, i.subject, i.merges); err != nil || i.increment == nil {
			return false, err
		}
	}
	total, err := i.fill(ctx, files)
	if err != nil {
		return true, err
	}
	if err := i.publish(ctx, files); err != nil {
		return false, err
	}
	i.report(total, started)
	return false, nil
}

func (i *importer) targetPath() string {
	if i.hive != nil {
		return i.hive.found.Dir
	}
	return i.stagingPath()
}

// stagingPath is the directory that the flags name. For Hive, Sqoop only passes its files through that.
func (r *run) stagingPath() string {
	if r.Has("target-dir") {
		return r.Flags["target-dir"]
	}
	name := strings.NewReplacer("/", "_", ":", "_").Replace(r.Flags["table"]) // a table's name must not lead elsewhere
	if strings.Trim(name, ".") == "" {
		name = "_" + name
	}
	if r.Has("warehouse-dir") {
		return r.Flags["warehouse-dir"] + "/" + name
	}
	return name
}

// begin chooses what becomes of the files that the target has.
func (i *importer) begin(ctx context.Context) (*output.Run, error) {
	names, err := i.target.Names(ctx)
	if err != nil {
		return nil, err
	}
	lastModified, mode := i.Flags["incremental"] == args.LastModified, output.Create
	deletes := i.Has("delete-target-dir")
	if i.hive != nil && deletes {
		named, _, err := i.reach(ctx, i.stagingPath())
		deletes = err == nil && named == i.target.Dir
	}
	switch i.merges = lastModified && i.Has("merge-key") && !i.Has("append"); {
	case deletes || i.hive != nil && i.Has("hive-overwrite"):
		mode, i.merges = output.Replace, false
	case i.merges && len(names) > 0:
		mode = output.Replace
	case i.Has("append") || i.hive != nil || i.Flags["incremental"] == args.Append:
		mode = output.Append
	case lastModified && len(names) > 0:
		return nil, problem.New("--merge-key or --append is required when using --incremental lastmodified and the output directory exists.").Fix("give one of them")
	}
	if i.merges {
		if _, unfit := snapshot.FindColumn("--merge-key", i.Flags["merge-key"], i.layout.Names()); unfit != nil {
			return nil, unfit
		}
	}
	return i.target.Begin(ctx, mode)
}

// fill writes the files that are to be published.
func (i *importer) fill(ctx context.Context, files *output.Run) (*copied, error) {
	parts, err := i.split(ctx, i.subject)
	if err != nil {
		return nil, err
	}
	dir, merging := files.Staged(), i.merges && files.Mode == output.Replace
	if merging {
		dir = files.Scratch()
	}
	before, err := i.countRows(ctx)
	if err != nil {
		return nil, err
	}
	logAs("mapreduce.ImportJobBase", "Beginning import of %s", i.layout.Table)
	total, err := i.copyParts(ctx, i.subject, i.layout, parts, files.Files, dir)
	if err == nil {
		err = i.checkClamped(total)
	}
	if err == nil && i.Has("validate") {
		err = i.validate(ctx, before, total.rows.Load())
	}
	if err == nil && merging {
		err = i.merge(ctx, i.layout, dir, files.Dir, files)
	}
	return total, err
}

func (i *importer) countRows(ctx context.Context) (int64, error) {
	if !i.Has("validate") {
		return 0, nil
	}
	count, err := i.subject.source.Values(ctx, "SELECT count(*) FROM "+i.subject.from)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(count[0], 10, 64)
}

// validate allows for what was written to the table meanwhile.
func (i *importer) validate(ctx context.Context, before, rows int64) error {
	after, err := i.countRows(ctx)
	if err == nil && (rows < min(before, after) || rows > max(before, after)) {
		return problem.New("Validation failed: the table has %d rows, and %d were read", after, rows).Fix("run again; nothing was published")
	}
	return err
}

func (i *importer) publish(ctx context.Context, files *output.Run) error {
	if i.hive != nil {
		if err := i.hive.metastore.Ready(ctx, i.hive.Table, i.hive.found); err != nil {
			return err
		}
	}
	if i.job == nil || i.increment == nil {
		return files.Publish(ctx, nil, nil)
	}
	return i.job.publish(ctx, files, i.increment.next)
}

func (i *importer) report(total *copied, started time.Time) {
	if !i.Has("jar-file") {
		if err := i.writeClass(i.layout.Schema); err != nil {
			slog.Warn("The schema file, which only the merge tool needs, was not written", "cause", err)
		}
	}
	logTransfer("mapreduce.ImportJobBase", "Retrieved", total.rows.Load(), total.bytes.Load(), started)
	if i.Has("validate") {
		logAs("mapreduce.JobBase", "Data successfully validated")
	}
	if i.hive != nil {
		logAs("hive.HiveImport", "Hive import complete.")
	}
	if i.increment != nil {
		i.reportIncrement(i.increment.next)
	}
}
