package mysql

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Rolling back to the savepoint frees the locks that a range took, and keeps the snapshot.
var beginSnapshot = []string{"START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY", "SAVEPOINT s"}

func (v *view) beginTransactions(ctx context.Context) error {
	var names []table.Name
	for name := range v.tables {
		names = append(names, name)
	}
	count := v.options.Mappers
	if len(names) == 1 && v.options.SplitBy == "" && v.tables[names[0]].Ordered == 0 { // there is only one range
		count = 1
	}
	var conns []*my.Conn
	defer func() {
		for _, c := range conns {
			v.transactions <- c
		}
	}()
	for range count {
		c, err := v.server.Connect(ctx)
		if err != nil {
			return err
		}
		conns = append(conns, c)
	}
	begin := func() (err error) {
		for _, c := range conns {
			err = errors.Join(err, c.Exec(ctx, beginSnapshot...))
		}
		return err
	}
	if count == 1 {
		return begin()
	}
	if v.options.Query != "" {
		names = nil
	}
	err := v.underLock(ctx, names, func(*my.Conn) error { return begin() })
	if !my.IsDenied(err) && !my.IsLockTimeout(err) && !errors.Is(err, errNothingToLock) {
		return err
	}
	slog.Warn("reading on one connection, because several can only see one moment by a short table lock", "cause", my.Message(err))
	for _, c := range conns[1:] {
		c.Close()
	}
	conns = conns[:1]
	return begin()
}

var errNothingToLock = errors.New("the tables of a --query are not known")

// underLock runs work while no transaction is writing to the tables. Writers wait a second at most for it.
func (v *view) underLock(ctx context.Context, names []table.Name, work func(locker *my.Conn) error) error {
	if len(names) == 0 {
		return errNothingToLock
	}
	locker, err := v.server.Connect(ctx)
	if err != nil {
		return err
	}
	defer locker.Close()
	locks := make([]string, len(names))
	for i, name := range names {
		locks[i] = my.Qualified(name) + " READ"
	}
	// The timeout is for each table in turn, so the whole is limited too.
	waiting, cancel := context.WithTimeoutCause(ctx, 2*time.Second, mysql.NewDefaultError(mysql.ER_LOCK_WAIT_TIMEOUT))
	defer cancel()
	settings := "SET lock_wait_timeout = 1"
	if !locker.MariaDB && locker.Version < 80000 { // where only InnoDB's own lock waits for a parent's cascades
		settings += ", autocommit = 0, innodb_lock_wait_timeout = 1"
	}
	if err := locker.Exec(waiting, settings, "LOCK TABLES "+strings.Join(locks, ", ")); err != nil {
		return err
	}
	return work(locker)
}

// largestScanLock is the size of a table up to which locking its rows is as short as a table lock.
const largestScanLock = 32 << 20

// beginExact begins a transaction on c and notes the position that it sees.
// A table with no key needs that, because its changes cannot be replayed.
func (v *view) beginExact(ctx context.Context, c *my.Conn, t *viewTable) error {
	if c.MariaDB {
		err := c.Exec(ctx, beginSnapshot...)
		at, positionErr := c.SnapshotPosition(ctx)
		v.positions.Store(t.Name, at.Text())
		return errors.Join(err, positionErr)
	}
	begin := func(locker *my.Conn) error {
		status, err := locker.Status(ctx)
		v.positions.Store(t.Name, status.Coordinates().Text())
		return errors.Join(err, c.Exec(ctx, beginSnapshot...))
	}
	err := v.underLock(ctx, []table.Name{t.Name}, begin)
	switch small := c.Version >= 80000 && t.Bytes <= largestScanLock; {
	case small && (my.IsDenied(err) || my.IsLockTimeout(err)):
		return v.underRowLocks(ctx, t.Name, begin)
	case my.IsDenied(err) && t.Key != nil: // the log can still be replayed, if no cascade comes
		return nil
	case my.IsDenied(err):
		return problem.New("it has no key, so its copy needs a short lock").
			Fix("GRANT LOCK TABLES ON %s.* TO %s;  and run tailrace resync", my.Identifier(t.Namespace), v.catalog.Account)
	}
	return err
}

// underRowLocks is underLock with no privilege but SELECT. It never waits, so it can cause no deadlock.
func (v *view) underRowLocks(ctx context.Context, name table.Name, work func(locker *my.Conn) error) error {
	locker, err := v.server.Connect(ctx)
	if err != nil {
		return err
	}
	defer locker.Close()
	for range 100 {
		if err = locker.Exec(ctx, "BEGIN", "SELECT count(*) FROM "+my.Qualified(name)+" USE INDEX () FOR SHARE NOWAIT"); err == nil {
			return work(locker)
		}
		if !my.IsLockTimeout(err) || locker.Exec(ctx, "ROLLBACK") != nil {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return err
}
