package merge

import (
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

var errCascadeOrder = fmt.Errorf("%w: it depends on the order in which the source followed its foreign keys", ErrDiverged)

// stage holds the rows that cascades can reach, while changes are played on them.
type stage struct {
	*Table
	*reach
	identity []int
	// byIdentity holds the live rows, and byLookup also those that are gone.
	byIdentity map[string][]*staged
	byLookup   map[*lookup]map[string][]*staged
	// together holds the cascades so far of one logged change, one for each foreign key.
	together []cascade
	plain    *cdc.Changes
}

type staged struct {
	cells [][]byte
	gone  bool
}

// play returns the changes with those of single rows in place of each cascade.
func (t *Table) play(changes *cdc.Changes, r *reach) (*cdc.Changes, error) {
	s := &stage{
		Table: t, reach: r, identity: t.head.Schema.Identity(), plain: cdc.NewChanges(len(t.head.Schema.Columns)),
		byIdentity: map[string][]*staged{}, byLookup: map[*lookup]map[string][]*staged{},
	}
	for _, l := range r.lookups {
		s.byLookup[l] = map[string][]*staged{}
	}
	for _, cells := range r.rows {
		s.enter(cells)
	}
	next := 0
	for _, cause := range changes.Causes {
		s.playLogged(changes, next, cause.Row)
		c, ok := cascadeAt(changes, cause)
		if next = cause.Row + 1; !ok {
			continue
		} else if c.after != nil {
			next++
		}
		transaction := changes.TransactionOf(cause.Row)
		if err := s.playCascade(c, transaction); err != nil {
			return nil, err
		}
	}
	s.plain.AppendRange(changes, next, len(changes.Ops))
	return s.plain, nil
}

func (s *stage) playLogged(changes *cdc.Changes, from, to int) {
	s.plain.AppendRange(changes, from, to)
	var key []byte
	for row := from; row < to; row++ {
		if removes(changes, row, s.replaying) {
			key = changes.Rows.AppendKey(key[:0], row, s.identity)
			if rows := s.byIdentity[string(key)]; len(rows) > 0 {
				s.leave(rows[0])
			}
		}
		wanted := func(l *lookup) bool {
			key = changes.Rows.AppendKey(key[:0], row, l.columns)
			return l.wanted[string(key)]
		}
		if op := changes.Ops[row]; (op == cdc.Insert || op == cdc.Update) && slices.ContainsFunc(s.lookups, wanted) {
			s.enter(changes.Rows.Row(row))
		}
	}
}

func (s *stage) enter(cells [][]byte) {
	row, identity := &staged{cells: cells}, keyOf(cells, s.identity)
	s.byIdentity[identity] = append(s.byIdentity[identity], row)
	for l, rows := range s.byLookup {
		if key := keyOf(cells, l.columns); l.wanted[key] {
			rows[key] = append(rows[key], row)
		}
	}
}

func (s *stage) leave(row *staged) {
	identity := keyOf(row.cells, s.identity)
	equal := s.byIdentity[identity]
	// Rows with one identity are alike, and leave in order unless a cascade takes them all.
	i := slices.Index(equal, row)
	equal[i], row.gone = equal[0], true
	s.byIdentity[identity] = equal[1:]
}

func (s *stage) playCascade(c cascade, transaction cdc.Transaction) error {
	l := s.lookupFor(c.columns)
	if !l.wanted[c.key()] {
		return errCascadeOrder
	}
	if err := s.checkOrder(c); err != nil {
		return err
	}
	matches := s.byLookup[l][c.key()]
	delete(s.byLookup[l], c.key())
	for _, row := range matches {
		if row.gone {
			continue
		}
		s.plain.Begin(transaction.At, transaction.Time)
		after := s.change(row, c)
		if s.OnCascade != nil {
			s.OnCascade(c.serial, row.cells, after)
		}
		// InnoDB refuses an update that cascades within a table, so only deletions go on.
		if after != nil {
			continue
		}
		for _, further := range s.cascadesOf(c.serial, row.cells, nil) {
			if err := s.playCascade(further, transaction); err != nil {
				return err
			}
		}
	}
	return nil
}

// change does to one row what a cascade does, and returns its new cells.
func (s *stage) change(row *staged, c cascade) (after [][]byte) {
	s.leave(row)
	if c.after == nil {
		s.plain.Append(cdc.Delete, s.identity, table.PickCells(row.cells, s.identity))
		return nil
	}
	after = slices.Clone(row.cells)
	for i, column := range c.columns {
		after[column] = c.after[i]
	}
	if keyOf(after, s.identity) != keyOf(row.cells, s.identity) {
		s.plain.Append(cdc.Before, s.identity, table.PickCells(row.cells, s.identity))
	}
	s.plain.Append(cdc.Update, table.Indexes(len(after)), after)
	s.enter(after)
	return after
}

// checkOrder refuses a cascade that changes a column by which another of the same cause finds its rows.
func (s *stage) checkOrder(c cascade) error {
	if len(s.together) > 0 && s.together[0].serial != c.serial {
		s.together = s.together[:0]
	}
	known := false
	for _, other := range s.together {
		same := slices.Equal(other.columns, c.columns)
		overlaps := slices.ContainsFunc(other.columns, func(column int) bool { return slices.Contains(c.columns, column) })
		if alike := (other.after == nil) == (c.after == nil); same && alike {
			known = true
		} else if overlaps && (other.after != nil || c.after != nil) {
			return errCascadeOrder
		}
	}
	if !known {
		s.together = append(s.together, c)
	}
	return nil
}
