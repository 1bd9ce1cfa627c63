// Package mysql copies MySQL and MariaDB tables by key ranges, in the binary protocol.
package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// Source implements snapshot.Source.
type Source struct {
	server  *my.Server
	session *my.Session
	options snapshot.Options
}

var _ snapshot.Source = (*Source)(nil)

// New returns a source that is not yet connected.
func New(server *my.Server, options snapshot.Options) *Source {
	own := *server
	own.OwnZone = options.Zone != ""
	return &Source{&own, own.NewSession(), options}
}

// With implements snapshot.Inquirer. It shares nothing, since MySQL's connections are cheap.
func (s *Source) With(options snapshot.Options) snapshot.Inquirer { return New(s.server, options) }

// Close implements snapshot.Source.
func (s *Source) Close() { s.session.Close() }

// Tables implements snapshot.Source.
func (s *Source) Tables(ctx context.Context) (tables []snapshot.Table, problems problem.List, err error) {
	catalog, err := s.readCatalog(ctx, s.options.Only...)
	if err != nil {
		return nil, nil, err
	}
	for _, t := range catalog.Selected {
		described := snapshot.Table{Name: t.Name}
		columns, unfit := snapshot.Pick("--columns", s.options.Columns, t.Columns, t.ColumnNames())
		columns = slices.DeleteFunc(slices.Clone(columns), func(c *my.Column) bool { return s.options.Types.Excludes(t.Name, c.Name) })
		if unfit == nil {
			unfit = s.options.Types.CheckExcluded(t.Name, t.ColumnNames(), nil)
		}
		if unfit == nil && s.options.SplitBy != "" {
			_, unfit = snapshot.FindColumn("--split-by", s.options.SplitBy, t.ColumnNames())
		}
		var layout *my.Layout
		if unfit == nil {
			layout, unfit = catalog.NewLayout(t, columns, s.options.Types)
		}
		if unfit != nil {
			described.Problem = unfit.In(t.Name)
		} else {
			described.Schema, described.Bytes = layout.Schema, t.Bytes
			for _, column := range columns {
				described.Declared = append(described.Declared, column.Declared)
				described.Shape += fmt.Sprintln(*column)
			}
		}
		tables = append(tables, described)
	}
	return tables, s.options.Check(catalog.Inventory()), nil
}

// readCatalog returns the selected tables or only some of them, or the user's query as one.
func (s *Source) readCatalog(ctx context.Context, only ...table.Name) (catalog *my.Catalog, err error) {
	err = s.session.Do(ctx, func(c *my.Conn) error {
		if err := c.CheckVersion(); err != nil {
			return err
		}
		if s.options.Query == "" {
			catalog, err = s.server.ReadCatalog(ctx, c, s.options.Tables, only...)
			return err
		}
		fields, err := c.Describe(ctx, "SELECT * FROM "+snapshot.Subquery(s.options.Query)+" q")
		query := &my.Table{Name: s.options.QueryName(cmp.Or(s.server.Database, "default")), Kind: "VIEW"}
		for _, field := range fields {
			query.Columns = append(query.Columns, columnOf(field))
		}
		catalog = &my.Catalog{Selected: []*my.Table{query}}
		return s.refusal(err)
	})
	return catalog, err
}

// wireType is a type of the binary protocol. A size of 0 means that values start with their length.
type wireType struct {
	name string
	size int
}

var wireTypes = map[byte]wireType{
	mysql.MYSQL_TYPE_TINY: {"tinyint", 1}, mysql.MYSQL_TYPE_SHORT: {"smallint", 2}, mysql.MYSQL_TYPE_YEAR: {"year", 2},
	mysql.MYSQL_TYPE_INT24: {"mediumint", 4}, mysql.MYSQL_TYPE_LONG: {"int", 4}, mysql.MYSQL_TYPE_LONGLONG: {"bigint", 8},
	mysql.MYSQL_TYPE_FLOAT: {"float", 4}, mysql.MYSQL_TYPE_DOUBLE: {"double", 8}, mysql.MYSQL_TYPE_NEWDECIMAL: {"decimal", 0},
	mysql.MYSQL_TYPE_DATE: {"date", 0}, mysql.MYSQL_TYPE_DATETIME: {"datetime", 0}, mysql.MYSQL_TYPE_TIMESTAMP: {"timestamp", 0},
	mysql.MYSQL_TYPE_TIME: {"time", 0}, mysql.MYSQL_TYPE_JSON: {"json", 0},
}

func columnOf(field *mysql.Field) *my.Column {
	const binaryCollation = 63
	column := &my.Column{Name: string(field.Name), Type: cmp.Or(wireTypes[field.Type].name, "varchar"), Scale: int(field.Decimal), Readable: true}
	if field.Charset != binaryCollation {
		column.Charset = "utf8mb4"
	}
	if column.Declared = column.Type; field.Type == mysql.MYSQL_TYPE_TINY {
		column.Declared = fmt.Sprintf("tinyint(%d)", field.ColumnLength)
	} else if field.Type == mysql.MYSQL_TYPE_BIT {
		column.Declared = fmt.Sprintf("bit(%d)", field.ColumnLength)
	}
	// A decimal's length counts its sign and its point.
	if column.Precision = int(field.ColumnLength) - min(column.Scale, 1) - 1; field.Flag&mysql.UNSIGNED_FLAG != 0 {
		column.Declared, column.Precision = column.Declared+" unsigned", column.Precision+1
	}
	column.Precision = max(column.Precision, column.Scale, 1)
	return column
}

// refusal turns an error that the server would give again into a problem.
func (s *Source) refusal(err error) error {
	switch code := my.Code(err); {
	case code == 0 || problem.IsTransient(err):
		return err
	case !s.options.HasSQL() && (code == mysql.ER_BAD_FIELD_ERROR || code == mysql.ER_NO_SUCH_TABLE || code == mysql.ER_BAD_DB_ERROR):
		return snapshot.ErrChanged
	default:
		return snapshot.Refusal(my.Message(err))
	}
}
