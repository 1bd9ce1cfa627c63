package snapshot

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/internal/failpoint"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Writer takes one mapper's share of one table.
type Writer interface {
	Write(ctx context.Context, batch *table.Batch) error
	// Close makes the rows durable, or discards them if ctx has ended.
	Close(ctx context.Context) error
}

// Job is the copy of one table.
type Job struct {
	Name table.Name
	// Context ends this job alone.
	Context   context.Context
	NewWriter func() Writer
	// Progress and Done may be called from any goroutine. Done comes last, and exactly once.
	Progress func(Progress)
	Done     func(Progress, error)
}

// Progress is how far a job has come.
type Progress struct {
	Rows, Clamped      int64
	Ranges, RangesDone int
}

// Pool limits how many ranges are read at a time, over all copies.
type Pool chan struct{}

// NewPool returns a pool of mappers.
func NewPool(mappers int) Pool { return make(Pool, mappers) }

// Copy runs the jobs, small tables first. A mapper that finds a table's ranges all taken
// goes on to the next table. A job that fails stops no other.
func (pool Pool) Copy(view View, jobs []Job) {
	jobs = slices.SortedStableFunc(slices.Values(jobs), func(a, b Job) int { return cmp.Compare(view.Size(a.Name), view.Size(b.Name)) })
	queue := make(chan *running)
	var mappers sync.WaitGroup
	for range cap(pool) {
		mappers.Go(func() {
			mapper := view.NewMapper()
			defer mapper.Close()
			for run := range queue {
				pool.share(mapper, run)
			}
		})
	}
	for _, job := range jobs {
		run := plan(view, job)
		shares := max(1, min(cap(pool), len(run.ranges)))
		run.shares.Store(int64(shares))
		for range shares {
			queue <- run
		}
	}
	close(queue)
	mappers.Wait()
}

// running is a job in progress.
type running struct {
	Job
	ctx    context.Context
	fail   context.CancelCauseFunc
	ranges chan Range
	shares atomic.Int64 // that have yet to end

	mu       sync.Mutex
	progress Progress
}

func plan(view View, job Job) *running {
	run := &running{Job: job}
	run.ctx, run.fail = context.WithCancelCause(job.Context)
	ranges, err := view.Ranges(run.ctx, job.Name)
	if err != nil {
		run.fail(err)
	}
	run.ranges = make(chan Range, len(ranges))
	for _, r := range ranges {
		run.ranges <- r
	}
	close(run.ranges)
	run.report(Progress{Ranges: len(ranges)})
	return run
}

func (run *running) report(more Progress) {
	run.mu.Lock()
	defer run.mu.Unlock()
	p := &run.progress
	p.Rows, p.Clamped, p.Ranges, p.RangesDone = p.Rows+more.Rows, p.Clamped+more.Clamped, p.Ranges+more.Ranges, p.RangesDone+more.RangesDone
	run.Progress(*p)
}

// share reads ranges into one writer while there are any, so files are cut by size and not by range.
func (pool Pool) share(mapper Mapper, run *running) {
	writer := run.NewWriter()
	for r := range run.ranges {
		if run.ctx.Err() != nil {
			break
		}
		if err := pool.read(mapper, run, r, writer); err != nil {
			run.fail(err)
		}
	}
	if err := writer.Close(run.ctx); err != nil {
		run.fail(err)
	}
	if run.shares.Add(-1) == 0 {
		run.Done(run.progress, context.Cause(run.ctx))
		run.fail(nil)
	}
}

func (pool Pool) read(mapper Mapper, run *running, r Range, writer Writer) error {
	pool <- struct{}{}
	defer func() { <-pool }()
	clamped, err := mapper.Read(run.ctx, r, func(batch *table.Batch) error {
		failpoint.Reach("snapshot")
		run.report(Progress{Rows: int64(batch.Len())})
		return writer.Write(run.ctx, batch)
	})
	if err == nil {
		run.report(Progress{Clamped: clamped, RangesDone: 1})
	}
	return err
}
