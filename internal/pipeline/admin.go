package pipeline

import (
	"context"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/state"
)

func (d Destination) openState(ctx context.Context) (*state.Store, error) {
	store, err := state.Open(ctx, d.Store)
	if err == nil && !store.Exists() {
		err = problem.New("tailrace run has never written to %s", d.Store.Root).Fix("check --dest")
	}
	return store, err
}

// Resync asks for new copies of the pipeline's tables that match any pattern, or of all, and returns them.
// A running pipeline starts within a second, and a stopped one at its next start.
func (d Destination) Resync(ctx context.Context, patterns []table.Pattern) ([]table.Name, error) {
	store, err := d.openState(ctx)
	if err != nil {
		return nil, err
	}
	var names []table.Name
	for _, t := range store.Current.Tables {
		names = append(names, t.Name)
	}
	selection := table.Selection{Include: patterns}
	if err := selection.Check(names, "name a table that the pipeline follows").Err(); err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name table.Name) bool { return !selection.Has(name) })
	_, err = store.Send(ctx, state.Request{Tables: names})
	return names, err
}

func keepsVersions(kind string) bool { return strings.HasPrefix(kind, "Iceberg") }

// Moment returns the latest versions of the pipeline's tables that are one moment of the source.
func (d Destination) Moment(ctx context.Context) (state.Moment, error) {
	store, err := d.openState(ctx)
	switch {
	case err != nil:
		return state.Moment{}, err
	case !keepsVersions(store.Current.Lake):
		err = problem.New("plain files have no earlier versions to read").Fix("see the position in each table's _tailrace.json, or use --format iceberg")
	case len(store.Current.Moment.Tables) == 0:
		err = problem.New("no table is streaming").Fix("wait for the first copy to end")
	}
	return store.Current.Moment, err
}

// Drop removes what the pipeline keeps on the source, and returns the names. The lake's tables stay.
func (p *Pipeline) Drop(ctx context.Context) ([]string, error) {
	store, err := p.openState(ctx)
	if err != nil {
		return nil, err
	}
	unlock, err := lockDir(p.StateDir)
	if err != nil {
		return nil, err
	}
	defer unlock()
	source := p.Changes(store.Current.Pipeline)
	defer source.Close()
	dropped, err := source.Drop(ctx, store.Current.Source)
	if err == nil {
		err = store.Claim(ctx, store.Current.Lake, false)
	}
	if err != nil {
		return nil, err
	}
	if err := store.Save(ctx, store.Current.Detached()); err != nil {
		return dropped, err
	}
	return dropped, store.PruneCopies(ctx)
}
