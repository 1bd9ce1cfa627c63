package merge

import (
	"context"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/failpoint"
	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/partition"
	"github.com/tailrace-cdc/tailrace/internal/tier"
)

const (
	// Dead rows are worth a commit from this number or size on.
	fewestDead    = 10_000
	leastDeadSize = 1 << 20
	// Small files are merged when there are fewestSmall of about one size. Up to tinyFile, all sizes count alike.
	fewestSmall = 8
	tinyFile    = 1 << 20
)

// Effort is how much compacting is wanted.
type Effort struct {
	// DeadPercent is the share of dead rows at which a file is rewritten.
	DeadPercent int64
	// Bytes is about the most that one compaction writes.
	Bytes int64
}

// compaction is a rewrite of published files that runs beside the stream.
type compaction struct {
	*rewrite
	started time.Time
	cancel  context.CancelFunc
	done    chan struct{}
	err     error
}

// worthCompacting returns files that make reading slow.
func worthCompacting(contents lake.Contents, effort Effort) (picked []lake.File) {
	partitions := map[partition.Key][]lake.File{}
	for _, file := range contents.Files {
		partitions[file.Partition] = append(partitions[file.Partition], file)
	}
	size := func(file lake.File) int64 { return max(liveBytes(contents, file), tinyFile) }
	take := func(files ...lake.File) {
		var total int64
		for _, file := range files {
			total += liveBytes(contents, file)
		}
		if total <= effort.Bytes {
			picked, effort.Bytes = append(picked, files...), effort.Bytes-total
		}
	}
	for _, files := range partitions {
		var small []lake.File
		for _, file := range files {
			dead := contents.Dead.Count(file.Location)
			if 100*dead >= effort.DeadPercent*file.Rows && (dead >= fewestDead || file.Size-liveBytes(contents, file) >= leastDeadSize) {
				take(file)
			} else if size(file) < lake.FileBytes/2 {
				small = append(small, file)
			}
		}
		take(tier.Pick(small, fewestSmall, size)...)
	}
	slices.SortFunc(picked, lake.File.Compare)
	return picked
}

// Compact starts to rewrite files in the background, if that is worth it and none is under way.
// It runs while it holds one of the slots.
func (t *Table) Compact(ctx context.Context, effort Effort, slots chan struct{}) {
	if t.compaction != nil || t.pending.Replace || t.compacted == t.head.ID && t.effort == effort {
		return
	}
	files := worthCompacting(t.contents, effort)
	if t.compacted, t.effort = t.head.ID, effort; len(files) == 0 {
		return
	}
	c := &compaction{rewrite: t.newRewrite(lake.Contents{Files: files, Dead: t.contents.Dead}), started: time.Now(), done: make(chan struct{})}
	ctx, c.cancel = context.WithCancel(ctx)
	t.compaction = c
	go func() {
		defer close(c.done)
		select {
		case slots <- struct{}{}:
			failpoint.Reach("compacting")
			c.err = c.run(ctx, 1)
			<-slots
		case <-ctx.Done():
			c.err = ctx.Err()
		}
	}()
}

// Compacting returns when the compaction that is yet to be published began, or the zero time, and whether it still runs.
func (t *Table) Compacting() (since time.Time, running bool) {
	if t.compaction == nil {
		return time.Time{}, false
	}
	select {
	case <-t.compaction.done:
		return t.compaction.started, false
	default:
		return t.compaction.started, true
	}
}

// PrepareCompaction is Prepare for a compaction that has ended. The table must have had no change since its last version.
// A compaction that failed is dropped, and the table can go on.
func (t *Table) PrepareCompaction(ctx context.Context) (*lake.Edit, error) {
	c := t.compaction
	if _, running := t.Compacting(); c == nil || running {
		return nil, nil
	}
	if overtaken := len(missing(c.from, t.contents)) > 0; overtaken || c.err != nil {
		if t.stopCompaction(ctx); overtaken {
			return nil, nil
		}
		return nil, c.err
	}
	c.cancel()
	t.compaction = nil
	t.offer = &offer{rewritten: c.rewrite, Edit: lake.Edit{
		Base: t.head.ID, Layout: t.head.Layout, Add: c.files, Remove: c.from.Files, Dead: c.diedSince(t.contents.Dead),
		Tidies: true, First: t.pending.First, Stamp: t.head.Stamp,
	}}
	return &t.offer.Edit, nil
}

func (t *Table) stopCompaction(ctx context.Context) {
	if c := t.compaction; c != nil {
		c.cancel()
		<-c.done
		c.Discard(ctx)
		t.compaction = nil
	}
}
