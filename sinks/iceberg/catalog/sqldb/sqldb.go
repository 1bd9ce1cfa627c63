// Package sqldb is Iceberg's JDBC catalog, which PyIceberg calls SqlCatalog, in SQLite or PostgreSQL.
//
// iceberg-go's would not do: it refuses some source names, percent-encodes paths that
// other engines read literally, and commits one table at a time.
package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/sinks"
	"github.com/tailrace-cdc/tailrace/sinks/iceberg/catalog/pointer"
)

const createTables = `
CREATE TABLE IF NOT EXISTS iceberg_tables (
	catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL,
	metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5),
	PRIMARY KEY (catalog_name, table_namespace, table_name));
CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
	catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL, property_key VARCHAR(255) NOT NULL,
	property_value VARCHAR(1000),
	PRIMARY KEY (catalog_name, namespace, property_key))`

// dialect is what differs between the databases.
type dialect interface {
	// hasTables creates nothing.
	hasTables(ctx context.Context, db *sql.DB) (bool, error)
	begin(ctx context.Context, db *sql.DB) (*sql.Tx, error)
	explain(err error) error
}

// catalog is one of the catalogs in a database. The first commit creates the database's tables.
type catalog struct {
	dialect
	db      *sql.DB
	name    string
	created atomic.Bool
}

func (*catalog) FoldsCase() bool { return false }
func (*catalog) Transacts() bool { return true }
func (c *catalog) Close() error  { return c.db.Close() }

func (c *catalog) exists(ctx context.Context) (bool, error) {
	if c.created.Load() {
		return true, nil
	}
	exists, err := c.hasTables(ctx, c.db)
	c.created.Store(exists)
	return exists, c.explain(err)
}

func (c *catalog) List(ctx context.Context) (names []table.Name, err error) {
	if exists, err := c.exists(ctx); !exists {
		return nil, err
	}
	rows, err := c.db.QueryContext(ctx, `SELECT table_namespace, table_name FROM iceberg_tables WHERE catalog_name = $1 ORDER BY 1, 2`, c.name)
	if err != nil {
		return nil, c.explain(err)
	}
	defer rows.Close()
	for rows.Next() {
		var name table.Name
		if err := rows.Scan(&name.Namespace, &name.Table); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, c.explain(rows.Err())
}

func (c *catalog) Get(ctx context.Context, name table.Name) (file string, err error) {
	if exists, err := c.exists(ctx); !exists {
		return "", err
	}
	err = c.db.QueryRowContext(ctx, `SELECT metadata_location FROM iceberg_tables
		WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3`, c.name, name.Namespace, name.Table).Scan(&file)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return file, c.explain(err)
}

func (c *catalog) create(ctx context.Context) error {
	if exists, err := c.exists(ctx); exists || err != nil {
		return err
	}
	tx, err := c.begin(ctx, c.db)
	if err != nil {
		return c.explain(err)
	}
	if _, err = tx.ExecContext(ctx, createTables); err == nil {
		return c.explain(tx.Commit())
	}
	_ = tx.Rollback()
	if exists, _ := c.exists(ctx); exists { // IF NOT EXISTS fails if another writer is creating them too
		return nil
	}
	return c.explain(err)
}

func (c *catalog) Swap(ctx context.Context, swaps []pointer.Swap) error {
	if err := c.create(ctx); err != nil {
		return err
	}
	tx, err := c.begin(ctx, c.db)
	if err != nil {
		return c.explain(err)
	}
	defer tx.Rollback()
	for _, swap := range swaps {
		if swapped, err := c.swap(ctx, tx, swap); err != nil {
			return c.explain(err)
		} else if !swapped {
			return fmt.Errorf("%s: %w", swap.Name, sinks.ErrConflict)
		}
	}
	return c.explain(tx.Commit())
}

func (c *catalog) swap(ctx context.Context, tx *sql.Tx, swap pointer.Swap) (bool, error) {
	statement := `UPDATE iceberg_tables SET metadata_location = $4, previous_metadata_location = $5
		WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3 AND metadata_location = $5`
	if swap.From == "" {
		statement = `INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, previous_metadata_location)
			VALUES ($1, $2, $3, $4, nullif($5, '')) ON CONFLICT DO NOTHING`
		_, err := tx.ExecContext(ctx, `INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value)
			VALUES ($1, $2, 'exists', 'true') ON CONFLICT DO NOTHING`, c.name, swap.Name.Namespace)
		if err != nil {
			return false, err
		}
	}
	result, err := tx.ExecContext(ctx, statement, c.name, swap.Name.Namespace, swap.Name.Table, swap.To.File, swap.From)
	if err != nil {
		return false, err
	}
	changed, err := result.RowsAffected()
	return changed == 1, err
}
