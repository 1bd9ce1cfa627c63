// Package iceberg publishes Iceberg tables: of format 2 with position deletes, or of format 3 with deletion vectors.
package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/datafile"
	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/sinks"
)

// Sink implements sinks.Sink.
type Sink struct {
	Catalog
	store  *storage.Store
	codec  datafile.Codec
	format int

	mu     sync.Mutex
	tables map[table.Name]*tracked
}

var _ sinks.Sink = (*Sink)(nil)

// tracked is what is known of a table, so that a commit need read nothing. Its lock orders this process's commits.
type tracked struct {
	sync.Mutex
	// last is the table as last loaded or committed, and draft what Plan proposed while there was none.
	last, draft *Table
	tree        *tree
}

func (t *tracked) base() *Table { return cmp.Or(t.last, t.draft) }

// New returns a sink whose tables have at least the given format version.
func New(catalog Catalog, store *storage.Store, codec datafile.Codec, format int) *Sink {
	return &Sink{Catalog: catalog, store: store, codec: codec, format: format, tables: map[table.Name]*tracked{}}
}

// lock returns what is known of a table, locked.
func (s *Sink) lock(name table.Name) *tracked {
	s.mu.Lock()
	if s.tables[name] == nil {
		s.tables[name] = &tracked{}
	}
	known := s.tables[name]
	s.mu.Unlock()
	known.Lock()
	return known
}

// reload looks at the catalog.
func (s *Sink) reload(ctx context.Context, name table.Name, known *tracked) (lake.Version, error) {
	current, err := s.Load(ctx, name)
	if err != nil {
		return lake.Version{}, err
	}
	known.last = current
	return current.version(name)
}

// Spell implements sinks.Sink.
func (s *Sink) Spell(name table.Name) table.Name {
	if s.FoldsCase() {
		return table.Name{Namespace: strings.ToLower(name.Namespace), Table: strings.ToLower(name.Table)}
	}
	return name
}

// Head implements sinks.Sink.
func (s *Sink) Head(ctx context.Context, name table.Name) (lake.Version, error) {
	known := s.lock(name)
	defer known.Unlock()
	return s.reload(ctx, name, known)
}

// Contents implements sinks.Sink.
func (s *Sink) Contents(ctx context.Context, version lake.Version) (lake.Contents, error) {
	contents := lake.Contents{Dead: lake.DeadRows{}}
	if version.ID == "" {
		return contents, nil
	}
	known := s.lock(version.Schema.Name)
	defer known.Unlock()
	if known.last.versionID() != version.ID {
		return contents, fmt.Errorf("%s: %w", version.Schema.Name, sinks.ErrConflict)
	}
	current, err := s.readTree(ctx, known, known.last)
	if err == nil {
		err = s.readDeletes(ctx, current)
	}
	if err != nil {
		return contents, err
	}
	data := current.dataFiles()
	for e := range current.entries() {
		if e.holdsRows() {
			contents.Files = append(contents.Files, e.File)
		}
		for location, rows := range e.dead {
			if data[location] != nil {
				contents.Dead.Of(location).Or(rows)
			}
		}
	}
	slices.SortFunc(contents.Files, lake.File.Compare)
	return contents, nil
}
