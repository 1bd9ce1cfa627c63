package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	_ "modernc.org/sqlite" // the database/sql driver

	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/sinks/iceberg/catalog/pointer"
)

// SQLite returns the named catalog in a file that the first commit creates.
func SQLite(path, name string) (pointer.Pointers, error) {
	// EXTRA also syncs the removal of the journal, which is the commit.
	source := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(30000)&_pragma=synchronous(EXTRA)&_txlock=immediate"}
	db, err := sql.Open("sqlite", source.String())
	return &catalog{dialect: sqliteFile(path), db: db, name: name}, err
}

type sqliteFile string

func (path sqliteFile) hasTables(ctx context.Context, db *sql.DB) (exists bool, err error) {
	if _, err := os.Stat(string(path)); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return false, nil
	}
	err = db.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_master WHERE name = 'iceberg_tables'`).Scan(&exists)
	return exists, err
}

func (path sqliteFile) begin(ctx context.Context, db *sql.DB) (*sql.Tx, error) {
	if err := storage.MakeDir(filepath.Dir(string(path))); err != nil {
		return nil, err
	}
	return db.BeginTx(ctx, nil)
}

func (path sqliteFile) explain(err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
