package pipeline

import (
	"context"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/state"
)

// Report is what Check found.
type Report struct {
	Selected int `json:"selected"`
	// Ready lists the selected tables that can be followed.
	Ready []table.Name `json:"ready"`
	// Problems stop Run, unless they are warnings. Skipped holds those that only park a table.
	Problems problem.List `json:"problems"`
	Skipped  problem.List `json:"parked"`
}

// Check finds all that would stop Run or park a table. It changes nothing. The destination is optional.
func (p *Pipeline) Check(ctx context.Context) (Report, error) {
	w := &writer{Pipeline: p, state: state.None()}
	if p.Sink != nil {
		var err error
		if w.state, err = state.Open(ctx, p.Store); err != nil {
			return Report{}, err
		}
	}
	w.source = p.Changes(w.state.Current.Pipeline)
	defer w.source.Close()
	return w.check(ctx)
}

func (w *writer) check(ctx context.Context) (Report, error) {
	report := Report{Ready: []table.Name{}, Problems: problem.List{}, Skipped: problem.List{}}
	checkpoint, _, err := w.state.WithRequests(ctx)
	if err != nil {
		return report, err
	}
	found, err := w.source.Check(ctx, resumePoint(checkpoint))
	if err != nil {
		return report, err
	}
	report.Problems = append(report.Problems, found...)
	if w.Sink != nil {
		report.Problems = report.Problems.With(w.Store.CheckWritable(ctx))
	}
	tables, err := w.source.Survey(ctx)
	if err != nil {
		return report, err
	}
	for _, t := range tables {
		unfit := t.Problem
		if unfit == nil && w.Sink != nil && !checkpoint.Has(t.Name) {
			_, err := w.plan(ctx, t.Schema)
			if unfit = problem.From(err); unfit == nil && err != nil {
				return report, err
			}
		}
		switch {
		case unfit == nil:
			report.Ready = append(report.Ready, t.Name)
			report.Problems = append(report.Problems, t.Warnings...)
		case w.Tables.Names(t.Name) && (!checkpoint.Has(t.Name) || !checkpoint.Streams()): // a running pipeline must go on
			report.Problems = append(report.Problems, unfit)
		default:
			report.Skipped = append(report.Skipped, unfit)
		}
	}
	if report.Selected = len(tables); len(report.Ready) == 0 && !checkpoint.Streams() && report.Problems.Err() == nil {
		report.Problems = append(report.Problems, problem.New("there is no table to follow").Fix("select or publish a table that can be followed"))
	}
	return report, nil
}

func resumePoint(checkpoint state.Checkpoint) cdc.Resume {
	if !checkpoint.Streams() {
		return cdc.Resume{}
	}
	return cdc.Resume{Anchor: checkpoint.Source, From: checkpoint.Position}
}

// plan returns the version that a copy will replace, unless that is someone else's.
func (p *Pipeline) plan(ctx context.Context, schema *table.Schema) (lake.Version, error) {
	target, err := p.Sink.Plan(ctx, schema)
	if err == nil && target.ID != "" && !target.Ours && !p.Overwrite {
		err = problem.New("the lake has a table of this name that tailrace did not make").Fix("choose another --dest, or replace it with --overwrite").In(schema.Name)
	}
	return target, err
}

// SetupScript returns what the source's administrator must run.
func (p *Pipeline) SetupScript(ctx context.Context) (string, error) {
	source := p.Changes(state.None().Current.Pipeline)
	defer source.Close()
	return source.SetupScript(ctx)
}
