package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/state"
)

// LakeName returns the name of a source table in the lake.
func (p *Pipeline) LakeName(source table.Name) table.Name {
	return p.Sink.Spell(p.Mapping.Name(source))
}

// placeName is equal for tables that would be written to one place.
func (p *Pipeline) placeName(source table.Name) table.Name {
	if p.Topics != nil {
		return p.Topics.Place(source)
	}
	return p.LakeName(source)
}

// placeOf changes with the choices that a table must be vetted for.
func (p *Pipeline) placeOf(source table.Name) string {
	place := fmt.Sprint(p.placeName(source), p.Mapping.Partitioning(source))
	if p.History {
		place += fmt.Sprint(" with history ", p.Mapping.Partitioning(historyOf(source)))
	}
	return place
}

// checkMapping reports the choices that are for none of the selected tables.
func (p *Pipeline) checkMapping(sources []table.Name) problem.List {
	for _, source := range sources {
		if p.History {
			sources = append(sources, historyOf(source))
		}
	}
	return p.Mapping.Check(sources)
}

// clashes returns the problems of the tables that would share a lake table. One that has it already keeps it.
func (p *Pipeline) clashes(sources []table.Name, holds func(table.Name) bool) map[table.Name]*problem.Problem {
	wanted := map[table.Name][]table.Name{}
	for _, source := range sources {
		name := p.placeName(source)
		if wanted[name] = append(wanted[name], source); p.History {
			wanted[historyOf(name)] = append(wanted[historyOf(name)], source)
		}
	}
	problems := map[table.Name]*problem.Problem{}
	for name, rivals := range wanted {
		for i, source := range rivals {
			if len(rivals) > 1 && i != slices.IndexFunc(rivals, holds) {
				problems[source] = problem.New("it and %s would both be written to %s", rivals[(i+1)%len(rivals)], name).
					Fix("give one of them another name with --rename, or leave it out with --exclude").In(source)
			}
		}
	}
	return problems
}

// checkNames gives surveyed tables the problems of their clashes.
func (p *Pipeline) checkNames(tables []*cdc.Table, holds func(table.Name) bool) {
	var sources []table.Name
	for _, t := range tables {
		sources = append(sources, t.Name)
	}
	clashes := p.clashes(sources, holds)
	for _, t := range tables {
		if t.Problem == nil {
			t.Problem = clashes[t.Name]
		}
	}
}

// inspect is a sink's Check or Plan.
type inspect func(context.Context, lake.Layout) (lake.Version, error)

// vet reports why a source table cannot be copied into the lake, or into its topic. It changes nothing.
func (p *Pipeline) vet(ctx context.Context, source *table.Schema, pipeline string) error {
	if p.Topics != nil {
		return p.Topics.Vet(ctx, source.Name)
	}
	_, err := p.place(ctx, p.Sink.Check, source.Name, p.mirrorLayout(source), pipeline)
	if err == nil && p.History {
		_, err = p.placeHistory(ctx, p.Sink.Check, source, nil, pipeline)
	}
	return err
}

// plan returns the version that a copy of a source table will replace.
func (p *Pipeline) plan(ctx context.Context, source *table.Schema, pipeline string) (lake.Version, error) {
	target, err := p.place(ctx, p.Sink.Plan, source.Name, p.mirrorLayout(source), pipeline)
	if err == nil {
		err = p.rollForward(ctx, target)
	}
	return target, err
}

// keepFields gives a table's columns the ids that they had in the lake before it was altered.
func (p *Pipeline) keepFields(ctx context.Context, source *table.Schema, fields map[string]table.FieldID) (*table.Schema, error) {
	if fields == nil {
		return source, nil
	}
	head, err := p.Sink.Head(ctx, p.LakeName(source.Name))
	if head.Schema == nil {
		return source, err
	}
	wanted := source.As(source.Name)
	for i, column := range wanted.Columns {
		wanted.Columns[i].ID = fields[column.Name]
	}
	return lake.Inherit(source, lake.Sources(wanted, head.Schema.Columns), head.Schema.Columns), nil
}

func (p *Pipeline) mirrorLayout(source *table.Schema) lake.Layout {
	return lake.Layout{Schema: &table.Schema{Name: p.LakeName(source.Name), Columns: source.Columns, Key: source.Key}, Partitioning: p.Mapping.Partitioning(source.Name)}
}

// place refuses a layout that cannot be, and a lake table that is someone else's.
func (p *Pipeline) place(ctx context.Context, look inspect, source table.Name, layout lake.Layout, pipeline string) (head lake.Version, err error) {
	if unfit := layout.Partitioning.Check(layout.Schema); unfit != nil {
		return head, unfit.In(source)
	}
	head, err = look(ctx, layout)
	if unfit, other := ofTable(err); unfit != nil {
		return head, unfit.In(source)
	} else if other != nil {
		return head, fmt.Errorf("%s: %w", source, err)
	}
	var theirs *problem.Problem
	switch name, stamp := layout.Schema.Name, head.Stamp; {
	case head.ID == "" || p.Overwrite:
		return head, nil
	case !head.Ours:
		theirs = problem.New("the lake's %s holds files or rows that tailrace did not make", name)
	case stamp.Source != "" && stamp.Source != source.String():
		theirs = problem.New("the lake's %s is a copy of %s", name, stamp.Source)
	case stamp.Pipeline != "" && !state.SameLake(stamp.Pipeline, pipeline) && !strings.HasPrefix(head.Dir, p.Store.Root+"/"):
		theirs = problem.New("the lake's %s is kept by a pipeline with another --dest", name)
	default:
		return head, nil
	}
	return head, theirs.Fix("choose another --dest, --namespace or --rename, or replace it with --overwrite").In(source)
}

// ofTable separates the errors that a person must mend for one table from all others.
func ofTable(err error) (*problem.Problem, error) {
	if p := problem.From(err); p != nil && !problem.IsTransient(err) {
		return p, nil
	}
	return nil, err
}
