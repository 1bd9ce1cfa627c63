package mysql

import (
	"context"
	"slices"
	"sync"

	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// view reads in one of two ways, since MySQL has no snapshot that connections can share.
//
// For a backfill, transactions that all began at one moment take turns at the ranges. For the log,
// each range of a keyed table is read when its turn comes, and replaying the log makes them one moment.
type view struct {
	*Source
	catalog *my.Catalog
	tables  map[table.Name]*viewTable // nil for a table that is no longer as it was described
	planner *my.Session
	// transactions is nil in a view for the log.
	transactions chan *my.Conn
	backfill     context.Context
	asText       bool
	// positions holds that of each exact table.
	positions sync.Map
}

type viewTable struct {
	*my.Table
	layout *my.Layout
	// exact has the table read at one position, in one range. logsMoves reports that it has a key and no cascades.
	exact, logsMoves bool
}

func (s *Source) open(ctx context.Context, schemas []*table.Schema, forLog bool) (*view, error) {
	var only []table.Name
	if len(schemas) == 1 {
		only = append(only, schemas[0].Name)
	}
	catalog, err := s.readCatalog(ctx, only...)
	if err != nil {
		return nil, err
	}
	v := &view{Source: s, catalog: catalog, tables: map[table.Name]*viewTable{}, planner: s.server.NewSession()}
	for _, t := range catalog.Selected {
		i := slices.IndexFunc(schemas, func(schema *table.Schema) bool { return schema.Name == t.Name })
		if i < 0 {
			continue
		}
		columns, _ := snapshot.Pick("", schemas[i].ColumnNames(), t.Columns, t.ColumnNames())
		layout, unfit := catalog.NewLayout(t, columns, s.options.Types)
		if key := schemas[i].Key; unfit == nil && slices.Equal(layout.Schema.Columns, schemas[i].Columns) && (len(key) == 0 || slices.Equal(layout.Schema.Key, key)) {
			v.tables[t.Name] = &viewTable{Table: t, layout: layout, exact: forLog && len(key) == 0, logsMoves: len(key) > 0 && len(schemas[i].Cascades) == 0}
		}
	}
	return v, nil
}

// OpenForLog implements snapshot.Source.
func (s *Source) OpenForLog(ctx context.Context, tables []*table.Schema) (snapshot.View, error) {
	return s.open(ctx, tables, true)
}

// OpenAsText implements snapshot.Source. It takes no lock.
func (s *Source) OpenAsText(ctx context.Context, tables []*table.Schema) (snapshot.View, error) {
	v, err := s.open(ctx, tables, false)
	if err == nil {
		v.asText = true
	}
	return v, err
}

// Open implements snapshot.Source.
func (s *Source) Open(ctx context.Context, tables []*table.Schema) (snapshot.View, error) {
	v, err := s.open(ctx, tables, false)
	if err != nil {
		return nil, err
	}
	v.transactions, v.backfill = make(chan *my.Conn, s.options.Mappers), ctx
	if err := v.beginTransactions(ctx); err != nil {
		v.Close()
		return nil, err
	}
	return v, nil
}

func (v *view) Size(name table.Name) int64 {
	if t := v.tables[name]; t != nil {
		return t.Bytes
	}
	return 0
}

// Low is no bound for a keyed table: the log delivers every transaction that its ranges may have missed.
func (v *view) Low(name table.Name) table.Position {
	if at, ok := v.positions.Load(name); ok {
		return at.(table.Position)
	}
	return my.Beginning
}

func (v *view) High(ctx context.Context, name table.Name) (high table.Position, err error) {
	if at, ok := v.positions.Load(name); ok {
		return at.(table.Position), nil
	}
	err = v.session.Do(ctx, func(c *my.Conn) error { // the planner is busy with the next table
		end, err := c.End(ctx)
		high = end.Text() // a transaction is visible a moment before its GTID is
		return err
	})
	return high, err
}

func (v *view) Close() {
	v.planner.Close()
	for len(v.transactions) > 0 {
		(<-v.transactions).Close()
	}
}
