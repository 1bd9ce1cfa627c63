package iceberg

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/storage"
)

// writeSnapshot writes the delete files, manifests and manifest list of an edit.
// iceberg-go's own transactions would read every manifest again for each commit.
func (s *Sink) writeSnapshot(ctx context.Context, base *Table, edit lake.Edit) (*icetable.Snapshot, error) {
	snapshot := &icetable.Snapshot{
		SnapshotID:     rand.Int64N(1<<63-1) + 1,
		SequenceNumber: base.LastSequenceNumber() + 1,
		TimestampMs:    max(time.Now().UnixMilli(), base.LastUpdatedMillis()),
		SchemaID:       new(base.CurrentSchema().ID),
	}
	parent := base.CurrentSnapshot()
	if parent != nil {
		snapshot.ParentSnapshotID = &parent.SnapshotID
	}
	added, err := s.describeEdit(ctx, base, edit)
	if err != nil {
		return nil, err
	}
	kept, err := s.readManifestList(ctx, parent)
	if err != nil {
		return nil, err
	}
	kept = slices.DeleteFunc(kept, func(m ice.ManifestFile) bool { return !m.HasAddedFiles() && !m.HasExistingFiles() })
	var removed []ice.ManifestEntry
	if edit.Replace { // listed as deleted, since that is how engines find files to remove on expiry
		if removed, err = s.readManifests(ctx, kept); err != nil {
			return nil, err
		}
		kept = nil
	}
	manifests, err := inParallel([]ice.ManifestContent{ice.ManifestContentData, ice.ManifestContentDeletes}, func(content ice.ManifestContent) (ice.ManifestFile, error) {
		return s.writeManifest(ctx, base, snapshot.SnapshotID, content, added, removed)
	})
	if err != nil {
		return nil, err
	}
	manifests = append(slices.DeleteFunc(manifests, func(m ice.ManifestFile) bool { return m == nil }), kept...)

	var list bytes.Buffer
	if err := ice.WriteManifestList(formatVersion, &list, snapshot.SnapshotID, snapshot.ParentSnapshotID, &snapshot.SequenceNumber, 0, manifests); err != nil {
		return nil, err
	}
	snapshot.ManifestList = fmt.Sprintf("%s/metadata/snap-%d-1-%s.avro", base.Location(), snapshot.SnapshotID, uuid.New())
	snapshot.Summary = summarize(parent, edit, added, removed)
	return snapshot, storage.WriteAll(ctx, s.output.Store, snapshot.ManifestList, list.Bytes())
}

// describeEdit returns the data and delete files that an edit adds.
func (s *Sink) describeEdit(ctx context.Context, base *Table, edit lake.Edit) ([]ice.DataFile, error) {
	files, err := s.writeDeletes(ctx, base, edit.Dead)
	if err != nil {
		return nil, err
	}
	for _, file := range edit.Add {
		builder, err := describeFile(base.PartitionSpec(), ice.EntryContentData, file, edit.Schema.Columns)
		if err != nil {
			return nil, err
		}
		files = append(files, builder.Build())
	}
	return files, nil
}

// writeManifest writes the added and removed files of one content, or returns nil if there are none.
func (s *Sink) writeManifest(ctx context.Context, base *Table, snapshotID int64, content ice.ManifestContent, added []ice.DataFile, removed []ice.ManifestEntry) (ice.ManifestFile, error) {
	other := func(file ice.DataFile) bool {
		return (file.ContentType() == ice.EntryContentData) != (content == ice.ManifestContentData)
	}
	added = slices.DeleteFunc(slices.Clone(added), other)
	removed = slices.DeleteFunc(slices.Clone(removed), func(entry ice.ManifestEntry) bool { return other(entry.DataFile()) })
	if len(added)+len(removed) == 0 {
		return nil, nil
	}
	var data bytes.Buffer
	writer, err := ice.NewManifestWriter(formatVersion, &data, base.PartitionSpec(), base.CurrentSchema(), snapshotID, ice.WithManifestWriterContent(content))
	if err != nil {
		return nil, err
	}
	for _, file := range added {
		if err := writer.Add(ice.NewManifestEntry(ice.EntryStatusADDED, &snapshotID, nil, nil, file)); err != nil {
			return nil, err
		}
	}
	for _, entry := range removed {
		if err := writer.Delete(entry); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	location := fmt.Sprintf("%s/metadata/%s-m0.avro", base.Location(), uuid.New())
	if err := storage.WriteAll(ctx, s.output.Store, location, data.Bytes()); err != nil {
		return nil, err
	}
	return writer.ToManifestFile(location, int64(data.Len()))
}
