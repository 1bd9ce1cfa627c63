package verify

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/digest"
	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/sinks"
	"github.com/tailrace-cdc/tailrace/state"
)

var errUnsettled = problem.New("it was being copied, altered or truncated each time").Fix("verify it again once it streams")

// subject is a table in one comparison.
type subject struct {
	Result
	schema *table.Schema
	phase  state.Phase
	daemon *daemon

	number   int
	head     lake.Version
	contents lake.Contents
	hasher   digest.Hasher
	labelled []int
	longest  int

	failed sync.Once
	// passing reports that its Problem may be gone by the next comparison.
	passing bool
	shown   int
}

func (t *subject) fail(cause error) {
	t.failed.Do(func() {
		t.passing = errors.Is(cause, errUnsettled) || problem.IsTransient(cause) || errors.Is(cause, fs.ErrNotExist) || errors.Is(cause, sinks.ErrConflict)
		if t.Problem = problem.From(cause); t.Problem == nil {
			t.Problem = problem.New("%v", cause).Fix("verify it again; if a file of the lake is lost or damaged, run tailrace resync")
		}
		t.Problem = t.Problem.In(t.Name)
	})
}

// comparison is one reading of source and lake.
type comparison struct {
	*Verifier
	daemons  daemons
	subjects []*subject
	ledger   *ledger
}

func (c *comparison) run(ctx context.Context) (err error) {
	err = c.daemons.startWatches(ctx, c.Remote)
	watching := c.daemons.watching()
	for _, d := range watching {
		defer d.watch.close(ctx, true)
	}
	if err != nil {
		return err
	}
	if err := c.pinVersions(ctx); err != nil || len(c.subjects) == 0 {
		return err
	}
	defer c.ledger.file.Close()
	readers, reading := errgroup.WithContext(ctx)
	readers.Go(func() error { return c.readSource(reading) })
	readers.Go(func() error {
		if err := c.readLake(reading); err != nil {
			return err
		}
		return storage.Each(watching, func(d *daemon) error { return d.watch.tell(reading, state.Release) })
	})
	if err := readers.Wait(); err != nil || !slices.ContainsFunc(c.ledger.balances[:], func(balance uint64) bool { return balance != 0 }) {
		return err
	}
	if err := storage.Each(c.daemons, func(d *daemon) error { return d.accountForChanges(ctx, c) }); err != nil {
		return err
	}
	return c.judge(ctx)
}

// pinVersions chooses the lake's versions, which must be older than the view of the source.
func (c *comparison) pinVersions(ctx context.Context) (err error) {
	settled := func(t *subject) bool { return t.Problem != nil || t.Cause != "" }
	_ = storage.Each(slices.DeleteFunc(slices.Clone(c.subjects), settled), func(t *subject) error {
		if err := c.pin(ctx, t); err != nil {
			t.fail(err)
		}
		return nil
	})
	var rows int64
	c.subjects = slices.DeleteFunc(c.subjects, settled)
	for i, t := range c.subjects {
		t.number, t.hasher, rows = i, digest.NewHasher(t.schema), rows+t.contents.Rows()
		t.labelled, t.longest = labelColumns(t.schema)
	}
	if len(c.subjects) == 0 {
		return nil
	}
	if c.ledger, err = newLedger(c.StateDir, rows); err != nil {
		return problem.New("there is no room for the rows' hashes: %v", err).Fix("give a --state-dir that can be written")
	}
	return nil
}

func (c *comparison) pin(ctx context.Context, t *subject) (err error) {
	switch t.head, err = c.Sink.Head(ctx, c.LakeName(t.Name)); {
	case err != nil:
	case t.head.Schema == nil && t.head.ID == "":
		t.Cause = "the lake has no such table"
	case t.head.Schema != nil && table.SameColumns(t.head.Schema.Columns, t.schema.Columns):
		t.contents, err = c.Sink.Contents(ctx, t.head)
	default:
		t.Cause, t.passing = "the lake has other columns, or was made with other --type, --exclude-column or --columns", t.daemon.watch != nil
	}
	return err
}

func (c *comparison) found(t *subject, kind Kind, rows int64, label []byte) {
	if t.Counts[kind] += rows; c.Limit == 0 || t.shown < c.Limit {
		t.shown++
		c.Found(Difference{t.Name, kind, rows, t.readLabel(label)})
	}
}
