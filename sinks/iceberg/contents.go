package iceberg

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"github.com/tailrace-cdc/tailrace/internal/datafile"
	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/sinks"
)

// Contents implements sinks.Sink.
func (s *Sink) Contents(ctx context.Context, version lake.Version) (lake.Contents, error) {
	contents := lake.Contents{Dead: lake.DeadRows{}}
	snapshot, err := s.findSnapshot(ctx, version)
	if err != nil {
		return contents, err
	}
	manifests, err := s.readManifestList(ctx, snapshot)
	if err != nil {
		return contents, err
	}
	entries, err := s.readManifests(ctx, manifests)
	if err != nil {
		return contents, err
	}
	for _, entry := range entries {
		described := entry.DataFile()
		file := lake.File{Location: described.FilePath(), Summary: datafile.Summary{Rows: described.Count(), Size: described.FileSizeBytes()}}
		switch {
		case described.FileFormat() != ice.ParquetFile || described.ContentType() == ice.EntryContentEqDeletes:
			return contents, fmt.Errorf("%s is neither Parquet data nor Parquet position deletes", file.Location)
		case described.ContentType() == ice.EntryContentData:
			contents.Files = append(contents.Files, file)
		default:
			if err := s.readDeletes(ctx, file, contents.Dead); err != nil {
				return contents, err
			}
		}
	}
	slices.SortFunc(contents.Files, func(a, b lake.File) int { return strings.Compare(a.Location, b.Location) }) // oldest first
	return contents, nil
}

// findSnapshot returns a version's snapshot, or nil for a table that has none.
func (s *Sink) findSnapshot(ctx context.Context, version lake.Version) (*icetable.Snapshot, error) {
	current, err := s.Load(ctx, version.Schema.Name)
	if err != nil {
		return nil, err
	}
	if current != nil {
		if current.versionID() == version.ID {
			return current.CurrentSnapshot(), nil
		}
		for _, snapshot := range current.Snapshots() {
			if current.versionAt(snapshot.SnapshotID) == version.ID {
				return &snapshot, nil
			}
		}
	}
	return nil, fmt.Errorf("%s: %w", version.Schema.Name, sinks.ErrConflict)
}

func (s *Sink) readManifestList(ctx context.Context, snapshot *icetable.Snapshot) ([]ice.ManifestFile, error) {
	if snapshot == nil {
		return nil, nil
	}
	data, err := storage.ReadAll(ctx, s.output.Store, snapshot.ManifestList)
	if err != nil {
		return nil, err
	}
	return ice.ReadManifestList(bytes.NewReader(data))
}

// readManifests returns the live entries of manifests.
func (s *Sink) readManifests(ctx context.Context, manifests []ice.ManifestFile) ([]ice.ManifestEntry, error) {
	entries, err := inParallel(manifests, func(manifest ice.ManifestFile) ([]ice.ManifestEntry, error) {
		data, err := storage.ReadAll(ctx, s.output.Store, manifest.FilePath())
		if err != nil {
			return nil, err
		}
		return ice.ReadManifest(manifest, bytes.NewReader(data), true)
	})
	return slices.Concat(entries...), err
}
