package mysql

import (
	"context"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// cut is where a range starts: a literal for each of the leading columns. Only the server compares them.
type cut = []string

// planner finds the cuts of one table.
type planner struct {
	conn    *my.Conn
	from    string
	filter  string
	columns []*my.Column
}

func (v *view) plannerOf(t *viewTable) planner {
	p := planner{from: my.Qualified(t.Name), filter: v.options.Filter(), columns: t.Key[:t.Ordered]}
	if v.options.Query != "" {
		p.from = snapshot.Subquery(v.options.Query) + " q"
	}
	// Unless all ranges are of one moment, a row must not move between them unlogged.
	if oneMoment := v.transactions != nil; v.options.SplitBy != "" && (oneMoment || t.logsMoves && !v.asText) {
		p.columns, _ = snapshot.Pick("", []string{v.options.SplitBy}, t.Columns, t.ColumnNames())
	}
	if i := slices.IndexFunc(p.columns, func(column *my.Column) bool { return literalSQL(column) == "" }); i >= 0 {
		p.columns = p.columns[:i]
	}
	if t.exact {
		p.columns = nil
	}
	return p
}

func (p planner) basis() (basis string) {
	for _, column := range p.columns {
		basis += fmt.Sprintln(column.Name, column.Declared, column.Collation)
	}
	return basis
}

func (v *view) Plan(ctx context.Context, name table.Name) (plan *snapshot.Plan, err error) {
	t := v.tables[name]
	if t == nil {
		return nil, snapshot.ErrChanged
	}
	p := v.plannerOf(t)
	if plan = (&snapshot.Plan{Basis: p.basis(), Cuts: make([][]cut, 1)}); len(p.columns) == 0 {
		return plan, nil
	} else if v.options.Cuts != nil {
		plan.Cuts[0] = v.options.GivenCuts()
		return plan, nil
	}
	return plan, v.planner.Do(ctx, func(c *my.Conn) error {
		p.conn = c
		plan.Cuts[0], err = v.findCuts(ctx, p, t)
		return v.refusal(err)
	})
}

// literal matches all that literalSQL gives. A stored plan can make the server run nothing else.
var literal = regexp.MustCompile(`^(-?[\d.]+|'[\w :.-]*'|x'\w*'|_\w+ x'\w*' COLLATE \w+)$`)

func (v *view) Ranges(name table.Name, plan *snapshot.Plan) (ranges []snapshot.Range, err error) {
	t := v.tables[name]
	if t == nil {
		return nil, snapshot.ErrChanged
	}
	p, list := v.plannerOf(t), selectList(t.layout, v.asText)
	malformed := func(at cut) bool {
		return len(at) == 0 || len(at) > len(p.columns) || slices.ContainsFunc(at, func(text string) bool { return !literal.MatchString(text) })
	}
	if plan.Basis != p.basis() || len(plan.Cuts) != 1 || slices.ContainsFunc(plan.Cuts[0], malformed) {
		return nil, snapshot.ErrReplanned
	}
	for _, condition := range p.conditions(plan.Cuts[0]) {
		ranges = append(ranges, snapshot.Range{Table: name, Query: "SELECT " + list + " FROM " + p.from + " WHERE " + condition + p.filter})
	}
	return ranges, nil
}

// selectList names each column, since * leaves out the invisible ones.
func selectList(layout *my.Layout, asText bool) string {
	list := make([]string, len(layout.Columns))
	for i, column := range layout.Columns {
		if list[i] = my.Identifier(column.Name); column.Class() == my.Text && layout.Schema.Columns[i].Type.Kind == table.Binary {
			list[i] = "CAST(" + list[i] + " AS BINARY)"
		} else if asText {
			list[i] = textOf(list[i], column)
		}
	}
	return strings.Join(list, ", ")
}

// literalSQL returns SQL that spells a column's value as a literal, or "" if those would not compare as the values sort.
func literalSQL(column *my.Column) string {
	name := my.Identifier(column.Name)
	switch class := column.Class(); {
	case class == my.Integer && column.Type != "year" || class == my.Decimal:
		return "CONCAT(" + name + ")"
	case class == my.Date || class == my.Datetime || class == my.Timestamp || column.Type == "uuid":
		return "QUOTE(" + name + ")"
	case class == my.Binary && strings.HasSuffix(column.Type, "binary"):
		return "CONCAT('x''', HEX(" + name + "), '''')"
	case class == my.Text && strings.HasSuffix(column.Type, "char"):
		return "CONCAT('_', CHARSET(" + name + "), ' x''', HEX(" + name + "), ''' COLLATE ', COLLATION(" + name + "))"
	}
	return ""
}

// compare returns a condition on the columns as a whole. MySQL would use no index for (a, b) < (1, 2).
func (p planner) compare(at cut, operator string) string {
	last := len(at) - 1
	condition := my.Identifier(p.columns[last].Name) + " " + operator + " " + at[last]
	for i, literal := range slices.Backward(at[:last]) {
		condition = fmt.Sprintf("%s %s %s OR %[1]s = %[3]s AND (%s)", my.Identifier(p.columns[i].Name), operator[:1], literal, condition)
	}
	return "(" + condition + ")"
}

func (p planner) conditions(cuts []cut) []string {
	if len(cuts) == 0 {
		return []string{"true"}
	}
	conditions := []string{p.compare(cuts[0], "<")}
	for i, next := range cuts[1:] {
		conditions = append(conditions, p.compare(cuts[i], ">=")+" AND "+p.compare(next, "<"))
	}
	if conditions = append(conditions, p.compare(cuts[len(cuts)-1], ">=")); !p.columns[0].NotNull {
		conditions = append(conditions, my.Identifier(p.columns[0].Name)+" <=> NULL")
	}
	return conditions
}

func (v *view) findCuts(ctx context.Context, p planner, t *viewTable) ([]cut, error) {
	indexed, integer := slices.Contains(t.Indexed, p.columns[0]), p.columns[0].Class() == my.Integer
	if v.options.BoundaryQuery != "" && integer {
		return p.equalSteps(ctx, v.options.BoundaryQuery, v.options.Mappers)
	}
	if !indexed { // each range is a scan of the whole table, so there are few
		rows, err := p.conn.Query(ctx, "SELECT count(*) FROM "+p.from+" WHERE true"+p.filter)
		if err != nil {
			return nil, err
		}
		count, _ := strconv.ParseInt(rows[0][0], 10, 64)
		return p.walk(ctx, count/int64(v.options.Mappers)+1)
	}
	// The catalog's sizes can be a day old, while the optimizer's count follows the table.
	rows, err := p.estimate(ctx, "true")
	if err != nil {
		return nil, err
	}
	const usualRowBytes = 200
	count := snapshot.RangeCount(max(t.Bytes, rows*usualRowBytes/2), v.options.Mappers)
	if count == 1 {
		return nil, nil
	}
	step := rows/count + 1
	if integer {
		if cuts, even, err := p.bisect(ctx, step); even || err != nil {
			return cuts, err
		}
	}
	return p.walk(ctx, step)
}

// walk steps through the rows in order, which gives even ranges for any key at the cost of reading the index.
func (p planner) walk(ctx context.Context, step int64) (cuts []cut, err error) {
	var names, literals []string
	for _, column := range p.columns {
		names, literals = append(names, my.Identifier(column.Name)), append(literals, literalSQL(column))
	}
	list := strings.Join(names, ", ")
	for after := names[0] + " IS NOT NULL"; ; after = p.compare(cuts[len(cuts)-1], ">") {
		rows, err := p.conn.Query(ctx, fmt.Sprintf("SELECT %s FROM (SELECT %s FROM %s WHERE %s%s ORDER BY %[2]s LIMIT 1 OFFSET %[6]d) c",
			strings.Join(literals, ", "), list, p.from, after, p.filter, step))
		if len(rows) == 0 {
			return cuts, err
		}
		cuts = append(cuts, rows[0])
	}
}

// estimate asks the optimizer, which dives into the index and reads no rows.
func (p planner) estimate(ctx context.Context, condition string) (int64, error) {
	explain, column := "EXPLAIN FORMAT=TRADITIONAL", 9
	if p.conn.MariaDB {
		explain, column = "EXPLAIN", 8
	}
	plan, err := p.conn.Query(ctx, explain+" SELECT * FROM "+p.from+" WHERE "+condition)
	if err != nil {
		return 0, err
	}
	rows, _ := strconv.ParseInt(plan[0][column], 10, 64) // NULL means that no row can match
	return rows, nil
}

// bounds returns the two integers that a query selects, or nils for NULLs.
func (p planner) bounds(ctx context.Context, query string) (low, high *big.Int, err error) {
	rows, err := p.conn.Query(ctx, query)
	if len(rows) == 0 {
		return nil, nil, err
	}
	if len(rows[0]) != 2 {
		return nil, nil, snapshot.ErrBoundaries
	}
	low, _ = new(big.Int).SetString(rows[0][0], 10)
	high, _ = new(big.Int).SetString(rows[0][1], 10)
	return low, high, nil
}

func between(low, high *big.Int, step, steps int) *big.Int {
	at := new(big.Int).Sub(high, low)
	return at.Add(low, at.Div(at.Mul(at, big.NewInt(int64(step))), big.NewInt(int64(steps))))
}

func (p planner) equalSteps(ctx context.Context, boundaries string, count int) (cuts []cut, err error) {
	low, high, err := p.bounds(ctx, snapshot.Subquery(boundaries))
	for step := 1; step < count && low != nil && high != nil && low.Cmp(high) < 0; step++ {
		cuts = append(cuts, cut{between(low, high, step, count).String()})
	}
	return cuts, err
}

// bisect halves an integer column's range until each part has few enough rows.
// It gives up if one value has too many, as the first column of a composite key can.
func (p planner) bisect(ctx context.Context, step int64) (cuts []cut, even bool, err error) {
	name := my.Identifier(p.columns[0].Name)
	least, greatest, err := p.bounds(ctx, fmt.Sprintf("SELECT min(%s), max(%[1]s) FROM %s", name, p.from))
	if least == nil {
		return nil, true, err
	}
	var gathered int64
	var split func(low, high *big.Int) bool
	split = func(low, high *big.Int) bool {
		var rows int64
		if rows, err = p.estimate(ctx, fmt.Sprintf("%s BETWEEN %s AND %s", name, low, high)); rows > 2*step {
			middle := between(low, high, 1, 2)
			return low.Cmp(high) < 0 && split(low, middle) && split(middle.Add(middle, big.NewInt(1)), high)
		}
		if gathered += rows; gathered > 2*step {
			cuts, gathered = append(cuts, cut{low.String()}), rows
		}
		return err == nil
	}
	even = split(least, greatest)
	return cuts, even, err
}
