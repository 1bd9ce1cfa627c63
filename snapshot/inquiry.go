package snapshot

import (
	"context"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Inquirer is a source that also answers what a copy by a filter must know.
type Inquirer interface {
	Source
	// With returns the same database with other options. The two may share connections, so this one is closed last.
	With(options Options) Inquirer
	Databases(ctx context.Context) ([]string, error)
	// SearchPath returns the namespaces in which a bare name is looked for.
	SearchPath(ctx context.Context) ([]string, error)
	// Eval runs a user's statement, and commits it.
	Eval(ctx context.Context, statement string) (Answer, error)
	// Values returns the first row of a query as text, in which NULL is empty.
	Values(ctx context.Context, query string) ([]string, error)
	// Indexed reports whether an index of a table begins with a column.
	Indexed(ctx context.Context, name table.Name, column string) (bool, error)

	Identifier(name string) string
	Literal(text string) string

	// Horizon returns a whole second, as 2006-01-02 15:04:05, that no row which commits from now on is stamped before.
	// That only holds for the open transactions that the user may see, and hidden reports others. instants is set for stamps with a zone.
	Horizon(ctx context.Context, instants bool) (at string, hidden bool, err error)
	// AwaitWriters waits for the transactions that are open now and may write some rows. If one that does outlasts the patience,
	// it fails with ErrStillOpen. hidden reports that the server would not tell of all.
	AwaitWriters(ctx context.Context, rows Writes, patience time.Duration) (hidden bool, err error)
}

// Answer is what a statement gave: rows, if it has Columns, and otherwise the number that it changed.
type Answer struct {
	Columns []string
	// Widths holds the most characters that each column's type has.
	Widths  []int
	Rows    [][]*string
	Changed int64
}

// Writes is the rows of a table or a query that meet a condition on one column.
type Writes struct {
	// Table is zero for a query.
	Table table.Name
	// From, Column and Condition are SQL.
	From, Column, Condition string
	// Stamped reports that the column holds times, which a transaction can take before it touches the table.
	Stamped bool
}

// ErrStillOpen means that rows may yet commit below a bound.
var ErrStillOpen = problem.New("a transaction that writes rows of this import is still open, and a later run would miss them").
	Fix("run again when it has ended, or wait longer with -Dtailrace.wait=10m; nothing was imported")

// Await asks until nothing is open or the deadline has passed, and returns the last answer.
func Await(ctx context.Context, deadline time.Time, open func() (bool, error)) (bool, error) {
	for wait := 10 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		if still, err := open(); !still || err != nil || time.Now().After(deadline) {
			return still, err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return true, ctx.Err()
		}
	}
}
