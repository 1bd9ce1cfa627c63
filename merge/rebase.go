package merge

import (
	"context"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/merge/index"
)

// Replaces reports whether the table's next edit drops all that the lake has of it.
func (t *Table) Replaces() bool { return t.pending.Replace }

// OnlyAdds reports whether the table's edits depend on none of its rows.
func (t *Table) OnlyAdds() bool { return t.index == nil }

// Rebase moves the table, with its prepared changes, to a version in which another engine has put the same rows
// into other files. It reads only the keys of those. A table whose rows are only added, or are to be replaced, takes any version.
func (t *Table) Rebase(ctx context.Context, version lake.VersionID, contents lake.Contents) error {
	t.withdraw()
	before := t.contents
	if t.head.ID = version; t.pending.Replace {
		return nil
	}
	if t.contents = contents; t.OnlyAdds() {
		return nil
	}
	gone, fresh := missing(before, contents), missing(contents, before)
	if err := checkRows(t.head, contents); err != nil {
		return err
	}
	keys, err := t.index.DyingKeys(ctx, lake.Locations(gone))
	if err != nil {
		return err
	}
	moved := t.index.Branch()
	defer moved.Close()
	if err := t.work.indexKeys(ctx, moved, t.head.Schema, lake.Contents{Files: fresh, Dead: contents.Dead}); err != nil {
		return err
	}
	if err := killEach(moved, keys); err != nil {
		return err
	}
	t.index.Drop(gone)
	t.index.Absorb(moved)
	return nil
}

// missing returns the files of a that b lacks.
func missing(a, b lake.Contents) []lake.File {
	present := lake.Locations(b.Files)
	return slices.DeleteFunc(slices.Clone(a.Files), func(file lake.File) bool { return present[file.Location] })
}

// checkRows catches an engine whose compaction lost rows, or brought deleted ones back.
func checkRows(head lake.Version, contents lake.Contents) error {
	if rows := contents.Rows(); rows != head.Stamp.Rows {
		return fmt.Errorf("%w: another engine left %d rows where there were %d", ErrDiverged, rows, head.Stamp.Rows)
	}
	return nil
}

// killEach kills one row for each of the ascending keys.
func killEach(x *index.Index, keys []index.Key) error {
	wanted, left := map[index.Key]int{}, len(keys)
	for _, key := range keys {
		wanted[key]++
	}
	keys = slices.Compact(keys)
	err := x.Find(keys, func(i int, at index.Place) bool {
		x.Kill(at)
		wanted[keys[i]], left = wanted[keys[i]]-1, left-1
		return wanted[keys[i]] > 0
	})
	if err == nil && left > 0 {
		err = fmt.Errorf("%w: another engine's files lack %d of them", ErrDiverged, left)
	}
	return err
}
