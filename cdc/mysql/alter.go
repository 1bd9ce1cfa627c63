package mysql

import (
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/cdc"
	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// mostLooks is how often the catalog is read again because DDL came meanwhile.
const mostLooks = 5

var errUnlogged = errors.New("it has other columns or foreign keys than the log accounts for, or others were chosen for it")

// lookahead is the catalog at some moment, and the DDL from the reader's position up to there.
type lookahead struct {
	*surveyed
	statements []statement
	// end is how far the log has been searched.
	end my.Position
	// reviewed is the last of the pipeline's surveys that the tracks were compared with.
	reviewed *surveyed
}

// look returns a table as it is now, and the DDL that concerns it from a position on. It may take an earlier look that is past that.
func (d *decoder) look(t *track, from my.Position) (now cdc.Table, statements []statement, err error) {
	a := &d.ahead
	for looks := 0; looks < mostLooks; looks++ {
		if looks > 0 || a.surveyed == nil || !a.from.Covers(d.at.Coordinates()) {
			if err := d.lookAhead(from); err != nil {
				return now, nil, err
			}
		}
		now, followable := a.table(t.handle.Name)
		descriptions := []description{t.description}
		if followable {
			descriptions = append(descriptions, nativeOf(&now).description)
		}
		statements = slices.DeleteFunc(slices.Clone(a.statements), func(s statement) bool {
			return from.Covers(s.at) || !d.concerns(s, t.handle.Name, descriptions...)
		})
		if len(statements) == 0 || a.from.Covers(statements[len(statements)-1].at) {
			return now, statements, nil
		}
	}
	return cdc.Table{}, nil, nil
}

func (d *decoder) lookAhead(from my.Position) (err error) {
	a := &d.ahead
	var names []table.Name
	for _, t := range d.tracks {
		names = slices.Concat(names, t.ancestors(), []table.Name{t.handle.Name})
	}
	slices.SortFunc(names, table.Name.Compare)
	if a.surveyed, err = d.log.survey(d.ctx, slices.Compact(names)); err != nil {
		return err
	}
	if a.statements = slices.DeleteFunc(a.statements, func(s statement) bool { return from.Covers(s.at) }); !a.end.Covers(from) {
		a.end = from
	}
	if a.end.Covers(a.to) {
		return nil
	}
	if a.end.Offset >= 1<<32 { // no reader can start there
		a.tables = nil
		return nil
	}
	search := d.log.newSearch(d.ctx, a.end)
	search.onStatement = func(s statement) {
		if len(s.altered) > 0 {
			a.statements = append(a.statements, s)
		}
	}
	err = search.runTo(a.to)
	a.end = search.at.Coordinates()
	return err
}

// alter follows DDL that concerns a table. What each statement did shows in the catalog, once all that came after it are known.
func (d *decoder) alter(t *track, s statement) error {
	if d.rewinding {
		d.fault(t, cdc.ErrAltered)
		return nil
	}
	t.changedAt = d.at.Coordinates()
	if len(t.stages) == 0 {
		now, statements, err := d.look(t, d.began)
		if err != nil {
			return err
		}
		statements = slices.DeleteFunc(statements, func(other statement) bool { return !other.at.Covers(s.at) })
		if now.Schema == nil || len(statements) == 0 || statements[0].at != s.at {
			d.abandon(t, &cdc.Alteration{}, cdc.ErrAltered)
			return nil
		}
		e := evolution{base: t.description, final: nativeOf(&now).description}
		for _, s := range statements {
			e.steps = append(e.steps, step{statement: s, own: d.named(t.handle.Name, s.effect)})
		}
		if t.stages, err = e.stages(); err != nil {
			lineage := &cdc.Alteration{Sources: e.sources()}
			if lineage.Sources != nil {
				lineage.Schema = now.Schema
			}
			d.abandon(t, lineage, err)
			return nil
		}
	}
	if t.stages[0].at != s.at {
		d.abandon(t, &cdc.Alteration{}, cdc.ErrAltered)
		return nil
	}
	d.enter(t)
	return nil
}

func (d *decoder) enter(t *track) {
	next, was := t.stages[0], t.origin
	t.stages = t.stages[1:]
	t.description, t.layout, t.origin = next.description, next.layout(t.handle.Name), cdc.NewOrigin(cdc.Fingerprint{}, next.description)
	alteration := &cdc.Alteration{Origin: t.origin, Early: len(t.stages) > 0}
	if t.origin.Fingerprint != was.Fingerprint || !slices.Equal(next.sources, table.Indexes(len(next.sources))) {
		alteration.Schema, alteration.Sources, alteration.Constants = t.layout.Schema, next.sources, next.constants
	}
	d.out.Alter(t.handle, alteration, nil)
}

func (d *decoder) abandon(t *track, lineage *cdc.Alteration, cause error) {
	t.broken = true
	d.out.Alter(t.handle, lineage, cause)
}

// review gives up on the tables that the pipeline's last survey shows to have changed with no DDL in the log.
func (d *decoder) review() error {
	latest, here := d.log.latest.Load(), d.at.Coordinates()
	if latest == nil || latest == d.ahead.reviewed || !here.Covers(latest.to) {
		return nil
	}
	d.ahead.reviewed, d.ahead.surveyed = latest, nil
	for _, seen := range latest.tables {
		w := d.tables[d.key(seen.Name)]
		if w == nil || w.table == nil || seen.Schema == nil {
			continue
		}
		t := w.table
		if t.broken || len(t.stages) > 0 || seen.Fingerprint == t.origin.Fingerprint || !latest.from.Covers(t.changedAt) {
			continue
		}
		now, statements, err := d.look(t, here)
		if err != nil {
			return err
		}
		if d.log.stale.Store(true); len(statements) == 0 && now.Fingerprint != t.origin.Fingerprint {
			d.abandon(t, &cdc.Alteration{}, errUnlogged)
		}
	}
	return nil
}
