package postgres

import (
	"slices"

	"github.com/jackc/pglogrepl"

	pg "github.com/tailrace-cdc/tailrace/internal/postgres"
)

// absent is the place of a column that had not been added yet.
const absent = -1

// mostSteps bounds the search through the ways in which many dropped columns may have been there.
const mostSteps = 1 << 20

// candidate is a column that a relation's changes may have been logged with.
type candidate struct {
	// index is its place among the lake's columns, or -1.
	index  int
	length int
	// added and dropped report that this happened after the track's base.
	added, dropped bool
}

// candidates returns those of the table or one of its partitions, which have their own order and gaps.
func (t *track) candidates(oid int64) (candidates []candidate) {
	droppers := map[int64]bool{}
	droppedSince := func(a *attribute) bool {
		return a.Dropped && (a.Number > t.base.Numbers || indexOf(t.base.Columns, a.Number) >= 0)
	}
	for _, a := range t.from.attributes[t.root.OID] {
		droppers[a.Defined] = droppers[a.Defined] || droppedSince(a)
	}
	for _, a := range t.from.attributes[oid] {
		if a.Dropped {
			if oid == t.root.OID && droppedSince(a) || oid != t.root.OID && droppers[a.Defined] {
				candidates = append(candidates, candidate{index: -1, length: a.Length, dropped: true})
			}
			continue
		}
		i := slices.IndexFunc(t.root.Columns, func(c *pg.Column) bool { return c.Name == a.Name })
		if c := t.root.Columns[i]; t.from.isLogged(c) {
			candidates = append(candidates, candidate{index: slices.Index(t.layout.Columns, c), length: a.Length, added: c.Number > t.base.Numbers})
		}
	}
	return candidates
}

// placer finds where a message has the lake's columns. It goes by order and size alone: names can have been anything meanwhile.
type placer struct {
	candidates []candidate
	columns    []*pglogrepl.RelationMessageColumn
	types      pg.Types

	trying, found []int
	ambiguous     bool
	steps         int
}

// place returns each column's place in a relation's tuples, or nil if that is not certain.
func (t *track) place(r *relation) []int {
	p := placer{candidates: t.candidates(int64(r.RelationID)), columns: r.Columns, types: t.from.Types, trying: slices.Repeat([]int{absent}, len(t.layout.Columns))}
	if p.try(0, 0); p.ambiguous || p.found == nil {
		return nil
	}
	for i, place := range p.found {
		c := t.layout.Columns[i]
		if place == absent || int64(r.Columns[place].DataType) == c.TypeOID {
			continue
		}
		if was := indexOf(t.base.Columns, c.Number); was < 0 || t.base.Columns[was].TypeOID != int64(r.Columns[place].DataType) {
			return nil
		}
	}
	return p.found
}

func (p *placer) try(at, column int) {
	if p.steps++; p.steps > mostSteps {
		p.ambiguous = true
	}
	switch {
	case p.ambiguous:
	case column == len(p.columns):
		if !slices.ContainsFunc(p.candidates[at:], func(c candidate) bool { return !c.added && !c.dropped }) {
			p.ambiguous, p.found = p.found != nil && !slices.Equal(p.found, p.trying), slices.Clone(p.trying)
		}
	case at < len(p.candidates):
		c := p.candidates[at]
		if logged := p.types[int64(p.columns[column].DataType)]; logged == nil || logged.Length == c.length {
			p.put(c, column)
			p.try(at+1, column+1)
			p.put(c, absent)
		}
		if c.dropped {
			p.try(at+1, column)
		}
	}
}

func (p *placer) put(c candidate, place int) {
	if c.index >= 0 {
		p.trying[c.index] = place
	}
}
