package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/cdc"
	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// surveyLife is how long DDL that is kept out of the log, or a new grant, can go unnoticed.
const surveyLife = 30 * time.Second

// native is what decoding a table takes.
type native struct {
	layout   *my.Layout
	triggers []trigger
	// surveyedAt is the end of the log once the table had been described.
	surveyedAt my.Position
}

func nativeOf(t *cdc.Table) *native { return t.Native.(*native) }

type survey struct {
	*Source
	*my.Catalog
	conn    *my.Conn
	parents map[table.Name]*parent
}

// Survey implements cdc.Source.
func (s *Source) Survey(ctx context.Context) ([]*cdc.Table, error) {
	if !s.stale.Swap(false) && time.Since(s.surveyedAt) < surveyLife {
		return s.surveyed, nil
	}
	var tables []*cdc.Table
	s.surveyedAt = time.Time{}
	err := s.session.Do(ctx, func(c *my.Conn) (err error) {
		v := survey{Source: s, conn: c, parents: map[table.Name]*parent{}}
		if v.Catalog, err = s.server.ReadCatalog(ctx, c, s.options.Tables); err != nil {
			return err
		}
		for _, t := range v.Selected {
			described, err := v.describe(ctx, t)
			if my.Code(err) == mysql.ER_NO_SUCH_TABLE {
				continue
			} else if unfit := problem.From(err); unfit != nil {
				described = &cdc.Table{Name: t.Name, Problem: unfit.In(t.Name)}
			} else if err != nil {
				return err
			}
			tables = append(tables, described)
		}
		status, err := c.Status(ctx)
		for _, t := range tables {
			if t.Problem == nil {
				nativeOf(t).surveyedAt = status.Position
			}
		}
		if problem.IsTransient(err) { // Check reports the others
			return err
		}
		return nil
	})
	if err == nil {
		s.surveyed, s.surveyedAt = tables, time.Now()
	}
	return tables, err
}

func (v *survey) describe(ctx context.Context, t *my.Table) (*cdc.Table, error) {
	if unfit := checkKind(t); unfit != nil {
		return nil, unfit
	}
	described := &cdc.Table{Name: t.Name, Admitted: true}
	if unfit := v.options.Types.CheckExcluded(t.Name, t.ColumnNames(), (&my.Table{Columns: t.Key}).ColumnNames()); unfit != nil {
		return nil, unfit
	}
	var columns []*my.Column
	for _, column := range t.Columns {
		if v.options.Types.Excludes(t.Name, column.Name) {
			continue
		}
		if !column.Virtual {
			columns = append(columns, column)
			continue
		}
		described.Warnings = append(described.Warnings, problem.New("virtual column %s is left out, because the log does not always carry it", column.Name).
			Fix("compute it in queries, or make it STORED").In(t.Name).AsWarning())
	}
	layout, unfit := v.NewLayout(t, columns, v.options.Types)
	if unfit != nil {
		return nil, unfit
	}
	triggers, err := v.triggersOf(ctx, t.Name)
	if err != nil {
		return nil, err
	}
	shape := fmt.Sprintln(layout.Schema.Columns, layout.Schema.Key, triggers)
	for _, column := range t.Columns {
		shape += fmt.Sprintln(*column)
	}
	described.Schema, described.Fingerprint.Shape, described.Native = layout.Schema, cdc.Digest(shape), &native{layout: layout, triggers: triggers}
	return described, nil
}

func checkKind(t *my.Table) *problem.Problem {
	const instead = "copy it with tailrace backfill"
	unusual := slices.IndexFunc(t.Columns, func(c *my.Column) bool {
		return strings.HasPrefix(c.Type, "inet") || c.Type != "enum" && c.Type != "set" && strings.Contains(c.Declared, "/*")
	})
	switch {
	case t.Kind != "BASE TABLE":
		return problem.New("it is a %s, whose log tailrace cannot follow", strings.ToLower(strings.Replace(t.Kind, "VERSIONED", "VERSIONED TABLE", 1))).Fix(instead)
	case !slices.Contains([]string{"InnoDB", "MyISAM", "Aria"}, t.Engine) || t.Engine != "InnoDB" && t.Key == nil:
		return problem.New("its engine, %s, cannot give a copy that matches the log", t.Engine).Fix("ALTER TABLE %s ENGINE = InnoDB;  or %s", my.Qualified(t.Name), instead)
	case unusual >= 0:
		return problem.New("column %s is %s, which tailrace cannot read from the log", t.Columns[unusual].Name, t.Columns[unusual].Declared).
			Fix("change its type, or %s", instead)
	}
	return nil
}
