package export

import (
	"cmp"
	"context"
	"iter"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/dataset"
	"github.com/tailrace-cdc/tailrace/internal/failpoint"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// read passes each file's rows to visit, with its encoder. Unless they are to be staged with their origin, it does so in order.
func (e *export) read(ctx context.Context, wire Wire, staged bool, visit func(*encoder, dataset.Rows) error) error {
	defer e.progress.CopyEnded(e.target.Name)
	var mu sync.Mutex
	progress := snapshot.Progress{Ranges: len(e.input.Parts)}
	report := func(rows, bytes, files int) {
		mu.Lock()
		defer mu.Unlock()
		progress.Rows, progress.RangesDone = progress.Rows+int64(rows), progress.RangesDone+files
		e.result.Bytes += int64(bytes)
		e.progress.Copying(e.target.Name, progress)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(e.Writers)
	var last chan struct{}
	for i, part := range e.input.Parts {
		before, done := last, make(chan struct{})
		last = done
		awaitTurn := func() error {
			if before != nil && !staged {
				select {
				case <-before:
				case <-ctx.Done():
				}
			}
			return ctx.Err()
		}
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			file, err := e.input.Open(ctx, part, e.want)
			if err != nil {
				return err
			}
			defer file.Close()
			defer report(0, 0, 1)
			enc, err := e.newEncoder(file, i, wire, staged)
			if err != nil {
				return err
			}
			for rows, err := range file.Rows {
				if err = cmp.Or(awaitTurn(), err); err == nil {
					err = visit(enc, rows)
				}
				if err != nil {
					return err
				}
				report(rows.Len(), rows.Size(), 0)
			}
			if err = awaitTurn(); err == nil {
				close(done)
			}
			return err
		})
	}
	err := group.Wait()
	e.result.Read = progress.Rows
	return err
}

// pump has the readers make chunks, and some writers take them. A chunk is valid until its writer takes the next.
func (e *export) pump(ctx context.Context, writers int, staged bool, write func(context.Context, iter.Seq[*Chunk]) error) error {
	full, spare := make(chan *Chunk, writers), sync.Pool{New: func() any { return new(Chunk) }}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(full)
		bulk, _ := e.tx.Wires()
		return e.read(ctx, bulk, staged, func(enc *encoder, rows dataset.Rows) error {
			chunk := spare.Get().(*Chunk)
			if err := enc.encode(chunk, rows); err != nil {
				return err
			}
			select {
			case full <- chunk:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	for range writers {
		group.Go(func() error {
			return write(ctx, func(yield func(*Chunk) bool) {
				for chunk := range full {
					if failpoint.Reach("chunk"); !yield(chunk) {
						return
					}
					spare.Put(chunk)
				}
			})
		})
	}
	return group.Wait()
}

// load has the transaction itself write all rows into a table.
func (e *export) load(ctx context.Context, into string) error {
	return e.pump(ctx, 1, false, func(ctx context.Context, chunks iter.Seq[*Chunk]) error { return e.tx.Load(ctx, into, chunks) })
}
