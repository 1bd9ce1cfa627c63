package iceberg

import (
	"context"
	"fmt"

	icetable "github.com/apache/iceberg-go/table"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/sinks"
)

// staged is an edit whose manifests are written.
type staged struct {
	Commit
	snapshot int64
}

// Publish implements sinks.Sink.
func (s *Sink) Publish(ctx context.Context, edits ...lake.Edit) ([]lake.VersionID, error) {
	if len(edits) == 0 {
		return nil, nil
	}
	all, err := inParallel(edits, func(edit lake.Edit) (staged, error) {
		result, err := s.stage(ctx, edit)
		if err != nil {
			return staged{}, fmt.Errorf("%s: %w", edit.Schema.Name, err)
		}
		return result, nil
	})
	if err != nil {
		return nil, err
	}
	commits, versions := make([]Commit, len(all)), make([]lake.VersionID, len(all))
	for i, one := range all {
		commits[i], versions[i] = one.Commit, one.Base.versionAt(one.snapshot)
	}
	if err := s.Commit(ctx, commits); err != nil {
		// The reply may have been lost, and even a conflict may be with our own resent commit.
		current, loadErr := s.Load(ctx, all[0].Name)
		if loadErr != nil {
			return nil, fmt.Errorf("the commit may have landed (%s): %w", err.Error(), loadErr)
		}
		if current == nil || current.SnapshotByID(all[0].snapshot) == nil {
			return nil, err
		}
	}
	return versions, nil
}

func (s *Sink) stage(ctx context.Context, edit lake.Edit) (staged, error) {
	base, err := s.loadBase(ctx, edit)
	if err != nil {
		return staged{}, err
	}
	var updates []icetable.Update
	next := base.Metadata
	if schema := toIcebergSchema(edit.Schema); !schema.Equals(base.CurrentSchema()) {
		if !edit.Replace {
			return staged{}, fmt.Errorf("%w's schema", sinks.ErrConflict)
		}
		updates = append(updates, icetable.NewAddSchemaUpdate(schema), icetable.NewSetCurrentSchemaUpdate(-1))
		if next, err = icetable.UpdateTableMetadata(base.Metadata, updates, ""); err != nil {
			return staged{}, err
		}
	}
	snapshot, err := s.writeSnapshot(ctx, &Table{next, base.File}, edit)
	if err != nil {
		return staged{}, err
	}
	updates = append(updates,
		icetable.NewAddSnapshotUpdate(snapshot),
		icetable.NewSetSnapshotRefUpdate(icetable.MainBranch, snapshot.SnapshotID, icetable.BranchRef, 0, 0, 0),
		icetable.NewSetPropertiesUpdate(stampProperties(edit.Stamp)))
	return staged{Commit{edit.Schema.Name, base, updates}, snapshot.SnapshotID}, nil
}

// loadBase returns the table, if it is still what the edit builds on.
func (s *Sink) loadBase(ctx context.Context, edit lake.Edit) (*Table, error) {
	base, err := s.Load(ctx, edit.Schema.Name)
	if base == nil && err == nil {
		base, err = s.newTable(edit.Schema)
	}
	if err != nil {
		return nil, err
	}
	head, err := base.version()
	if err != nil {
		return nil, err
	}
	if head.ID != edit.Base || head.Stamp.Pipeline == edit.Stamp.Pipeline && head.Stamp.Epoch > edit.Stamp.Epoch {
		return nil, sinks.ErrConflict
	}
	return base, nil
}
