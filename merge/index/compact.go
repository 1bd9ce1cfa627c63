package index

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// Runs are merged when there are this many of about one size, so their number grows with the logarithm of the rows.
const (
	fewestMerged = 4
	mostMerged   = 64
)

// Compact merges runs, and drops the entries of rows that the lake no longer has.
func (x *Index) Compact(ctx context.Context) error {
	for {
		slices.SortFunc(x.Runs, func(a, b run) int { return cmp.Compare(a.Entries, b.Entries) })
		count, smaller := 0, int64(0)
		for i, r := range x.Runs[:min(len(x.Runs), mostMerged)] {
			if i+1 >= fewestMerged && 2*r.Entries <= smaller {
				count = i + 1
			}
			smaller += r.Entries
		}
		if count == 0 {
			return nil
		}
		inputs := x.Runs[:count]
		merged, err := x.merge(ctx, inputs)
		if err != nil {
			return x.discard(err)
		}
		if x.Runs = slices.Clone(x.Runs[count:]); merged.Entries > 0 {
			x.Runs = append(x.Runs, merged)
		}
		if x.saved {
			if err := x.save(); err != nil {
				return err
			}
		}
		x.removeRuns(inputs)
	}
}

func (x *Index) merge(ctx context.Context, inputs []run) (run, error) {
	w, err := createRun(x.dir)
	if err != nil {
		return run{}, err
	}
	var cursors []*cursor
	for _, r := range inputs {
		cursors = append(cursors, openCursor(x.dir, r))
	}
	err = x.interleave(ctx, w, cursors)
	for _, c := range cursors {
		err = errors.Join(err, c.close())
	}
	return w.finish(err)
}

// head is a cursor with its key at hand.
type head struct {
	key Key
	*cursor
}

func (x *Index) interleave(ctx context.Context, w *runWriter, cursors []*cursor) error {
	var heap []head
	for _, c := range cursors {
		if c.valid {
			heap = append(heap, head{c.key(), c})
		}
	}
	slices.SortFunc(heap, func(a, b head) int { return compareEntries(Entry{Key: a.key}, Entry{Key: b.key}) })
	var number uint32
	f := x.files[number]
	for step := 0; len(heap) > 0; step++ {
		if step%(1<<16) == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		least := &heap[0]
		at := least.place()
		if at.File() != number {
			number, f = at.File(), x.files[at.File()]
		}
		if f != nil && !f.dead.Contains(at.Row()) {
			w.add(Entry{least.key, at})
		}
		if least.next(); least.valid {
			least.key = least.cursor.key()
		} else {
			heap[0], heap = heap[len(heap)-1], heap[:len(heap)-1]
		}
		siftDown(heap)
	}
	return nil
}

func siftDown(heap []head) {
	for parent, child := 0, 1; child < len(heap); parent, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].key.less(heap[child].key) {
			child++
		}
		if !heap[child].key.less(heap[parent].key) {
			return
		}
		heap[parent], heap[child] = heap[child], heap[parent]
	}
}
