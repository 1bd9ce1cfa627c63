package iceberg

import (
	"context"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	ice "github.com/apache/iceberg-go"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// The columns of a position delete file, with the ids that the specification reserves.
const pathFieldID = 2147483546

var deleteColumns = []table.Column{
	{ID: pathFieldID, Name: "file_path", Type: table.Type{Kind: table.String}, Required: true},
	{ID: 2147483545, Name: "pos", Type: table.Type{Kind: table.Long}, Required: true},
}

// writeDeletes writes dead rows as position deletes, sorted by file and row as the specification demands.
func (s *Sink) writeDeletes(ctx context.Context, base *Table, dead lake.DeadRows) ([]ice.DataFile, error) {
	writer := s.output.NewWriter(base.Location()+"/data", deleteColumns)
	defer writer.Abort(ctx)
	batch := table.NewBatch(len(deleteColumns))
	paths, positions := &batch.Columns[0], &batch.Columns[1]
	locations := slices.Sorted(maps.Keys(dead))
	for _, location := range locations {
		path := table.AppendBytes(nil, []byte(location))
		for row := range roaring.Values(dead[location]) {
			paths.Append(path)
			positions.Data = table.AppendInt64(positions.Data, int64(row))
			positions.EndCell()
			if batch.Full() {
				if err := writer.Write(ctx, batch); err != nil {
					return nil, err
				}
				batch.Truncate(0)
			}
		}
	}
	if err := writer.Write(ctx, batch); err != nil {
		return nil, err
	}
	files, err := writer.Finish()
	if err != nil {
		return nil, err
	}
	entries := make([]ice.DataFile, len(files))
	for i, file := range files {
		builder, err := describeFile(base.PartitionSpec(), ice.EntryContentPosDeletes, file, deleteColumns)
		if err != nil {
			return nil, err
		}
		// Whole paths, so that readers can tell which data files are not affected.
		builder.LowerBoundValues(map[int][]byte{pathFieldID: []byte(locations[0])})
		builder.UpperBoundValues(map[int][]byte{pathFieldID: []byte(locations[len(locations)-1])})
		entries[i] = builder.Build()
	}
	return entries, nil
}

// readDeletes adds the rows of a position delete file to dead.
func (s *Sink) readDeletes(ctx context.Context, file lake.File, dead lake.DeadRows) error {
	var location string
	for batch, err := range (lake.Contents{Files: []lake.File{file}}).Scan(ctx, s.output.Store, deleteColumns) {
		if err != nil {
			return err
		}
		for row := range batch.Len() {
			if path := table.Bytes(batch.Columns[0].Cell(row)); string(path) != location {
				location = string(path)
			}
			dead.Add(location, uint32(table.Int64(batch.Columns[1].Cell(row))))
		}
	}
	return nil
}
