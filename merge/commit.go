package merge

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/lake"
)

// offer is an edit that has been handed out. The table changes only once that is published.
type offer struct {
	lake.Edit
	// rewritten, if set, holds the files that take the place of others.
	rewritten *rewrite
}

// Prepare makes the files of all changes durable and returns their edit, or nil if nothing changed.
// After an edit, the next call must be Published, Rebase or Close.
func (t *Table) Prepare(ctx context.Context, stamp lake.Stamp) (*lake.Edit, error) {
	if err := t.finishFiles(ctx); err != nil {
		return nil, err
	}
	o := &offer{Edit: t.pending}
	o.Base, o.Layout, o.Dead, o.Stamp = t.head.ID, t.head.Layout, t.index.Dying(), stamp
	changed := t.restamp || o.Replace || len(o.Add)+len(o.Dead) > 0 || t.work.CopyOnWrite && len(t.contents.Dead) > 0
	if !changed {
		return nil, nil
	}
	next := t.contents.After(o.Edit)
	if t.work.CopyOnWrite && len(next.Dead) > 0 {
		if err := t.rewriteDirty(ctx, o, next); err != nil {
			return nil, err
		}
	}
	o.Stamp.Rows, o.Stamp.Commit = cmp.Or(t.numbered, next.Rows()), lake.NewFileID()
	t.offer, t.handedOver = o, true
	return &o.Edit, nil
}

// rewriteDirty turns an edit into one that leaves no dead rows.
func (t *Table) rewriteDirty(ctx context.Context, o *offer, next lake.Contents) error {
	clean := func(file lake.File) bool { return next.Dead[file.Location] == nil }
	dirty := slices.DeleteFunc(slices.Clone(next.Files), clean)
	o.rewritten = t.newRewrite(lake.Contents{Files: dirty, Dead: next.Dead})
	if err := o.rewritten.run(ctx, min(4, runtime.GOMAXPROCS(0))); err != nil {
		o.rewritten.Discard(ctx)
		return err
	}
	fresh := lake.Locations(o.Add)
	o.Remove = slices.DeleteFunc(slices.Clone(dirty), func(file lake.File) bool { return fresh[file.Location] })
	o.Add = append(slices.DeleteFunc(slices.Clone(o.Add), func(file lake.File) bool { return !clean(file) }), o.rewritten.files...)
	o.Dead = nil
	return nil
}

// Published moves the table on to the version that its edit became.
func (t *Table) Published(ctx context.Context, version lake.VersionID) error {
	o := t.offer
	if o.rewritten != nil {
		t.index.Absorb(o.rewritten.index)
		t.index.Drop(o.rewritten.from.Files)
		added := lake.Locations(o.Add)
		t.work.Remove(ctx, slices.DeleteFunc(t.pending.Add, func(file lake.File) bool { return added[file.Location] }))
	}
	t.head.ID, t.head.Stamp, t.contents = version, o.Stamp, t.contents.After(o.Edit)
	t.pending, t.offer, t.handedOver, t.restamp, t.spared = lake.Edit{First: t.pending.First}, nil, false, false, nil
	return t.index.Commit(ctx, t.contents)
}

// withdraw forgets an edit that may not have landed. Since it may have, its files are left to a sweep.
func (t *Table) withdraw() {
	if t.offer != nil && t.offer.rewritten != nil {
		t.offer.rewritten.index.Close()
	}
	t.offer = nil
}
