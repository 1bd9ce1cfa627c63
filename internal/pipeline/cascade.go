package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/state"
)

const (
	// heldBudget is the memory for changes that wait for cascades. The more are followed at once, the fewer files are read.
	heldBudget = 16 << 20
	// mostEffects bounds the cascades that one table passes on to another at a time.
	mostEffects = 1 << 20
)

var errChainBroken = errors.New("a cascade may have reached it through a table whose rows the lake cannot tell")

// flow is what a parent table's cascades do through one foreign key of a child.
type flow struct {
	child *replica
	key   table.Cascade
	// effects holds them by the serial of their cause, and count says how many there were.
	effects map[int64][]effect
	count   int
}

type effect struct{ before, after [][]byte }

// hold keeps a table's changes from its first cascade on, since its parents' rows must tell their part first.
func (s *session) hold(r *replica, changes *cdc.Changes) {
	if s.heldBytes += changes.Rows.Size(); r.held == nil {
		r.held = changes
		return
	}
	r.held.AppendRange(changes, 0, len(changes.Ops))
	r.held.Clamped += changes.Clamped
}

// cascade delivers the held changes, parents first. All tables must have theirs up to one point of the log.
func (s *session) cascade(ctx context.Context) error {
	if s.heldBytes == 0 {
		return nil
	}
	s.heldBytes = 0
	var flows []*flow
	for _, r := range s.replicas {
		if r.held == nil || !slices.Contains(r.held.Ops, cdc.Indirect) {
			continue
		}
		for _, key := range r.schema.Cascades {
			if key.Indirect {
				flows = append(flows, &flow{child: r, key: key, effects: map[int64][]effect{}})
			}
		}
	}
	for _, r := range s.sorted() {
		if err := s.deliverHeld(ctx, r, flows); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) deliverHeld(ctx context.Context, r *replica, flows []*flow) error {
	incoming := slices.DeleteFunc(slices.Clone(flows), func(f *flow) bool { return f.child != r })
	outgoing := slices.DeleteFunc(slices.Clone(flows), func(f *flow) bool { return f.key.Parent != r.Name })
	if len(outgoing) > 0 {
		if err := s.await(ctx, r); err != nil {
			return err
		}
	}
	changes := r.held
	if r.held = nil; changes == nil {
		return nil
	}
	for _, f := range incoming {
		if parent := s.replicas[f.key.Parent]; parent != nil {
			if err := s.deliverHeld(ctx, parent, flows); err != nil {
				return err
			}
		}
	}
	if len(incoming) > 0 && r.followed != nil {
		changes = s.splice(ctx, r, changes, incoming)
	}
	if r.followed == nil {
		return nil
	}
	if rows := r.rows; rows != nil && len(outgoing) > 0 {
		rows.OnCascade = recordEffects(r.schema, outgoing)
		defer func() { rows.OnCascade = nil }()
	}
	return s.deliver(ctx, r, changes)
}

func recordEffects(parent *table.Schema, flows []*flow) func(serial int64, before, after [][]byte) {
	referenced := make([][]int, len(flows))
	for i, f := range flows {
		referenced[i] = parent.Indexes(f.key.Referenced)
	}
	keep := func(row [][]byte, columns []int) [][]byte { // and not the batch that they are in
		cells := table.PickCells(row, columns)
		for i := range cells {
			cells[i] = slices.Clone(cells[i])
		}
		return cells
	}
	return func(serial int64, before, after [][]byte) {
		for i, f := range flows {
			if f.count++; f.count < mostEffects {
				f.effects[serial] = append(f.effects[serial], effect{keep(before, referenced[i]), keep(after, referenced[i])})
			}
		}
	}
}

// splice puts what came through the parents at each mark of a child's changes.
func (s *session) splice(ctx context.Context, r *replica, changes *cdc.Changes, flows []*flow) *cdc.Changes {
	spliced, next, checked := cdc.NewChanges(len(changes.Rows.Columns)), 0, table.Position("")
	overflowed := slices.ContainsFunc(flows, func(f *flow) bool { return f.count >= mostEffects })
	for _, cause := range changes.Causes {
		if changes.Ops[cause.Row] != cdc.Indirect {
			continue
		}
		if at := changes.TransactionOf(cause.Row).At; at != checked {
			if checked = at; overflowed || slices.ContainsFunc(flows, func(f *flow) bool { return !s.tells(f, at) }) {
				if s.fault(ctx, r, cdc.Event{Fault: errChainBroken, At: at}); r.followed == nil {
					return nil
				}
			}
		}
		spliced.AppendRange(changes, next, cause.Row+1)
		next = cause.Row + 1
		for _, f := range flows {
			for _, e := range f.effects[cause.Serial] {
				spliced.AppendCascade(f.key, cause.Serial, e.before, e.after)
			}
			delete(f.effects, cause.Serial)
		}
	}
	spliced.AppendRange(changes, next, len(changes.Ops))
	spliced.Clamped = changes.Clamped
	return spliced
}

// tells reports whether a flow has all that a transaction did: the parent's rows were exactly the source's just before it.
func (s *session) tells(f *flow, at table.Position) bool {
	parent := s.replicas[f.key.Parent]
	if parent == nil || parent.rows == nil || s.log.Covers(parent.high, at) {
		return false
	}
	return slices.EqualFunc(parent.schema.Pick(parent.schema.Indexes(f.key.Referenced)), f.child.schema.Pick(f.key.Columns), func(a, b table.Column) bool {
		return a.Type == b.Type && (a.Required || a.Type.Kind < table.Date || a.Type.Kind > table.TimestampTZ) // MySQL's all-zero date is NULL here
	})
}

// waitsForParent reports whether a copy would be lost to the first cascade through a table that is still being copied.
func (s *session) waitsForParent(r *replica) bool {
	return r.surveyed.Schema != nil && slices.ContainsFunc(r.surveyed.Schema.Cascades, func(key table.Cascade) bool {
		parent := s.replicas[key.Parent]
		return key.Indirect && parent != nil && parent.Phase == state.Copying && parent.failures <= 2
	})
}
