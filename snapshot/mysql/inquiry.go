package mysql

import (
	"context"
	"slices"
	"time"

	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

var _ snapshot.Inquirer = (*Source)(nil)

// Identifier implements snapshot.Inquirer.
func (*Source) Identifier(name string) string { return my.Identifier(name) }

// Literal implements snapshot.Inquirer.
func (*Source) Literal(text string) string { return my.Literal(text) }

// texts returns all values of the last statement.
func (s *Source) texts(ctx context.Context, statements ...string) (values []string, err error) {
	err = s.session.Do(ctx, func(c *my.Conn) error {
		last := len(statements) - 1
		if err := c.Exec(ctx, statements[:last]...); err != nil {
			return err
		}
		rows, err := c.Query(ctx, statements[last])
		values = slices.Concat(rows...)
		return err
	})
	return values, err
}

// Databases implements snapshot.Inquirer.
func (s *Source) Databases(ctx context.Context) ([]string, error) {
	return s.texts(ctx, "SHOW DATABASES")
}

// SearchPath implements snapshot.Inquirer.
func (s *Source) SearchPath(context.Context) ([]string, error) {
	return []string{s.server.Database}, nil
}

// Indexed implements snapshot.Inquirer.
func (s *Source) Indexed(ctx context.Context, name table.Name, column string) (bool, error) {
	found, err := s.texts(ctx, "SELECT INDEX_NAME FROM information_schema.STATISTICS WHERE SEQ_IN_INDEX = 1 AND INDEX_TYPE = 'BTREE' AND TABLE_SCHEMA = "+my.Literal(name.Namespace)+
		" AND TABLE_NAME = "+my.Literal(name.Table)+" AND COLUMN_NAME = "+my.Literal(column))
	return len(found) > 0, err
}

// Values implements snapshot.Inquirer.
func (s *Source) Values(ctx context.Context, query string) (values []string, err error) {
	err = s.session.Do(ctx, func(c *my.Conn) error {
		rows, err := c.Query(ctx, snapshot.Subquery(query))
		if len(rows) > 0 {
			values = rows[0]
		}
		return s.refusal(err)
	})
	return values, err
}

// Eval implements snapshot.Inquirer.
func (s *Source) Eval(ctx context.Context, statement string) (answer snapshot.Answer, err error) {
	const binaryCollation, bytesPerCharacter, null = 63, 4, 0xfb
	c, err := s.server.ForWriting().Connect(ctx)
	if err != nil {
		return answer, err
	}
	defer c.Close()
	if err := c.Exec(ctx, "SET sql_mode = @@global.sql_mode, lock_wait_timeout = @@global.lock_wait_timeout"); err != nil {
		return answer, err
	}
	result, err := c.Eval(ctx, statement)
	if err != nil {
		return answer, err
	}
	defer result.Close()
	if answer.Changed = int64(result.AffectedRows); result.Resultset == nil {
		return answer, nil
	}
	for _, field := range result.Fields {
		width := int(field.ColumnLength)
		if field.Charset != binaryCollation {
			width /= bytesPerCharacter
		}
		answer.Columns, answer.Widths = append(answer.Columns, string(field.Name)), append(answer.Widths, width)
	}
	for _, rest := range result.RowDatas { // the library's own values would respell floats
		row := make([]*string, len(result.Fields))
		for i := range row {
			if size, value := my.CutLength(rest); rest[0] == null {
				rest = rest[1:]
			} else {
				row[i], rest = new(string(value[:size])), value[size:]
			}
		}
		answer.Rows = append(answer.Rows, row)
	}
	return answer, nil
}

// writing chooses the transactions that have stamped a row, or may be about to. A later statement has a later time.
const writing = " FROM information_schema.INNODB_TRX WHERE trx_mysql_thread_id <> CONNECTION_ID() AND (trx_rows_modified > 0 OR trx_lock_structs > 0)"

// Horizon implements snapshot.Inquirer. In the hour that the clock will repeat, it stays before that.
func (s *Source) Horizon(ctx context.Context, _ bool) (at string, hidden bool, err error) {
	const now = "SELECT DATE_FORMAT(LEAST(NOW(), FROM_UNIXTIME(UNIX_TIMESTAMP() + 3600) - INTERVAL 1 HOUR), '%Y-%m-%d %T')"
	// It waits so that this second's rows are before the horizon.
	bounds, err := s.texts(ctx, "DO SLEEP(1.001 - MICROSECOND(SYSDATE(6)) / 1e6)", now)
	if err != nil {
		return "", false, err
	}
	// A transaction's first statement may have begun in the second before it.
	began, err := s.texts(ctx, "SELECT DATE_FORMAT(CONVERT_TZ(trx_started, 'SYSTEM', @@time_zone) - INTERVAL 1 SECOND, '%Y-%m-%d %T')"+writing)
	if my.IsDenied(err) {
		return bounds[0], true, nil
	}
	return slices.Min(append(bounds, began...)), false, err
}

// AwaitWriters implements snapshot.Inquirer. The server does not say which tables a transaction writes, but a dirty read shows its rows.
func (s *Source) AwaitWriters(ctx context.Context, rows snapshot.Writes, patience time.Duration) (hidden bool, err error) {
	const rested = "DO SLEEP(0.11)" // only then does the server renew its list
	deadline := time.Now().Add(patience)
	earlier, err := s.texts(ctx, rested, "SELECT trx_id"+writing)
	open := my.IsDenied(err)
	if hidden = open; !hidden && err == nil && len(earlier) > 0 {
		open, err = snapshot.Await(ctx, deadline, func() (bool, error) {
			now, err := s.texts(ctx, rested, "SELECT trx_id"+writing)
			return slices.ContainsFunc(now, func(id string) bool { return slices.Contains(earlier, id) }), err
		})
	}
	if !open || err != nil && !hidden {
		return false, err
	}
	sums := "SELECT count(*), sum(crc32(" + rows.Column + ")) FROM " + rows.From + " WHERE " + rows.Condition
	open, err = snapshot.Await(ctx, deadline, func() (bool, error) {
		dirty, err := s.texts(ctx, "SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED", sums)
		if err != nil {
			return false, s.refusal(err)
		}
		clean, err := s.texts(ctx, sums)
		return !slices.Equal(dirty, clean), err
	})
	if open && err == nil {
		err = snapshot.ErrStillOpen
	}
	return hidden, err
}
