package mysql

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/export"
	"github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/problem"
)

// MySQL cannot be asked whether a transaction has committed. So it marks a receipt, which is a table with one row.
// Where that cannot be made, it is prepared first as an XA transaction, which only a commit then ends.

const (
	unknownThread = 1094
	unknownXID    = 1397
	rolledBackXA  = 1402
)

func (t *transaction) xaStatement(verb string) string { return fmt.Sprintf("XA %s '%s'", verb, t.key) }

func (t *transaction) start(ctx context.Context) error {
	c, receipt, token := t.own.conn, t.quoted(t.key.Receipt()), rand.Text()
	if err := c.Exec(ctx, t.xaStatement("ROLLBACK")); problem.IsTransient(err) { // an export may have died between its two phases
		return err
	}
	// Each right that the tables need is tried.
	err := c.Exec(ctx, "DROP TABLE IF EXISTS "+receipt)
	if err == nil {
		err = c.Exec(ctx, "CREATE TABLE "+receipt+" (token char(26) PRIMARY KEY, done bool NOT NULL) ENGINE = InnoDB", "DELETE FROM "+receipt,
			"INSERT INTO "+receipt+" VALUES ('"+token+"', 1)", "UPDATE "+receipt+" SET done = 0 WHERE done")
		if err == nil {
			t.token = token
		} else if !problem.IsTransient(err) {
			err = c.Exec(ctx, "DROP TABLE IF EXISTS "+receipt)
		}
	}
	if problem.IsTransient(err) || c.Broken() {
		return err
	}
	// In an XA transaction, a procedure can neither commit nor run DDL.
	if t.xa = t.token == "" || t.target.Call != ""; t.xa {
		return c.Exec(ctx, t.xaStatement("START"))
	}
	return c.Exec(ctx, "START TRANSACTION")
}

func (t *transaction) Commit(ctx context.Context) error {
	before, commit := []string{"UPDATE " + t.quoted(t.key.Receipt()) + " SET done = 1"}, "COMMIT"
	if t.token == "" {
		before, commit = []string{t.xaStatement("END"), t.xaStatement("PREPARE")}, t.xaStatement("COMMIT")
	} else if t.xa {
		before, commit = append(before, t.xaStatement("END")), t.xaStatement("COMMIT")+" ONE PHASE"
	}
	c := t.own.conn
	if err := c.Exec(ctx, before...); err != nil {
		if t.token == "" && c.Broken() {
			return t.settle(ctx, err, "ROLLBACK")
		}
		return err
	}
	if err := c.Exec(ctx, commit); err != nil {
		return t.settle(ctx, err, "COMMIT")
	}
	return nil
}

// settle looks at the receipt, or else ends the XA transaction as it was about to be.
func (t *transaction) settle(ctx context.Context, lost error, verb string) error {
	t.own.conn.Close()
	remedy := "look at the table's rows; if XA RECOVER lists it, first run " + t.xaStatement(verb)
	return export.Settle(lost, remedy, func() (committed bool, err error) {
		err = t.aside.Do(ctx, func(c *mysql.Conn) error {
			t.kill(ctx, c)
			if ended, err := tryLock(ctx, c, t.key, 1); !ended {
				return errors.Join(export.ErrPending, err)
			}
			defer unlock(ctx, c, t.key)
			if t.token == "" {
				if err := t.awaitGone(ctx, c); err != nil {
					return err
				}
				committed = verb == "COMMIT"
				if err := c.Exec(ctx, t.xaStatement(verb)); mysql.Code(err) != unknownXID && mysql.Code(err) != rolledBackXA { // the second is for one that changed nothing
					return err
				}
				return nil
			}
			rows, err := c.Query(ctx, "SELECT done FROM "+t.quoted(t.key.Receipt())+" WHERE token = '"+t.token+"' FOR UPDATE")
			if err == nil && len(rows) == 0 {
				err = errors.New("another export has begun")
			}
			committed = err == nil && rows[0][0] == "1"
			return err
		})
		return committed, err
	})
}

// awaitGone fails until the server has forgotten the transaction's connection. MySQL frees its locks before it lets go of
// a prepared transaction, and in between it answers XA COMMIT without doing it.
func (t *transaction) awaitGone(ctx context.Context, c *mysql.Conn) error {
	ask := "EXPLAIN FOR CONNECTION "
	if c.MariaDB {
		ask = "SHOW EXPLAIN FOR "
	}
	_, err := c.Query(ctx, fmt.Sprint(ask, t.own.conn.ID()))
	if mysql.Code(err) == unknownThread || mysql.IsDenied(err) || c.ID() == t.own.conn.ID() { // after a restart, the id can be another's
		return nil
	}
	return errors.Join(export.ErrPending, err)
}
