package sqoop

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/args"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/record"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// queryResult is Sqoop's name for what --query selects.
const queryResult = "QueryResult"

// subject is the table or query that a command is about.
type subject struct {
	// source is for questions. Table has all the columns, in their natural types.
	source snapshot.Inquirer
	snapshot.Table
	// options chooses it, and from is how SQL does.
	options snapshot.Options
	from    string
}

func (r *run) findSubject(ctx context.Context) (s *subject, err error) {
	s = &subject{options: snapshot.Options{Only: r.listed, Where: r.Flags["where"], Mappers: 1}}
	name := r.Or("table", queryResult)
	s.options.Tables.Include = []table.Pattern{{Text: name}, {Text: strings.ToLower(name)}}
	if r.Has("query") {
		s.options.Query, s.options.Where = strings.ReplaceAll(r.Flags["query"], `\$CONDITIONS`, "$CONDITIONS"), ""
	}
	if s.source, err = r.source(s.options); err != nil {
		return nil, err
	}
	if s.Table, err = r.chooseTable(ctx, s.source, name); err == nil && s.Problem != nil && r.Has("columns") { // the user may only read those
		s.source.Close()
		s.options.Columns = r.List("columns")
		if s.source, err = r.source(s.options); err != nil {
			return nil, err
		}
		s.Table, err = r.chooseTable(ctx, s.source, name)
	}
	if err == nil && s.Problem != nil {
		err = s.Problem
	}
	if err != nil {
		s.source.Close()
		return nil, err
	}
	if s.from = snapshot.Subquery(s.options.Query) + " q"; s.options.Query == "" {
		s.from = s.source.Identifier(s.Name.Namespace) + "." + s.source.Identifier(s.Name.Table)
		s.options.Tables.Include, s.options.Only = []table.Pattern{{Text: s.Name.String()}}, []table.Name{s.Name}
	}
	return s, nil
}

// chooseTable takes a name as it is spelt, or else as SQL would without quotes, which is how Sqoop's generic driver has it.
func (r *run) chooseTable(ctx context.Context, source snapshot.Inquirer, name string) (snapshot.Table, error) {
	tables, problems, err := source.Tables(ctx)
	if err != nil {
		return snapshot.Table{}, err
	} else if r.Has("query") {
		return tables[0], nil
	}
	namespaces, err := r.namespaces(ctx, source)
	for _, spelt := range []string{name, strings.ToLower(name)} {
		for _, namespace := range append(namespaces, "") {
			if i := slices.IndexFunc(tables, func(t snapshot.Table) bool {
				return t.Name == table.Name{Namespace: namespace, Table: spelt} || namespace == "" && t.Name.String() == spelt
			}); i >= 0 {
				return tables[i], nil
			}
		}
	}
	remedy := "check --table, and the database in --connect"
	if len(tables) > 0 {
		remedy = "there is one in " + tables[0].Name.Namespace + "; on PostgreSQL, end the command with -- --schema " + tables[0].Name.Namespace
	} else if len(problems) > 0 && strings.HasPrefix(problems[0].Remedy, "did you") {
		remedy = problems[0].Remedy
	}
	return snapshot.Table{}, cmp.Or(err, error(problem.New("there is no table %s in %s", name, strings.Join(namespaces, " or ")).Fix("%s", remedy)))
}

// column returns the index of one that a flag names.
func (s *subject) column(flag, typed string) (int, error) {
	index, unfit := snapshot.FindColumn("--"+flag, strings.TrimSpace(typed), s.Schema.ColumnNames())
	if unfit != nil {
		return 0, unfit
	}
	return index, nil
}

// describe returns the records that the command writes, and has the subject's options read those.
func (r *run) describe(s *subject) (schema record.Schema, err error) {
	schema = record.Schema{Format: record.SchemaFormat, Table: r.Or("table", queryResult)}
	schema.AvroDecimals = r.settings.Get("sqoop.avro.logical_types.decimal.enable") == "true" || r.settings.Get("sqoop.parquet.logical_types.decimal.enable") == "true"
	if schema.Text, err = r.Output(); err != nil {
		return schema, err
	}
	indexes := table.Indexes(len(s.Schema.Columns))
	if r.Has("columns") && !r.Has("query") {
		picked, unfit := snapshot.Pick("--columns", r.List("columns"), indexes, s.Schema.ColumnNames())
		if indexes = picked; unfit != nil {
			return schema, unfit
		}
	}
	for _, i := range indexes {
		schema.Fields = append(schema.Fields, record.NewField(s.Schema.Columns[i], s.Declared[i], !strings.EqualFold(r.parameter("tinyInt1isBit"), "false")))
	}
	if err := r.eachMapped("map-column-java", schema, func(i int, java string) error { return schema.Fields[i].Map(java) }); err != nil {
		return schema, err
	}
	s.options.Columns, s.options.Types = schema.Names(), table.Overrides{}
	for i := range schema.Fields {
		f := &schema.Fields[i]
		if r.Database() == args.MySQL && f.Source.Kind == table.TimestampTZ { // it comes on the server's clock
			f.Source.Kind = table.Timestamp
		}
		if text := (table.Type{Kind: table.String}); r.takesAsPrinted(*f) && f.Source != text {
			f.Source, s.options.Types.Types = text, append(s.options.Types.Types, table.Override{Column: s.Name.String() + "." + f.Name, Type: text})
		}
	}
	return schema, nil
}

// takesAsPrinted reports whether a field is the database's own text.
func (r *run) takesAsPrinted(f record.Field) bool {
	if r.Database() == args.MySQL && f.Source.Kind == table.Binary {
		return false
	}
	return f.Java == record.String || r.writesDirect() && (f.Java == record.Timestamp || f.Java == record.Float || f.Java == record.Double)
}

func (r *run) writesDirect() bool {
	return r.Has("direct") && !r.Has("as-avrodatafile", "as-parquetfile")
}

// eachMapped visits the fields that a flag gives types. Only where one flag serves many tables may it name others.
func (r *run) eachMapped(flag string, schema record.Schema, visit func(field int, kind string) error) error {
	pairs, err := r.Mapping(flag)
	for _, pair := range pairs {
		i, unfit := snapshot.FindColumn("--"+flag, pair[0], schema.Names())
		if spelt := slices.IndexFunc(schema.Fields, func(f record.Field) bool { return record.Identifier(f.Name) == pair[0] }); unfit != nil && spelt >= 0 {
			i, unfit = spelt, nil
		}
		if unfit == nil {
			err = cmp.Or(err, visit(i, pair[1]))
		} else if r.Tool != "import-all-tables" {
			return unfit
		}
	}
	return err
}
