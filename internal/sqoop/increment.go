package sqoop

import (
	"cmp"
	"context"
	"log/slog"
	"regexp"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/convert"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/args"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// increment is the rows of one incremental import.
type increment struct {
	*run
	subject *subject
	// column is the check column as SQL.
	column string
	kind   table.Kind
	// last is where the rows begin, if anywhere, and next where the next import's do.
	last, next string
	patience   time.Duration
}

var number = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

func (r *run) newIncrement(s *subject) (*increment, error) {
	index, err := s.column("check-column", r.Flags["check-column"])
	if err != nil {
		return nil, err
	}
	column := s.Schema.Columns[index]
	n := &increment{run: r, subject: s, column: s.source.Identifier(column.Name), kind: column.Type.Kind, last: strings.Trim(r.Flags["last-value"], "' ")}
	if n.patience, err = time.ParseDuration(cmp.Or(r.settings.Get("tailrace.wait"), "1m")); err != nil {
		return nil, problem.New("tailrace.wait is not a time").Fix("give one such as 30s or 10m")
	}
	return n, n.checkLast(s.Declared[index])
}

// bound narrows a subject to the rows that are new, and below which none can still commit. It returns nil if there are none.
func (r *run) bound(ctx context.Context, s *subject, merges bool) (*increment, error) {
	n, err := r.newIncrement(s)
	if err != nil {
		return nil, err
	}
	r.log(slog.LevelInfo, "Incremental import based on column %s", n.column)
	var condition string
	if r.Flags["incremental"] == args.Append {
		condition, err = n.appended(ctx)
	} else {
		condition, err = n.modified(ctx, merges)
	}
	if err != nil {
		return nil, err
	} else if condition == "" {
		r.log(slog.LevelInfo, "No new rows detected since last import.")
		r.warnOfDeletes()
		return nil, nil
	}
	s.options.Where = condition + s.options.Filter()
	return n, nil
}

func (n *increment) stamped() bool {
	return n.kind == table.Date || n.kind == table.Timestamp || n.kind == table.TimestampTZ
}

// checkLast refuses what the database would read as something else than the user meant.
func (n *increment) checkLast(declared string) error {
	numeric := n.kind != table.String && n.kind != table.Binary && n.kind != table.Bool || strings.HasPrefix(declared, "numeric") || strings.HasPrefix(declared, "decimal")
	switch {
	case !n.stamped() && n.Flags["incremental"] == args.LastModified:
		return problem.New("Column type is neither timestamp nor date: %s", declared).Fix("choose another --check-column, or --incremental append")
	case !numeric:
		return problem.New("Character column (%s) can not be used to determine which rows to incrementally import.", n.Flags["check-column"]).Fix("choose a number or a time")
	case n.stamped() && (n.last == "0" || strings.HasPrefix(n.last, "0000-00-00")): // as people start a job on MySQL
		n.last = ""
	case n.last == "":
	case n.stamped():
		if _, err := n.instant(n.last); err != nil {
			return problem.New("--last-value %q %s", n.last, problem.From(err).Cause).Fix("write it as 2006-01-31 15:04:05")
		}
	case !number.MatchString(n.last):
		return problem.New("--last-value %q is not a number", n.last).Fix("give the value that the last import logged")
	}
	return nil
}

func (n *increment) instant(text string) (int64, error) {
	cell, err := convert.Options{Zone: n.zone}.New(table.Type{Kind: table.String}, table.Type{Kind: table.Timestamp})(nil, table.AppendBytes(nil, []byte(text)))
	if err != nil {
		return 0, err
	}
	return table.Int64(cell), nil
}

func (n *increment) literal(value string) string {
	if !n.stamped() && number.MatchString(value) {
		return value
	}
	return n.subject.source.Literal(value)
}

// between returns the condition for the rows from the last value to another.
func (n *increment) between(lower, upper, value string) string {
	condition := n.column + upper + n.literal(value)
	if n.last != "" {
		n.log(slog.LevelInfo, "Lower bound value: %s", n.literal(n.last))
		condition = n.column + lower + n.literal(n.last) + " AND " + condition
	}
	n.log(slog.LevelInfo, "Upper bound value: %s", n.literal(value))
	return condition
}

func (n *increment) appended(ctx context.Context) (condition string, err error) {
	newer := "1 = 1"
	if n.last != "" {
		newer = n.column + " > " + n.literal(n.last)
	}
	greatest, err := n.subject.source.Values(ctx, "SELECT MAX("+n.column+") FROM "+n.subject.from+" WHERE "+newer+n.subject.options.Filter())
	if err != nil || greatest[0] == "" {
		return "", err
	}
	if n.next = greatest[0]; n.kind != table.Date && n.stamped() && len(n.next) == len(time.DateTime) {
		n.next += ".0"
	}
	condition = n.between(" > ", " <= ", n.next)
	return condition, n.await(ctx, condition)
}

func (n *increment) modified(ctx context.Context, merges bool) (condition string, err error) {
	horizon, hidden, err := n.subject.source.Horizon(ctx, n.kind == table.TimestampTZ)
	if err != nil {
		return "", err
	}
	upper := " < "
	if n.next = horizon + ".0"; n.kind == table.Date { // today's rows may change again, and only a merge can take them twice
		if n.next = horizon[:len(time.DateOnly)] + " 00:00:00.0"; merges {
			upper = " <= "
		}
	}
	last, unset := n.instant(n.last)
	if next, _ := n.instant(n.next); unset == nil && next < last { // an open transaction is older than the last import
		n.next = n.last
	}
	if condition = n.between(" >= ", upper, n.next); hidden {
		err = n.await(ctx, condition)
	}
	return condition, err
}

// await lets the transactions end that may commit rows which meet a condition.
func (n *increment) await(ctx context.Context, condition string) error {
	rows := snapshot.Writes{From: n.subject.from, Column: n.column, Condition: condition + n.subject.options.Filter(), Stamped: n.stamped()}
	if n.subject.options.Query == "" {
		rows.Table = n.subject.Name
	}
	hidden, err := n.subject.source.AwaitWriters(ctx, rows, n.patience)
	if hidden {
		n.log(slog.LevelWarn, "The server hides some open transactions, so a row that one of them has yet to write could be missed. Import from the primary, as a user with %s.",
			map[string]string{args.MySQL: "the PROCESS privilege", args.Postgres: "pg_read_all_stats"}[n.Database()])
	}
	return err
}

func (r *run) reportIncrement(next string) {
	lines := []string{"Saving incremental import state to the metastore", "Updated data for job: "}
	if r.job != nil {
		lines[1] += r.job.Name
	} else {
		lines = []string{
			"Incremental import complete! To run another incremental import of all data following this import, supply the following arguments:",
			" --incremental " + r.Flags["incremental"], "  --check-column " + r.Flags["check-column"], "  --last-value " + next, "(Consider saving this with 'sqoop job --create')",
		}
	}
	for _, line := range lines {
		r.log(slog.LevelInfo, "%s", line)
	}
	r.warnOfDeletes()
}

func (r *run) warnOfDeletes() {
	r.log(slog.LevelInfo, "An incremental import cannot see deleted rows. Following the database's log does: see tailrace migrate.")
}
