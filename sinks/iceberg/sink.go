// Package iceberg publishes Iceberg format 2 tables with position deletes.
package iceberg

import (
	"context"
	"fmt"
	"strings"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/sinks"
)

const formatVersion = 2

// Sink implements sinks.Sink.
type Sink struct {
	Catalog
	output lake.Output
}

var _ sinks.Sink = (*Sink)(nil)

// New returns a sink that creates tables under the output's root.
func New(catalog Catalog, output lake.Output) *Sink { return &Sink{catalog, output} }

// Head implements sinks.Sink.
func (s *Sink) Head(ctx context.Context, name table.Name) (lake.Version, error) {
	current, err := s.Load(ctx, name)
	if current == nil {
		return lake.Version{}, err
	}
	version, err := current.version()
	if err != nil {
		return lake.Version{}, fmt.Errorf("%s: %w", name, err)
	}
	// Someone else's table may have types that tailrace lacks; it can still be replaced.
	if version.Schema, err = fromIcebergSchema(name, current.CurrentSchema()); err != nil && version.Ours {
		return lake.Version{}, fmt.Errorf("%s: %w", name, err)
	}
	return version, nil
}

// Plan implements sinks.Sink.
func (s *Sink) Plan(ctx context.Context, schema *table.Schema) (lake.Version, error) {
	current, err := s.Load(ctx, schema.Name)
	if err != nil {
		return lake.Version{}, err
	}
	if current == nil {
		return lake.Version{Schema: assignIDs(schema, ice.NewSchema(0), 0), Dir: s.newLocation(schema.Name) + "/data"}, nil
	}
	if err := s.checkWritable(current); err != nil {
		return lake.Version{}, err.In(schema.Name)
	}
	version, err := current.version()
	version.Schema = assignIDs(schema, current.CurrentSchema(), current.LastColumnID())
	return version, err
}

func (s *Sink) checkWritable(current *Table) *problem.Problem {
	spec := current.PartitionSpec()
	switch {
	case !strings.HasPrefix(current.Location(), s.output.Store.Root()+"/"):
		return problem.New("the lake table's files are at %s, outside the destination", current.Location()).
			Fix("Iceberg holds absolute paths: move the lake back, or start a new one in an empty --dest")
	case current.Version() != formatVersion || !spec.IsUnpartitioned():
		return problem.New("the lake table is partitioned or is not of Iceberg format %d", formatVersion).Fix("drop the lake table")
	}
	return nil
}

func (s *Sink) newLocation(name table.Name) string {
	return s.output.Store.Root() + "/" + storage.Segment(name.Namespace) + "/" + storage.Segment(name.Table)
}

// newTable returns the metadata that a table's first commit builds on.
func (s *Sink) newTable(schema *table.Schema) (*Table, error) {
	metadata, err := icetable.NewMetadata(toIcebergSchema(schema), ice.UnpartitionedSpec, icetable.UnsortedSortOrder, s.newLocation(schema.Name),
		ice.Properties{
			icetable.PropertyFormatVersion:               fmt.Sprint(formatVersion),
			icetable.MetadataDeleteAfterCommitEnabledKey: "true",
			icetable.MetadataPreviousVersionsMaxKey:      "20",
		})
	return &Table{Metadata: metadata}, err
}

// inParallel maps items with enough overlap to hide the wait for each file's sync.
func inParallel[In, Out any](items []In, f func(In) (Out, error)) ([]Out, error) {
	results := make([]Out, len(items))
	var group errgroup.Group
	group.SetLimit(8)
	for i, item := range items {
		group.Go(func() (err error) {
			results[i], err = f(item)
			return err
		})
	}
	return results, group.Wait()
}
