package iceberg

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/storage"
)

// change is an edit while it becomes a snapshot.
// iceberg-go's own transactions would read every manifest again for each commit.
type change struct {
	*Sink
	edit lake.Edit
	// table has the edit's layout already.
	table       *Table
	partitioner partitioner
	parent      *tree

	id, sequence int64
	// data holds the data files of the new snapshot.
	data    map[string]*entry
	removed map[entryID]*entry

	adding sync.Mutex
	added  []addition
}

type addition struct {
	*entry
	described ice.DataFile
}

// writeSnapshot writes the delete files, manifests and manifest list of an edit.
func (s *Sink) writeSnapshot(ctx context.Context, t *Table, parent *tree, edit lake.Edit) (*icetable.Snapshot, *tree, error) {
	c := &change{
		Sink: s, edit: edit, table: t, partitioner: t.partitioner(), parent: parent,
		id: rand.Int64N(1<<63-1) + 1, sequence: t.LastSequenceNumber() + 1, data: parent.dataFiles(), removed: map[entryID]*entry{},
	}
	if err := c.changeData(); err != nil {
		return nil, nil, err
	}
	if err := c.addDeletes(ctx); err != nil {
		return nil, nil, err
	}
	manifests, err := c.writeManifests(ctx)
	if err != nil {
		return nil, nil, err
	}
	next := &tree{c.id, manifests}
	snapshot := &icetable.Snapshot{
		SnapshotID: c.id, SequenceNumber: c.sequence, TimestampMs: max(time.Now().UnixMilli(), t.LastUpdatedMillis()),
		ManifestList: fmt.Sprintf("%s/snap-%d-1-%s.avro", t.dir("metadata"), c.id, lake.NewFileID()),
		SchemaID:     new(t.CurrentSchema().ID), Summary: c.summarize(next),
	}
	if head := t.CurrentSnapshot(); head != nil {
		snapshot.ParentSnapshotID = &head.SnapshotID
	}
	return snapshot, next, c.writeList(ctx, snapshot, next)
}

func (c *change) changeData() error {
	removed := lake.Locations(c.edit.Remove)
	for e := range c.parent.entries() {
		if c.edit.Replace || removed[e.Location] {
			c.removed[e.id] = e
			delete(c.data, e.Location)
			delete(removed, e.Location)
		}
	}
	for _, file := range c.edit.Add {
		builder, err := describeFile(c.partitioner, ice.EntryContentData, file, c.edit.Schema.Columns)
		if err != nil {
			return err
		}
		c.data[file.Location] = c.add(builder.Build(), nil)
	}
	for location := range c.edit.Dead {
		if c.data[location] == nil {
			removed[location] = true
		}
	}
	if len(removed) > 0 {
		return fmt.Errorf("the edit changes %d files that the table does not have", len(removed))
	}
	return nil
}

func (c *change) add(file ice.DataFile, dead lake.DeadRows) *entry {
	e := newEntry(c.partitioner, file, c.sequence)
	e.dead = dead
	c.adding.Lock()
	defer c.adding.Unlock()
	c.added = append(c.added, addition{e, file})
	return e
}

// writeList writes the manifest list, and gives the tree and the snapshot the numbers that it assigns.
func (c *change) writeList(ctx context.Context, snapshot *icetable.Snapshot, next *tree) error {
	files := make([]ice.ManifestFile, len(next.manifests))
	var numbered int64
	for i, m := range next.manifests {
		if files[i] = m.ManifestFile; m.ManifestContent() == ice.ManifestContentData && m.FirstRowID() == nil {
			numbered += m.AddedRows() + m.ExistingRows()
		}
	}
	if c.table.Version() >= 3 {
		snapshot.FirstRowID, snapshot.AddedRows = new(c.table.NextRowID()), &numbered
	}
	var list bytes.Buffer
	if err := ice.WriteManifestList(c.table.Version(), &list, c.id, snapshot.ParentSnapshotID, &c.sequence, c.table.NextRowID(), files); err != nil {
		return err
	}
	files, err := ice.ReadManifestList(bytes.NewReader(list.Bytes()))
	if err != nil {
		return err
	}
	for i, file := range files {
		next.manifests[i].ManifestFile = file
	}
	return storage.WriteAll(ctx, c.store, snapshot.ManifestList, list.Bytes())
}
