package sinks

import (
	"context"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
	"github.com/tailrace-cdc/tailrace/state"
)

// Topics takes a source's changes as they come, for workers to fold. Saving a checkpoint commits them. One goroutine may use it.
type Topics interface {
	state.Keeper
	// Check reports all that stands in the way of Claim, and Vet of a table's Begin. They change nothing.
	Check(ctx context.Context) (problem.List, error)
	Vet(ctx context.Context, name table.Name) error
	// Place is equal for tables that would share a topic.
	Place(name table.Name) table.Name

	// Open goes back to the last checkpoint.
	Open(ctx context.Context, source cdc.Source) error
	// Prepare makes a table's topic if there is none, for Resume or Begin. Like Vet, it may be called for many tables at once.
	Prepare(ctx context.Context, name table.Name) error
	// Resume returns a streaming table's topic with the origin of its changes, or why it must be copied again.
	Resume(name table.Name) (Topic, cdc.Origin, error)
	// Begin starts a copy. The same worker will have the table and its family.
	Begin(ctx context.Context, t *cdc.Table, family []table.Name) (Topic, error)
	// Cut says that all tables' changes up to one point of the log have been written.
	Cut()
	// Relieve is called often, so that a long wait for the next checkpoint does no harm.
	Relieve(ctx context.Context) error
	Close()
}

// Topic is one table from the beginning of a copy. Its writers and Echo may be used from other goroutines.
type Topic interface {
	// NewWriter returns one for the rows of the copy, which is of about the given position.
	NewWriter(at table.Position) snapshot.Writer
	Write(ctx context.Context, changes *cdc.Changes) error
	// Echo is given again, in order and after the rows, each batch that was written before Copied.
	// The rows hold its changes before from, and may hold those before past.
	Echo(ctx context.Context, changes *cdc.Changes, from, past int) error
	// Copied says that the rows and the changes so far are the table at a boundary.
	Copied(ctx context.Context, at table.Position) error
	Alter(ctx context.Context, a *cdc.Alteration) error
	// Hold says whether the next boundary may be no moment of the table.
	Hold(ctx context.Context, held bool) error
	// Stop says that nothing more follows. Abandon also says what became of the columns.
	Stop(ctx context.Context, cause string)
	Abandon(ctx context.Context, lineage *cdc.Alteration, cause string)
	// Beside reports whether the same worker has another.
	Beside(other Topic) bool
}
