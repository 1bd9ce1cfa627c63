package merge

import (
	"context"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/partition"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// rowWriter writes rows into the files of their partitions. Columns after the table's are carried along, but not written.
type rowWriter struct {
	files *lake.Writer
	// clusters is nil for a table with no partitions.
	clusters *partition.Clusters
	// placed, if set, is told where each batch went.
	placed func(batch *table.Batch, location string, first uint32) error
}

func (w Workspace) newRowWriter(target lake.Version) *rowWriter {
	writer := &rowWriter{files: w.NewWriter(target.Dir, target.Schema.Columns)}
	if len(target.Partitioning) > 0 {
		writer.clusters = target.Partitioning.NewClusters(target.Schema, w.Dir)
	}
	return writer
}

// write may hold the rows back until drain.
func (w *rowWriter) write(ctx context.Context, batch *table.Batch) error {
	if w.clusters != nil {
		return w.clusters.Add(batch)
	}
	return w.writeTo(ctx, "", batch)
}

func (w *rowWriter) writeTo(ctx context.Context, in partition.Key, batch *table.Batch) error {
	location, first, err := w.files.Write(ctx, batch, in)
	if err != nil || batch.Len() == 0 || w.placed == nil {
		return err
	}
	return w.placed(batch, location, first)
}

func (w *rowWriter) drain(ctx context.Context) error {
	if w.clusters == nil {
		return nil
	}
	return w.clusters.Drain(func(in partition.Key, batch *table.Batch) error { return w.writeTo(ctx, in, batch) })
}

// finish returns the durable files written since the last call.
func (w *rowWriter) finish(ctx context.Context) ([]lake.File, error) {
	if err := w.drain(ctx); err != nil {
		return nil, err
	}
	return w.files.Finish()
}

func (w *rowWriter) abort(ctx context.Context) {
	if w.clusters != nil {
		w.clusters.Close()
	}
	w.files.Abort(ctx)
}
