package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	pg "github.com/tailrace-cdc/tailrace/internal/postgres"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// sampledPages is about how many pages of a table are read to find even cuts.
const sampledPages = 2000

// interpolations holds, per type, the value that is step / steps of the way from low to high.
var interpolations = map[int64]string{
	pgtype.Int2OID: wholeStep, pgtype.Int4OID: wholeStep, pgtype.Int8OID: wholeStep,
	pgtype.NumericOID: numberStep, pgtype.Float4OID: numberStep + "::float4", pgtype.Float8OID: numberStep + "::float8",
	pgtype.DateOID: timeStep + "::date", pgtype.TimestampOID: timeStep + "::timestamp", pgtype.TimestamptzOID: timeStep,
}

const (
	numberStep = "(low::numeric + (high::numeric - low::numeric) * step / steps)"
	wholeStep  = "floor" + numberStep
	timeStep   = "(CASE WHEN isfinite(low::timestamptz) AND isfinite(high::timestamptz) THEN " +
		"low::timestamptz + (high::timestamptz - low::timestamptz) * step / steps END)"
)

// cutColumn cuts a column's values into ranges. The server picks, sorts and compares the cuts.
func (v *view) cutColumn(ctx context.Context, tx pgx.Tx, t *viewTable) ([][]string, error) {
	columns, unfit := pick("--split-by", []string{v.options.SplitBy}, t.Columns)
	if unfit != nil {
		return nil, unfit
	}

	// Without an index each range is a scan of the whole table, so there are few.
	var indexed bool
	err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_catalog.pg_index WHERE indrelid = $1::int8::oid AND indkey[0] = $2::int2 AND indisvalid AND indpred IS NULL)`,
		t.OID, columns[0].Number).Scan(&indexed)
	if err != nil {
		return nil, err
	}
	count := v.options.Mappers
	if indexed && count > 1 {
		count *= 8
	}
	if count == 1 {
		return nil, nil
	}

	candidates, err := v.cutsQuery(ctx, tx, t, columns[0], count)
	if err != nil {
		return nil, err
	}
	return pg.SelectValues[[]string](ctx, tx,
		"SELECT ARRAY[pg_catalog.format('%s', cut)] FROM (SELECT DISTINCT cut FROM ("+candidates+") c (cut) WHERE cut IS NOT NULL) c ORDER BY c.cut")
}

// cutsQuery returns a query for cuts: equal steps between a user's boundaries, or else quantiles.
func (v *view) cutsQuery(ctx context.Context, tx pgx.Tx, t *viewTable, column *pg.Column, count int) (string, error) {
	if interpolation, ok := interpolations[column.TypeOID]; ok && v.options.BoundaryQuery != "" {
		boundaries := snapshot.Subquery(v.options.BoundaryQuery)
		statement, err := tx.Conn().PgConn().Prepare(ctx, "", boundaries, nil)
		if err != nil {
			return "", err
		}
		if len(statement.Fields) != 2 {
			return "", snapshot.ErrBoundaries
		}
		return fmt.Sprintf("SELECT %s FROM (SELECT * FROM %s b LIMIT 1) b (low, high), (SELECT %d) n (steps), generate_series(1, steps - 1) step",
			interpolation, boundaries, count), nil
	}
	from := v.from(t, t.Relation)
	if (t.Kind == pg.Plain || t.Kind == pg.Partitioned) && v.options.Where == "" {
		sizes, err := measure(ctx, tx, t.Leaves())
		if err != nil {
			return "", err
		}
		var pages int64
		for _, s := range sizes {
			pages += s.Pages
		}
		from += fmt.Sprintf(" TABLESAMPLE SYSTEM (%g)", 100*sampledPages/float64(max(pages, sampledPages)))
	}
	return fmt.Sprintf(`SELECT DISTINCT ON (tile) cut FROM (SELECT %s, ntile(%d) OVER (ORDER BY %[1]s) FROM %[3]s WHERE %[1]s IS NOT NULL%[4]s) s (cut, tile)
		WHERE tile > 1 ORDER BY tile, cut`, pg.Identifier(column.Name), count, from, v.options.Filter()), nil
}
