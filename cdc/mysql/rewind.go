package mysql

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/cdc"
	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// rewind delivers the changes to some tables that the reader has passed but that may not be visible yet.
// A transaction is logged before a SELECT can see it, and semi-synchronous replication can keep it so for long.
func (l *log) rewind(d *decoder, tables []*cdc.Table) error {
	var visible my.Position
	err := l.session.Do(d.ctx, func(c *my.Conn) (err error) {
		if c.MariaDB {
			visible, err = c.SnapshotPosition(d.ctx)
			return err
		}
		status, err := c.Status(d.ctx)
		// A file is only started once all commits in the one before are visible.
		visible, visible.Offset, visible.HasGTIDs = status.Position, my.FirstOffset, d.at.HasGTIDs
		return err
	})
	here := d.position()
	// The rows of a table with no key are read at an exact position.
	tables = slices.DeleteFunc(slices.Clone(tables), func(t *cdc.Table) bool { return len(t.Schema.Key) == 0 })
	if err != nil || visible.Covers(here) || len(tables) == 0 {
		return err
	}
	if l.dialect.mariaDB || visible.HasGTIDs {
		return l.newDecoder(d.ctx, visible, d.out, tables).runTo(here)
	}

	// The file may hold old DDL. That waited for all earlier writers, so only what follows it can be invisible.
	// A first pass finds, for each table, the last transaction that cannot be replayed.
	floors, changed := map[*cdc.Table]table.Position{}, false
	trial := cdc.NewOutbox(func(event cdc.Event) bool {
		if changed = changed || event.Changes != nil; event.Fault != nil {
			floors[event.Table] = event.At
		}
		return true
	})
	err = l.newDecoder(d.ctx, visible, trial, tables).runTo(here)
	if trial.Boundary(""); err != nil || !changed {
		return err
	}
	replay := l.newDecoder(d.ctx, visible, d.out, tables)
	replay.floors = map[*cdc.Table]my.Position{}
	for t, at := range floors {
		replay.floors[t] = my.ParsePosition(at)
	}
	return replay.runTo(here)
}

// findPrepared searches back through the binlog for an XA transaction that was prepared before the reader started.
func (l *log) findPrepared(d *decoder, xid string) (*prepared, error) {
	var files []string
	err := l.session.Do(d.ctx, func(c *my.Conn) (err error) {
		files, err = binlogFiles(d.ctx, c)
		return err
	})
	until := d.began
	for i := slices.Index(files, until.File); i >= 0 && err == nil; i-- {
		from := my.Position{File: files[i], Offset: my.FirstOffset}
		search := l.newDecoder(d.ctx, from, cdc.NewOutbox(func(cdc.Event) bool { return true }), nil)
		if err = search.runTo(until); search.prepared[xid] != nil {
			for other, found := range search.prepared { // those that are still open would each need a search
				if _, ended := d.prepared[other]; !ended && i == slices.Index(files, d.began.File) && other != xid {
					d.prepared[other] = found
				}
			}
			return search.prepared[xid], err
		}
		until = from
	}
	return nil, err
}
