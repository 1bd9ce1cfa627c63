package mysql

import (
	"context"
	"errors"
	"fmt"
	"time"

	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

type mapper struct {
	view    *view
	session *my.Session
	rows    rowWriter
}

func (v *view) NewMapper() snapshot.Mapper { return &mapper{view: v, session: v.server.NewSession()} }

func (m *mapper) Close() { m.session.Close() }

func (m *mapper) Read(ctx context.Context, r snapshot.Range, write func(*table.Batch) error) (clamped int64, err error) {
	v, t := m.view, m.view.tables[r.Table]
	m.rows.reset(t.layout, write)
	read := func(c *my.Conn) error {
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		if v.options.Query == "" {
			go v.giveWay(ctx, r.Table, c.ID(), stop)
		}
		if v.asText {
			return v.refusal(c.SelectText(ctx, r.Query, m.rows.appendText))
		}
		return v.refusal(c.Select(ctx, r.Query, m.rows.begin, m.rows.append))
	}
	switch {
	case v.transactions != nil:
		// Interrupting this table's range would end a transaction that the other tables need.
		ctx = v.backfill
		c := <-v.transactions
		if err = read(c); err == nil {
			err = c.Exec(ctx, "ROLLBACK TO s")
		}
		v.transactions <- c
	case t.exact:
		defer m.session.Close()
		err = m.session.Do(ctx, func(c *my.Conn) error {
			if err := v.beginExact(ctx, c, t); err != nil {
				return err
			}
			return read(c)
		})
	default:
		err = m.session.Do(ctx, read)
	}
	if err = errors.Join(err, m.rows.failure); err != nil {
		return 0, err
	}
	return m.rows.clamped, m.rows.Flush()
}

// giveWay ends a slow range that keeps DDL waiting, behind which the application's statements wait too.
// Seeing that needs no privilege: a statement of ours would wait as well.
func (v *view) giveWay(ctx context.Context, name table.Name, reader uint32, stop context.CancelCauseFunc) {
	watcher := v.server.NewSession()
	defer watcher.Close()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		_ = watcher.Do(ctx, func(c *my.Conn) error { // if the server cannot be asked, the range fails too
			err := c.Exec(ctx, "SET lock_wait_timeout = 1", "SELECT 1 FROM "+my.Qualified(name)+" LIMIT 0")
			if !my.IsLockTimeout(err) {
				return err
			}
			stop(snapshot.ErrGaveWay)
			return c.Exec(context.WithoutCancel(ctx), fmt.Sprint("KILL ", reader))
		})
	}
}
