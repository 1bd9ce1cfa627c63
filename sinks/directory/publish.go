package directory

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/tailrace-cdc/tailrace/internal/failpoint"
	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/sinks"
)

// Publish implements sinks.Sink.
func (s *Sink) Publish(ctx context.Context, edits ...lake.Edit) ([]lake.VersionID, error) {
	versions := make([]lake.VersionID, len(edits))
	failpoint.Reach("staged")
	return versions, sinks.OneByOne(edits, func(i int) (err error) {
		if versions[i], err = s.publish(ctx, edits[i]); err != nil {
			return fmt.Errorf("%s: %w", edits[i].Schema.Name, err)
		}
		return nil
	})
}

func (s *Sink) publish(ctx context.Context, edit lake.Edit) (lake.VersionID, error) {
	p := s.place(edit.Schema.Name)
	defer s.lock(p)()
	base, head, err := s.look(ctx, edit.Schema.Name, p)
	if err != nil {
		return "", err
	}
	if !sinks.Fits(edit, head) || !edit.Replace && head.ID != "" && !head.Intact {
		return "", sinks.ErrConflict
	}
	next, err := s.after(ctx, p, base, edit)
	if err != nil {
		return "", err
	}
	data, err := next.marshal()
	if err == nil {
		err = s.versions(p).Append(ctx, next.Version, data)
	}
	if errors.Is(err, fs.ErrExist) {
		return "", sinks.ErrConflict
	} else if err != nil {
		return "", err
	}
	failpoint.Reach("landed")
	if err = s.apply(ctx, p, next); errors.Is(err, fs.ErrNotExist) { // another writer is rolling it forward
		err = errors.Join(sinks.ErrConflict, err)
	}
	return next.version(p).ID, err
}

func (m manifest) marshal() ([]byte, error) { return json.MarshalIndent(m, "", " ") }

// after returns the manifest that an edit leads to.
func (s *Sink) after(ctx context.Context, p place, base manifest, edit lake.Edit) (next manifest, err error) {
	contents := base.contents(p).After(edit)
	if len(contents.Dead) > 0 {
		return next, errors.New("plain files cannot hold dead rows")
	}
	if len(contents.Files) == 0 { // engines refuse a directory with no file to take the columns from
		writer := s.Output.NewWriter(p.dir, edit.Schema.Columns)
		defer writer.Abort(ctx)
		if err = writer.Begin(ctx, ""); err == nil {
			contents.Files, err = writer.Finish()
		}
	}
	next = manifest{
		Format: format, Name: edit.Schema.Name, ID: cmp.Or(base.ID, lake.NewFileID()), Version: base.Version + 1, Stamp: edit.Stamp,
		Columns: edit.Schema.Columns, Key: edit.Schema.Key, LastID: base.LastID, Found: base.Found,
	}
	for _, column := range next.Columns {
		next.LastID = max(next.LastID, int(column.ID), int(column.ElementID))
	}
	for _, f := range contents.Files {
		next.Files = append(next.Files, file{path.Base(f.Location), f.Rows, f.Size})
	}
	// The base's own files count even if unseen: a writer that was stalled may yet bring them in.
	next.Removed = without(append(without(base.names(), base.Found), base.Found...), next.names())
	return next, err
}

// Sweep implements sinks.Sink. Replaced files are gone at once, so only Writing matters of the retention.
func (s *Sink) Sweep(ctx context.Context, name table.Name, retention sinks.Retention) (lake.VersionID, error) {
	p := s.place(name)
	defer s.lock(p)()
	m, head, err := s.look(ctx, name, p)
	if err != nil {
		return "", err
	}
	if !head.Intact {
		return head.ID + "?", nil
	}
	var marker manifest
	if head.Interrupted || storage.ReadJSON(ctx, s.store, p.dir+"/"+markerName, format, &marker) != nil || marker.Version != m.Version {
		if err := s.apply(ctx, p, m); err != nil {
			return "", err
		}
	}
	staged, err := s.store.List(ctx, p.staged())
	for _, name := range staged {
		if err == nil && retention.Abandoned(name, m.Stamp) {
			err = s.store.Remove(ctx, p.staged()+"/"+name)
		}
	}
	return head.ID, errors.Join(err, s.clearSwaps(ctx, p))
}
