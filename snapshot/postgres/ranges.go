package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	pg "github.com/tailrace-cdc/tailrace/internal/postgres"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// part is some rows of a relation or query.
type part struct{ from, condition string }

func (v *view) Ranges(ctx context.Context, name table.Name) ([]snapshot.Range, error) {
	t := v.tables[name]
	if t == nil {
		return nil, snapshot.ErrChanged
	}
	var parts []part
	err := v.read(ctx, v.planner, func(tx pgx.Tx) (err error) {
		if v.options.SplitBy != "" {
			parts, err = v.splitByColumn(ctx, tx, t)
		} else {
			parts, err = v.splitByPages(ctx, tx, t)
		}
		return err
	})
	var ranges []snapshot.Range
	for _, p := range parts {
		ranges = append(ranges, snapshot.Range{Table: name, Query: "SELECT " + t.selectList + " FROM " + p.from + " WHERE " + p.condition + v.options.Filter()})
	}
	return ranges, err
}

// from returns a member of a table's family under the table's name, which --where may use.
func (v *view) from(t *viewTable, member *pg.Relation) string {
	if v.options.Query != "" {
		return snapshot.Subquery(v.options.Query) + " q"
	}
	return member.From() + " AS " + pg.Identifier(t.Table)
}

type size struct{ Pages, Bytes int64 }

// measure returns the sizes on disk, which unlike relpages are never stale.
func measure(ctx context.Context, tx pgx.Tx, relations []*pg.Relation) ([]*size, error) {
	oids := make([]int64, len(relations))
	for i, relation := range relations {
		oids[i] = relation.OID
	}
	return pg.Select[size](ctx, tx, `
		SELECT coalesce(pg_catalog.pg_relation_size(id::oid), 0) / pg_catalog.current_setting('block_size')::int8,
			coalesce(pg_catalog.pg_table_size(id::oid), 0)
		FROM pg_catalog.unnest($1::int8[]) WITH ORDINALITY r (id, place) ORDER BY place`, oids)
}

// splitByPages cuts each partition into ranges of pages, which no distribution of keys can skew.
func (v *view) splitByPages(ctx context.Context, tx pgx.Tx, t *viewTable) ([]part, error) {
	leaves := t.Leaves()
	if slices.ContainsFunc(leaves, func(leaf *pg.Relation) bool { return leaf.Filenode == 0 }) { // a view, query or foreign table
		return []part{{v.from(t, t.Relation), "true"}}, nil
	}
	sizes, err := measure(ctx, tx, leaves)
	if err != nil {
		return nil, err
	}
	// Rights on a partitioned table do not reach its partitions; page ranges of the whole work too.
	if t.Kind == pg.Partitioned && slices.ContainsFunc(leaves, func(leaf *pg.Relation) bool { return !leaf.Reachable || !leaf.Readable || leaf.Filtered }) {
		var whole size
		for _, s := range sizes {
			whole = size{max(whole.Pages, s.Pages), whole.Bytes + s.Bytes}
		}
		leaves, sizes = []*pg.Relation{t.Relation}, []*size{&whole}
	}
	var parts []part
	for i, leaf := range leaves {
		for _, condition := range pageRanges(sizes[i].Pages, snapshot.RangeCount(sizes[i].Bytes, v.options.Mappers)) {
			parts = append(parts, part{v.from(t, leaf), condition})
		}
	}
	return parts, nil
}

func pageRanges(pages, count int64) []string {
	if count = min(count, pages); count <= 1 {
		return []string{"true"}
	}
	var cuts []string
	for i := int64(1); i < count; i++ {
		cuts = append(cuts, fmt.Sprintf("'(%d,0)'::pg_catalog.tid", pages*i/count))
	}
	return snapshot.Between("ctid", cuts)
}
