// Package open turns URLs into implementations. It is the only switch on their kinds.
package open

import (
	"path/filepath"
	"regexp"

	"github.com/tailrace-cdc/tailrace/cdc"
	mysqlcdc "github.com/tailrace-cdc/tailrace/cdc/mysql"
	pgcdc "github.com/tailrace-cdc/tailrace/cdc/postgres"
	"github.com/tailrace-cdc/tailrace/internal/datafile"
	"github.com/tailrace-cdc/tailrace/internal/dburl"
	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/postgres"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/sinks/iceberg"
	"github.com/tailrace-cdc/tailrace/snapshot"
	mysqlsnapshot "github.com/tailrace-cdc/tailrace/snapshot/mysql"
	pgsnapshot "github.com/tailrace-cdc/tailrace/snapshot/postgres"
)

// Source returns the two sides of a database. Neither is connected yet.
func Source(url, password string, copies snapshot.Options, changes cdc.Options) (pipeline.Source, error) {
	address, err := dburl.Parse(url)
	if err != nil {
		return pipeline.Source{}, err
	}
	switch address.Scheme {
	case "postgres", "postgresql":
		server, err := postgres.NewServer(address, password)
		if err != nil {
			return pipeline.Source{}, err
		}
		return pipeline.Source{
			Snapshots: pgsnapshot.New(server, copies),
			Changes:   func(id string) cdc.Source { return pgcdc.New(server, id, changes) },
		}, nil
	case "mysql", "mariadb":
		server, err := mysql.NewServer(address, password)
		if err == nil && changes.Publication+changes.Slot != "" {
			err = problem.New("--publication and --slot are for PostgreSQL").Fix("leave them out")
		}
		if err != nil {
			return pipeline.Source{}, err
		}
		return pipeline.Source{
			Snapshots: mysqlsnapshot.New(server, copies),
			Changes:   func(string) cdc.Source { return mysqlcdc.New(server, changes) },
		}, nil
	}
	return pipeline.Source{}, problem.New("tailrace cannot read %s sources", address.Scheme).Fix("give a postgres://, mysql:// or mariadb:// URL")
}

var scheme = regexp.MustCompile(`^(\w+)://`)

// Destination returns the lake in a directory, without creating anything.
func Destination(dest string, codec datafile.Codec) (pipeline.Destination, error) {
	if match := scheme.FindStringSubmatch(dest); match != nil && match[1] != "file" {
		return pipeline.Destination{}, problem.New("tailrace cannot write to %s destinations", match[1]).Fix("give a local directory")
	}
	store, err := storage.NewLocal(dest)
	if err != nil {
		return pipeline.Destination{}, err
	}
	output := lake.Output{Store: store, Codec: codec}
	catalog, err := iceberg.NewSQLiteCatalog(filepath.Join(store.Dir(), "catalog.db"), store)
	return pipeline.Destination{Output: output, Sink: iceberg.New(catalog, output), StateDir: filepath.Join(store.Dir(), ".tailrace")}, err
}
