package iceberg

import (
	"bytes"
	"context"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2"
	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/puffin"
	"github.com/apache/iceberg-go/table/dv"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/storage"
)

// writeVectors writes all dead rows of some data files as their deletion vectors, in one Puffin file.
func (c *change) writeVectors(ctx context.Context, dead lake.DeadRows) error {
	if len(dead) == 0 {
		return nil
	}
	var data bytes.Buffer
	writer, err := puffin.NewWriter(&data)
	if err != nil {
		return err
	}
	blobs := map[string]puffin.BlobMetadata{}
	for location, rows := range dead {
		vector := dv.NewRoaringPositionBitmap()
		for row := range roaring.Values(rows) {
			vector.Set(uint64(row))
		}
		blob, err := dv.SerializeDV(vector)
		if err != nil {
			return err
		}
		if blobs[location], err = writer.AddBlob(puffin.BlobMetadataInput{
			Type: puffin.BlobTypeDeletionVector, SnapshotID: -1, SequenceNumber: -1, Fields: []int32{},
			Properties: map[string]string{"referenced-data-file": location, "cardinality": strconv.FormatInt(dead.Count(location), 10)},
		}, blob); err != nil {
			return err
		}
	}
	if err := writer.Finish(); err != nil {
		return err
	}
	file := lake.File{Location: c.table.dir("data") + "/" + lake.NewFileID() + ".puffin"}
	for location, blob := range blobs {
		file.Partition, file.Rows, file.Size = c.data[location].Partition, dead.Count(location), int64(data.Len())
		builder, err := c.partitioner.describe(ice.EntryContentPosDeletes, ice.PuffinFile, file)
		if err != nil {
			return err
		}
		c.add(builder.ReferencedDataFile(location).ContentOffset(blob.Offset).ContentSizeInBytes(blob.Length).Build(), lake.DeadRows{location: dead[location]})
	}
	return storage.WriteAll(ctx, c.store, file.Location, data.Bytes())
}

func (s *Sink) readVector(ctx context.Context, e *entry) (lake.DeadRows, error) {
	file, err := s.store.Open(ctx, e.Location)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	blob := make([]byte, max(0, min(e.length, file.Size())))
	if _, err := file.ReadAt(blob, e.id.offset); err != nil {
		return nil, reading(e.Location, err)
	}
	vector, err := dv.DeserializeDV(blob, e.Rows)
	if err != nil {
		return nil, reading(e.Location, err)
	}
	rows := roaring.New()
	for row := range vector.Positions() {
		rows.Add(uint32(row))
	}
	return lake.DeadRows{e.id.target: rows}, nil
}
