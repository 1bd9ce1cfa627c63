// Package open turns URLs into implementations. It is the only switch on their kinds.
package open

import (
	"github.com/tailrace-cdc/tailrace/cdc"
	mysqlcdc "github.com/tailrace-cdc/tailrace/cdc/mysql"
	pgcdc "github.com/tailrace-cdc/tailrace/cdc/postgres"
	"github.com/tailrace-cdc/tailrace/internal/dburl"
	"github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/postgres"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/snapshot"
	mysqlsnapshot "github.com/tailrace-cdc/tailrace/snapshot/mysql"
	pgsnapshot "github.com/tailrace-cdc/tailrace/snapshot/postgres"
)

// Source returns the two sides of a database. Neither is connected yet.
func Source(url, password string, copies snapshot.Options, changes cdc.Options) (pipeline.Source, error) {
	address, err := dburl.Parse("source", url)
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

// Inquirer returns a database that is only copied.
func Inquirer(url, password string, options snapshot.Options) (snapshot.Inquirer, error) {
	source, err := Source(url, password, options, cdc.Options{})
	if err != nil {
		return nil, err
	}
	return source.Snapshots.(snapshot.Inquirer), nil
}
