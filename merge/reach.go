package merge

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/merge/index"
)

const (
	// deepestCascade is past InnoDB's limit of 15 levels.
	deepestCascade = 16
	// cellOverhead is what a cell takes in memory beside its bytes.
	cellOverhead = 32
	// reachBytes is the most memory for the rows that some cascades reach.
	reachBytes = 32 << 20
)

// reach is the stored rows that some cascades may change.
type reach struct {
	lookups []*lookup
	rows    [][][]byte
	// partial reports that there are more.
	partial bool
	bytes   int
}

// lookup finds rows by their cells in some columns, which are in the table's order.
type lookup struct {
	columns []int
	wanted  map[string]bool
	// fresh holds the wanted cells that have yet to be looked for.
	fresh *table.Batch
	index *index.Index
	// logged holds the rows that the changes write, by those cells.
	logged map[string][]int
}

func keyOf(cells [][]byte, columns []int) string {
	var key []byte
	for _, column := range columns {
		key = table.AppendBytes(key, cells[column])
	}
	return string(key)
}

func (c cascade) key() string { return keyOf(c.before, table.Indexes(len(c.before))) }

func (r *reach) lookupFor(columns []int) *lookup {
	i := slices.IndexFunc(r.lookups, func(l *lookup) bool { return slices.Equal(l.columns, columns) })
	if i < 0 {
		i, r.lookups = len(r.lookups), append(r.lookups, &lookup{columns: columns, wanted: map[string]bool{}, fresh: table.NewBatch(len(columns))})
	}
	return r.lookups[i]
}

func (r *reach) want(c cascade) {
	if l := r.lookupFor(c.columns); !l.wanted[c.key()] {
		l.wanted[c.key()] = true
		for i, cell := range c.before {
			l.fresh.Columns[i].Append(cell)
		}
	}
}

// cascadesOf returns what a table's keys to itself do when one of its rows changes.
func (t *Table) cascadesOf(serial int64, before, after [][]byte) (all []cascade) {
	for _, key := range t.ownKeys {
		caused := cdc.NewChanges(len(before))
		caused.AppendCascade(key.Cascade, serial, table.PickCells(before, key.referenced), table.PickCells(after, key.referenced))
		for _, cause := range caused.Causes {
			c, _ := cascadeAt(caused, cause)
			all = append(all, c)
		}
	}
	return all
}

func (t *Table) findReach(ctx context.Context, changes *cdc.Changes) (*reach, error) {
	r := &reach{}
	for _, cause := range changes.Causes {
		if c, ok := cascadeAt(changes, cause); ok {
			r.want(c)
		}
	}
	if len(r.lookups) == 0 {
		return r, nil
	}
	if err := t.finishFiles(ctx); err != nil {
		return nil, err
	}
	passed := t.index.Dying()
	for range deepestCascade {
		var level [][][]byte
		for _, l := range r.lookups {
			stored, err := t.readMatches(ctx, r, l, passed)
			if r.rows = append(r.rows, stored...); err != nil || r.partial {
				return r, err
			}
			if len(t.ownKeys) > 0 {
				level = slices.Concat(level, stored, l.loggedMatches(changes))
			}
			l.fresh.Truncate(0)
		}
		for _, row := range level {
			for _, c := range t.cascadesOf(0, row, nil) {
				r.want(c)
			}
		}
	}
	return r, nil
}

func (l *lookup) loggedMatches(changes *cdc.Changes) (rows [][][]byte) {
	if l.logged == nil {
		l.logged = map[string][]int{}
		for row, op := range changes.Ops {
			if op == cdc.Insert || op == cdc.Update {
				key := string(changes.Rows.AppendKey(nil, row, l.columns))
				l.logged[key] = append(l.logged[key], row)
			}
		}
	}
	for i := range l.fresh.Len() {
		for _, row := range l.logged[string(l.fresh.AppendKey(nil, i, table.Indexes(len(l.columns))))] {
			rows = append(rows, changes.Rows.Row(row))
		}
	}
	return rows
}

// readMatches returns the live rows with the fresh cells that have not been passed, and passes them.
func (t *Table) readMatches(ctx context.Context, r *reach, l *lookup, passed lake.DeadRows) (rows [][][]byte, err error) {
	if l.fresh.Len() == 0 {
		return nil, nil
	}
	if l.index == nil {
		if l.index, err = t.openSecondary(ctx, t.head.Schema.Pick(l.columns)); err != nil {
			return nil, err
		}
	}
	entries := index.AppendEntries(nil, l.fresh, table.Indexes(len(l.columns)), 0)
	index.Sort(entries)
	keys, found := make([]index.Key, len(entries)), lake.DeadRows{}
	for i, e := range entries {
		keys[i] = e.Key
	}
	err = l.index.Find(keys, func(_ int, at index.Place) bool {
		found.Of(l.index.Location(at)).Add(at.Row())
		return true
	})
	if err != nil {
		return nil, err
	}
	for location, places := range found {
		places = roaring.AndNot(places, passed.Of(location))
		if passed.Of(location).Or(places); places.IsEmpty() {
			continue
		}
		for batch, err := range lake.ReadRows(ctx, t.work.Files, location, t.head.Schema.Columns, places) {
			if r.partial = r.bytes > reachBytes; err != nil || r.partial {
				return rows, err
			}
			kept := table.NewBatch(len(batch.Columns))
			kept.AppendRows(batch, 0, batch.Len())
			for row := range kept.Len() {
				rows = append(rows, kept.Row(row))
			}
			r.bytes += kept.Size() + cellOverhead*kept.Len()*len(kept.Columns)
		}
	}
	return rows, nil
}

// openSecondary returns an index of the published and pending files by some columns. It is only kept up while cascades use it.
// It has the rows that are dying too, since after a crash they are not.
func (t *Table) openSecondary(ctx context.Context, columns []table.Column) (*index.Index, error) {
	name := "by"
	for _, column := range columns {
		name += fmt.Sprint("-", column.ID)
	}
	contents := t.contents.After(t.pending)
	x, lacking := index.Open(filepath.Join(t.work.indexDir(t.head.Schema.Name), name), describeKey(columns), contents)
	if err := t.work.indexColumns(ctx, x, columns, lake.Contents{Files: lacking, Dead: contents.Dead}); err != nil {
		return nil, err
	}
	return x, x.Commit(ctx, contents)
}
