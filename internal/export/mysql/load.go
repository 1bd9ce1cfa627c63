package mysql

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/export"
	"github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// writer is a connection on which every warning is an error.
type writer struct {
	*transaction
	conn *mysql.Conn
}

// connect opens a connection that keeps a zero in a counter's column, and has the server's time zone for defaults and triggers.
func (t *transaction) connect(ctx context.Context) (writer, error) {
	conn, err := t.server.Connect(ctx)
	if err != nil {
		return writer{}, err
	}
	err = conn.Exec(ctx, "SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', time_zone = @@global.time_zone, sql_safe_updates = 0, sql_notes = 1, "+
		"lock_wait_timeout = @@global.lock_wait_timeout, net_read_timeout = 3600")
	if err != nil {
		conn.Close()
	}
	return writer{t, conn}, err
}

// inUTC prepares the connection for rows, whose instants are in UTC.
func (w writer) inUTC(ctx context.Context) error {
	if !slices.ContainsFunc(w.columns, func(c *export.Column) bool { return c.Type.Kind == table.TimestampTZ }) {
		return nil
	}
	return w.conn.Exec(ctx, "SET time_zone = '+00:00'")
}

func (w writer) exec(ctx context.Context, statement string) (int64, error) {
	outcomes, err := w.conn.Script(ctx, statement, false)
	if err != nil {
		return 0, w.explain(err)
	}
	return outcomes[0].Rows, w.checkWarnings(ctx, outcomes[0])
}

// checkWarnings follows a statement at once.
func (w writer) checkWarnings(ctx context.Context, outcome mysql.Outcome) error {
	const unsafeForStatementLog = "1592"
	if outcome.Warnings == 0 {
		return nil
	}
	warnings, err := w.conn.Query(ctx, "SHOW WARNINGS")
	if err != nil {
		return err
	}
	harmful := slices.DeleteFunc(slices.Clone(warnings), func(row []string) bool { return row[1] == unsafeForStatementLog })
	if len(harmful) > 0 {
		return refusal(harmful[0][1], harmful[0][2])
	} else if len(warnings) < outcome.Warnings {
		return errWarned()
	}
	return nil
}

func errWarned() error { return refusal("", "the server gave a warning") }

var (
	// Its row is one of a statement, which people do not see.
	atRow        = regexp.MustCompile(` at row \d+`)
	columnInText = regexp.MustCompile("(?is)(?:column|field) (?:'(?:_tailrace_export_\\w+\\.)?(.*?)'(?: |$|\\.$)|`.*`\\.`(.*)`)")
)

func refusal(code, message string) error {
	r := &export.Refusal{Code: code, Message: atRow.ReplaceAllString(message, "")}
	if match := columnInText.FindStringSubmatch(message); match != nil {
		r.Column = match[1] + match[2]
	}
	return r
}

func (t *transaction) explain(err error) error {
	const routineDenied, readOnly = 1370, 1290
	switch code := mysql.Code(err); {
	case mysql.IsDenied(err) || code == routineDenied:
		return problem.New("%s", mysql.Message(err)).Fix("grant what this mode needs on %s: INSERT; DELETE to replace; SELECT and UPDATE to update; EXECUTE to call", t.target.Name)
	case code == 0 || code == readOnly || problem.IsTransient(err):
		return err
	default:
		return refusal(fmt.Sprint(code), mysql.Message(err))
	}
}

// load sends each chunk as a statement of its own, since LOAD DATA LOCAL goes on after a bad row and only warns.
func (w writer) load(ctx context.Context, into string, columns []*export.Column, chunks iter.Seq[*export.Chunk]) error {
	write := w.inserter(ctx, into, columns)
	if w.infile {
		write = w.loader(ctx, into, columns)
	}
	if err := w.inUTC(ctx); err != nil {
		return err
	}
	for chunk := range chunks {
		err := export.Attempt(ctx, w.exec, 1, int64(len(chunk.Ends))+1, func(from, to int64, _ bool) error { return write(chunk, int(from-1), int(to-1)) }, func() error { return nil })
		if refused, ok := errors.AsType[*export.Refusal](err); ok && refused.Origin > 0 {
			refused.Origin = chunk.Origins[refused.Origin-1]
		}
		if err != nil {
			return err
		}
	}
	return w.conn.Exec(ctx, "SET time_zone = @@global.time_zone")
}

func rowsOf(chunk *export.Chunk, from, to int) []byte {
	return chunk.Data[int(chunk.Ends[from])-len(chunk.Cell(from)) : chunk.Ends[to-1]]
}

func (w writer) loader(ctx context.Context, into string, columns []*export.Column) func(chunk *export.Chunk, from, to int) error {
	var fields, decoded []string
	for i, c := range columns {
		if fields = append(fields, c.Quoted); c.Type.Kind == table.Binary {
			fields[i] = fmt.Sprint("@field", i)
			decoded = append(decoded, c.Quoted+" = UNHEX("+fields[i]+")")
		}
	}
	statement := "LOAD DATA LOCAL INFILE 'tailrace' INTO TABLE " + into + " CHARACTER SET utf8mb4 (" + strings.Join(fields, ", ") + ")"
	if len(decoded) > 0 {
		statement += " SET " + strings.Join(decoded, ", ")
	}
	return func(chunk *export.Chunk, from, to int) error {
		outcome, err := w.conn.LoadData(ctx, statement, rowsOf(chunk, from, to))
		if err != nil {
			return w.explain(err)
		}
		if err = w.checkWarnings(ctx, outcome); err == nil && outcome.Rows != int64(to-from) {
			err = refusal("", "the server passed over it")
		}
		return err
	}
}

func (w writer) inserter(ctx context.Context, into string, columns []*export.Column) func(chunk *export.Chunk, from, to int) error {
	insert := w.Insert(into, export.List(columns, "%s", ", ")) + " VALUES "
	return func(chunk *export.Chunk, from, to int) (err error) {
		for end := from + 1; from < to && err == nil; from, end = end, end+1 {
			for end < to && len(insert)+len(rowsOf(chunk, from, end+1)) < w.packet {
				end++
			}
			if rows := rowsOf(chunk, from, end); len(insert)+len(rows) >= w.packet {
				err = refusal("", "it is larger than the server's max_allowed_packet")
			} else {
				_, err = w.exec(ctx, insert+string(rows[:len(rows)-len(",")]))
			}
		}
		return err
	}
}
