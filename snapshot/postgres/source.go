// Package postgres copies PostgreSQL tables with binary COPY, on one exported snapshot.
package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	pg "github.com/tailrace-cdc/tailrace/internal/postgres"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// oldestVersion is the first that reads a range of pages without scanning the table.
const oldestVersion = 14

// Source implements snapshot.Source.
type Source struct {
	server  *pg.Server
	session *pg.Session
	options snapshot.Options
	// spares holds the idle connections of the sources that With has made.
	spares pg.Spares
}

var _ snapshot.Source = (*Source)(nil)

// New returns a source that is not yet connected.
func New(server *pg.Server, options snapshot.Options) *Source {
	server = server.InZone(options.Zone)
	return &Source{server: server, session: server.NewSession(), options: options}
}

// With implements snapshot.Inquirer.
func (s *Source) With(options snapshot.Options) snapshot.Inquirer {
	return New(s.server.Keeping(&s.spares), options)
}

// Close implements snapshot.Source.
func (s *Source) Close() {
	s.session.Close()
	s.spares.Close()
}

// Tables implements snapshot.Source.
func (s *Source) Tables(ctx context.Context) (tables []snapshot.Table, problems problem.List, err error) {
	err = s.session.Do(ctx, pg.Read, func(tx pgx.Tx) error {
		if version := pg.MajorVersion(tx.Conn().PgConn()); version < oldestVersion {
			return problem.New("the source is PostgreSQL %d", version).Fix("upgrade it to %d or later", oldestVersion)
		}
		catalog, err := s.readCatalog(ctx, tx, func() (*pg.Catalog, error) { return pg.ReadCatalog(ctx, tx, s.options.Tables) })
		if err != nil {
			return err
		}
		var batch pgx.Batch
		keys := catalog.QueueKeys(&batch)
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		problems = s.options.Check(catalog.Inventory())
		for _, relation := range catalog.Selected {
			tables = append(tables, s.describe(catalog, relation, keys.Primary(relation)))
		}
		return nil
	})
	return tables, problems, err
}

func (s *Source) describe(catalog *pg.Catalog, relation *pg.Relation, key *pg.Key) snapshot.Table {
	described := snapshot.Table{Name: relation.Name()}
	columns, unfit := pick("--columns", s.options.Columns, relation.Columns)
	columns = slices.DeleteFunc(slices.Clone(columns), func(c *pg.Column) bool { return s.options.Types.Excludes(described.Name, c.Name) })
	if unfit == nil {
		unfit = s.options.Types.CheckExcluded(described.Name, pg.ColumnNames(relation.Columns), nil)
	}
	if unfit == nil {
		unfit = catalog.CheckReadable(relation, columns)
	}
	if unfit == nil && s.options.SplitBy != "" {
		_, unfit = pick("--split-by", []string{s.options.SplitBy}, relation.Columns)
	}
	var layout *pg.Layout
	if unfit == nil {
		layout, unfit = catalog.NewLayout(relation.Name(), columns, key.In(columns), s.options.Types)
	}
	if unfit != nil {
		described.Problem = unfit.In(described.Name)
		return described
	}
	described.Schema, described.Shape = layout.Schema, catalog.Types.Shape(columns)
	for _, column := range columns {
		described.Declared = append(described.Declared, catalog.Types.Declared(column))
	}
	for _, member := range relation.Family() {
		described.Bytes += member.Bytes
		described.Shape += fmt.Sprintln(member.OID, member.Attached)
	}
	return described
}

func pick(flag string, typed []string, all []*pg.Column) ([]*pg.Column, *problem.Problem) {
	return snapshot.Pick(flag, typed, all, pg.ColumnNames(all))
}

// readCatalog returns what read does, or a catalog whose one relation is the user's query.
func (s *Source) readCatalog(ctx context.Context, tx pgx.Tx, read func() (*pg.Catalog, error)) (*pg.Catalog, error) {
	if s.options.Query == "" {
		return read()
	}
	catalog, err := pg.ReadRelations(ctx, tx, nil)
	if err != nil {
		return nil, err
	}
	if _, err := tx.Exec(ctx, s.searchPath()); err != nil {
		return nil, err
	}
	statement, err := tx.Conn().PgConn().Prepare(ctx, "", "SELECT * FROM "+snapshot.Subquery(s.options.Query)+" q", nil)
	if err != nil {
		return nil, s.refusal(err)
	}
	if _, err := tx.Exec(ctx, "SET LOCAL search_path = pg_catalog"); err != nil {
		return nil, err
	}
	name := s.options.QueryName("public")
	query := &pg.Relation{Namespace: name.Namespace, Table: name.Table, Reachable: true}
	for _, field := range statement.Fields {
		query.Columns = append(query.Columns, &pg.Column{Name: field.Name, TypeOID: int64(field.DataTypeOID), Typmod: field.TypeModifier, Readable: true})
	}
	catalog.Selected = []*pg.Relation{query}
	catalog.Types, err = pg.ReadTypes(ctx, tx, query.Columns)
	return catalog, err
}

// searchPath returns the statement that lets users' own SQL find what it would find in psql.
func (s *Source) searchPath() string {
	if s.options.HasSQL() {
		return usersPath
	}
	return "SET LOCAL search_path = " + pg.ValueSearchPath + ";"
}

// refusal turns an error that the server would give again into a problem.
func (s *Source) refusal(err error) error {
	const undefinedColumn, undefinedTable, undefinedSchema = "42703", "42P01", "3F000"
	if code := pg.Code(err); !s.options.HasSQL() && (code == undefinedColumn || code == undefinedTable || code == undefinedSchema) {
		return snapshot.ErrChanged
	}
	if pg.Code(err) == "" || problem.IsTransient(pg.Classify(err)) {
		return pg.Classify(err)
	}
	return snapshot.Refusal(pg.Message(err))
}
