package mysql

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/cdc"
	my "github.com/tailrace-cdc/tailrace/internal/mysql"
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
	rewound := func(out *cdc.Outbox) *decoder {
		again := l.newDecoder(d.ctx, visible, out, tables)
		again.rewinding = true
		return again
	}
	if l.dialect.mariaDB || visible.HasGTIDs {
		return rewound(d.out).runTo(here)
	}

	// A first pass finds, for each table, the last transaction in the file that cannot be replayed. The copy must see that one.
	// It does if that is DDL, which the table's description has waited for.
	floors, changed := map[*cdc.Table]cdc.Event{}, false
	trial := cdc.NewOutbox(func(event cdc.Event) bool {
		if changed = changed || event.Changes != nil; event.Fault != nil {
			floors[event.Table] = event
		}
		return true
	})
	err = rewound(trial).runTo(here)
	if err == nil && slices.ContainsFunc(slices.Collect(maps.Values(floors)), func(last cdc.Event) bool { return !errors.Is(last.Fault, cdc.ErrAltered) }) {
		err = l.awaitHeldCommits(d.ctx)
	}
	if trial.Boundary(""); err != nil || !changed {
		return err
	}
	replay := rewound(d.out)
	for t, last := range floors {
		replay.tracks[t].floor = new(my.ParsePosition(last.At))
	}
	return replay.runTo(here)
}

// awaitHeldCommits returns once semi-synchronous replication holds back none of the commits that have been logged.
// They pass in groups, in order, and no more than three groups are under way at a time.
func (l *log) awaitHeldCommits(ctx context.Context) error {
	const groups = 4
	for first, calm := -1, 0; calm < 2; time.Sleep(20 * time.Millisecond) {
		var rows [][]string
		err := l.session.Do(ctx, func(c *my.Conn) (err error) {
			rows, err = c.Query(ctx, "SHOW GLOBAL STATUS LIKE 'Rpl_semi_sync_%'")
			return err
		})
		if len(rows) == 0 {
			return err
		}
		var waiting, passed int
		for _, row := range rows {
			if count, _ := strconv.Atoi(row[1]); strings.HasSuffix(row[0], "_wait_sessions") { // the others are not all numbers
				waiting += count
			} else if strings.HasSuffix(row[0], "_tx_waits") {
				passed += count
			}
		}
		if calm++; waiting > 0 {
			calm = 0
		}
		if first < 0 {
			first = passed
		} else if passed >= first+groups {
			break
		}
	}
	return nil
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
