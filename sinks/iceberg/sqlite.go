package iceberg

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	icetable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
	_ "modernc.org/sqlite" // the database/sql driver

	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/sinks"
)

// The layout of Iceberg's JDBC catalog, which PyIceberg's SqlCatalog shares.
const catalogTables = `
CREATE TABLE IF NOT EXISTS iceberg_tables (
	catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL,
	metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5),
	PRIMARY KEY (catalog_name, table_namespace, table_name));
CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
	catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL, property_key VARCHAR(255) NOT NULL,
	property_value VARCHAR(1000),
	PRIMARY KEY (catalog_name, namespace, property_key))`

// sqliteCatalog is the catalog named "default" in a SQLite file.
//
// iceberg-go's SQL catalog would not do: it refuses some source names, percent-encodes paths that
// other engines read literally, and commits one table at a time.
type sqliteCatalog struct {
	path  string
	db    *sql.DB
	store storage.Store

	mu     sync.Mutex
	parsed map[table.Name]*Table
}

// NewSQLiteCatalog opens the catalog in a file that the first commit creates.
func NewSQLiteCatalog(file string, store storage.Store) (Catalog, error) {
	// EXTRA also syncs the removal of the journal, which is the commit.
	source := url.URL{Scheme: "file", Path: file, RawQuery: "_pragma=busy_timeout(30000)&_pragma=synchronous(EXTRA)&_txlock=immediate"}
	db, err := sql.Open("sqlite", source.String())
	return &sqliteCatalog{path: file, db: db, store: store, parsed: map[table.Name]*Table{}}, err
}

func (c *sqliteCatalog) Close() error { return c.db.Close() }

// exists reports whether the catalog's tables are there, without creating the file.
func (c *sqliteCatalog) exists(ctx context.Context) (exists bool, err error) {
	if _, err := os.Stat(c.path); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return false, nil
	}
	if err := c.db.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_master WHERE name = 'iceberg_tables'`).Scan(&exists); err != nil {
		return false, fmt.Errorf("open %s: %w", c.path, err)
	}
	return exists, nil
}

func (c *sqliteCatalog) List(ctx context.Context) ([]table.Name, error) {
	if exists, err := c.exists(ctx); !exists {
		return nil, err
	}
	rows, err := c.db.QueryContext(ctx, `SELECT table_namespace, table_name FROM iceberg_tables WHERE catalog_name = 'default' ORDER BY 1, 2`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var names []table.Name
	for rows.Next() {
		var name table.Name
		if err := rows.Scan(&name.Namespace, &name.Table); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, rows.Err()
}

func (c *sqliteCatalog) Load(ctx context.Context, name table.Name) (*Table, error) {
	if exists, err := c.exists(ctx); !exists {
		return nil, err
	}
	var file string
	err := c.db.QueryRowContext(ctx, `SELECT metadata_location FROM iceberg_tables
		WHERE catalog_name = 'default' AND table_namespace = $1 AND table_name = $2`, name.Namespace, name.Table).Scan(&file)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.parsed[name]; known != nil && known.File == file {
		return known, nil
	}
	data, err := storage.ReadAll(ctx, c.store, file)
	if err != nil {
		return nil, err
	}
	metadata, err := icetable.ParseMetadataBytes(data)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", file, err)
	}
	c.parsed[name] = &Table{metadata, file}
	return c.parsed[name], nil
}

func (c *sqliteCatalog) Commit(ctx context.Context, commits []Commit) error {
	next, err := inParallel(commits, func(commit Commit) (*Table, error) { return c.writeMetadata(ctx, commit) })
	if err != nil {
		return err
	}
	if err := c.swapPointers(ctx, commits, next); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, commit := range commits {
		c.parsed[commit.Name] = next[i]
		c.removeOldMetadata(ctx, commit.Base, next[i])
	}
	return nil
}

func (c *sqliteCatalog) writeMetadata(ctx context.Context, commit Commit) (*Table, error) {
	metadata, err := icetable.UpdateTableMetadata(commit.Base.Metadata, commit.Updates, commit.Base.File)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", commit.Name, err)
	}
	data, err := json.Marshal(metadata)
	if err != nil {
		return nil, err
	}
	prefix, _, _ := strings.Cut(path.Base(commit.Base.File), "-")
	number, _ := strconv.Atoi(prefix) // a new table starts from 0
	file := fmt.Sprintf("%s/metadata/%05d-%s.metadata.json", metadata.Location(), number+1, uuid.New())
	return &Table{metadata, file}, storage.WriteAll(ctx, c.store, file, data)
}

func (c *sqliteCatalog) swapPointers(ctx context.Context, commits []Commit, next []*Table) error {
	if err := storage.MakeDir(filepath.Dir(c.path)); err != nil {
		return err
	}
	tx, err := c.db.BeginTx(ctx, nil)
	if err != nil {
		return fmt.Errorf("open %s: %w", c.path, err)
	}
	defer tx.Rollback()
	if _, err := tx.ExecContext(ctx, catalogTables); err != nil {
		return err
	}
	for i, commit := range commits {
		if err := swapPointer(ctx, tx, commit, next[i].File); err != nil {
			return fmt.Errorf("%s: %w", commit.Name, err)
		}
	}
	return tx.Commit()
}

func swapPointer(ctx context.Context, tx *sql.Tx, commit Commit, file string) error {
	statement := `UPDATE iceberg_tables SET metadata_location = $3, previous_metadata_location = $4
		WHERE catalog_name = 'default' AND table_namespace = $1 AND table_name = $2 AND metadata_location = $4`
	if commit.Base.File == "" {
		statement = `INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, previous_metadata_location)
			VALUES ('default', $1, $2, $3, nullif($4, '')) ON CONFLICT DO NOTHING`
		_, err := tx.ExecContext(ctx, `INSERT INTO iceberg_namespace_properties VALUES ('default', $1, 'exists', 'true') ON CONFLICT DO NOTHING`, commit.Name.Namespace)
		if err != nil {
			return err
		}
	}
	result, err := tx.ExecContext(ctx, statement, commit.Name.Namespace, commit.Name.Table, file, commit.Base.File)
	if err != nil {
		return err
	}
	if changed, err := result.RowsAffected(); err != nil || changed == 1 {
		return err
	}
	return sinks.ErrConflict
}

// removeOldMetadata deletes the metadata files that fell off the table's log.
func (c *sqliteCatalog) removeOldMetadata(ctx context.Context, base, next *Table) {
	if !next.Properties().GetBool(icetable.MetadataDeleteAfterCommitEnabledKey, false) {
		return
	}
	kept := map[string]bool{}
	for entry := range next.PreviousFiles() {
		kept[entry.MetadataFile] = true
	}
	for entry := range base.PreviousFiles() {
		if !kept[entry.MetadataFile] {
			_ = c.store.Remove(ctx, entry.MetadataFile) // a leftover is only wasted space
		}
	}
}
