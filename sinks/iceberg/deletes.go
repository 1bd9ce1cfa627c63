package iceberg

import (
	"context"
	"fmt"
	"maps"
	"slices"

	ice "github.com/apache/iceberg-go"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/partition"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/tier"
)

// fewestFolded is how many commits' delete files of about one size are folded into one.
const fewestFolded = 4

// readDeletes fills in what each delete file deletes.
func (s *Sink) readDeletes(ctx context.Context, t *tree) error {
	var unread []*entry
	for e := range t.entries() {
		if e.content == ice.EntryContentEqDeletes || e.format != ice.ParquetFile && e.format != ice.PuffinFile {
			return fmt.Errorf("%s is neither Parquet data nor position deletes", e.Location)
		}
		if !e.holdsRows() && e.dead == nil {
			unread = append(unread, e)
		}
	}
	return storage.Each(unread, func(e *entry) (err error) {
		if e.format == ice.PuffinFile {
			e.dead, err = s.readVector(ctx, e)
		} else {
			e.dead, err = s.readPositions(ctx, e.File)
		}
		return err
	})
}

// addDeletes writes the edit's dead rows, together with those of the delete files that it retires.
func (c *change) addDeletes(ctx context.Context) error {
	dead := lake.DeadRows{}
	gather := func(rows lake.DeadRows) {
		for location, some := range rows {
			if c.data[location] != nil {
				dead.Of(location).Or(some)
			}
		}
	}
	gather(c.edit.Dead)
	if !c.edit.Replace && len(c.edit.Dead)+len(c.edit.Remove) > 0 {
		if err := c.readDeletes(ctx, c.parent); err != nil {
			return err
		}
		for _, e := range c.retiredDeletes() {
			c.removed[e.id] = e
			gather(e.dead)
		}
	}
	if c.table.Version() >= 3 {
		return c.writeVectors(ctx, dead)
	}
	return c.writePositions(ctx, dead)
}

// retiredDeletes returns the delete files that name a data file which is gone, or that are to be folded into new ones.
func (c *change) retiredDeletes() (retired []*entry) {
	var kept []*entry
	for e := range c.parent.entries() {
		stale := !e.holdsRows() && c.table.Version() >= 3 && e.format != ice.PuffinFile
		for location := range e.dead {
			// A data file has at most one deletion vector, and readers then ignore its other deletes.
			stale = stale || c.data[location] == nil || e.format == ice.PuffinFile && c.edit.Dead[location] != nil
		}
		if stale {
			retired = append(retired, e)
		} else if !e.holdsRows() && e.format != ice.PuffinFile {
			kept = append(kept, e)
		}
	}
	return append(retired, c.foldable(kept)...)
}

// generation is the position deletes that one commit wrote for one partition.
type generation struct {
	files []*entry
	rows  int64
}

func (c *change) foldable(files []*entry) (folded []*entry) {
	partitions := map[partition.Key]map[int64]generation{}
	for location := range c.edit.Dead {
		in := c.data[location].Partition
		partitions[in] = map[int64]generation{c.sequence: {rows: partitions[in][c.sequence].rows + c.edit.Dead.Count(location)}}
	}
	for _, e := range files {
		if generations := partitions[e.Partition]; generations != nil {
			generations[e.sequence] = generation{append(generations[e.sequence].files, e), generations[e.sequence].rows + e.Rows}
		}
	}
	for _, generations := range partitions {
		// A few thousand positions cost less to write again than their file costs to open.
		for _, g := range tier.Pick(slices.Collect(maps.Values(generations)), fewestFolded, func(g generation) int64 { return max(g.rows, 8<<10) }) {
			folded = append(folded, g.files...)
		}
	}
	return folded
}
