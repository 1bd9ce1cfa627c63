package mysql

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/cdc"
	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

var errDDL = errors.New("DDL on the source may have changed its rows")

// evolution is the statements that led from one description of a table to another.
//
// They are only read for which column became which. A column that just one of them defines
// is as the base has it before that one, and as the final description has it after.
type evolution struct {
	base, final description
	steps       []step
}

type step struct {
	statement
	// own is false for DDL that only names an ancestor.
	own bool
	// columns is the table after it.
	columns []named
	// dropsKey reports that it may have ended a key, and setsKey that it made the columns of one NOT NULL.
	dropsKey, setsKey bool
}

type named struct {
	name string
	*lineage
}

// lineage is one column through all its names.
type lineage struct {
	// base and final are its places, or -1.
	base, final int
	// definedIn holds the steps that add or redefine it, and definition is the last one's text.
	definedIn  []int
	definition tokens
}

// stage is a table after a statement.
type stage struct {
	at my.Position
	description
	sources   []int
	constants [][]byte
}

// trace follows the columns through the steps, and reports whether that leads to the final ones.
func (e *evolution) trace() (first []named, ok bool) {
	for place, c := range e.base.Columns {
		first = append(first, named{c.Name, &lineage{base: place, final: -1}})
	}
	columns := first
	for i := range e.steps {
		s := &e.steps[i]
		if s.columns = columns; s.own && !s.apply(i) {
			return nil, false
		}
		columns = s.columns
	}
	for place, c := range columns {
		c.final = place
	}
	return first, slices.EqualFunc(columns, e.final.Columns, func(traced named, c column) bool { return fold(traced.name) == fold(c.Name) })
}

// sources returns where the lake had each of the final columns, or nil if that is not known.
func (e *evolution) sources() (sources []int) {
	if _, ok := e.trace(); !ok {
		return nil
	}
	for place, c := range e.steps[len(e.steps)-1].columns {
		if was := e.base.lakeIndexes([]int{c.base}); e.final.Columns[place].Lake != nil {
			sources = append(sources, append(was, cdc.Added)[0])
		}
	}
	return sources
}

// stages returns the table after each step, or why its rows cannot follow them.
func (e *evolution) stages() (stages []stage, err error) {
	before, ok := e.trace()
	if !ok || !e.isKnown() {
		return nil, errDDL
	}
	for _, c := range e.steps[len(e.steps)-1].columns {
		if err := e.checkUntouched(c.lineage); err != nil {
			return nil, err
		}
	}
	previous := e.base
	for i, s := range e.steps {
		next := stage{at: s.at, description: e.final}
		if i < len(e.steps)-1 {
			next.description = e.between(i)
		}
		for place, c := range next.Columns {
			if c.Lake == nil {
				continue
			}
			was := previous.lakeIndexes([]int{slices.IndexFunc(before, func(b named) bool { return b.lineage == s.columns[place].lineage })})
			var constant []byte
			if was == nil {
				if constant, ok = constantOf(c, s.columns[place].definition); !ok {
					return nil, fmt.Errorf("the old rows' values in the new column %s are not known", c.Name)
				}
			}
			next.sources, next.constants = append(next.sources, append(was, cdc.Added)[0]), append(next.constants, constant)
		}
		if len(next.sources) == 0 {
			return nil, errDDL
		}
		stages, before, previous = append(stages, next), s.columns, next.description
	}
	return stages, nil
}

// isKnown reports that nothing can have come and gone between the base and the final description.
func (e *evolution) isKnown() bool {
	foreignKeys, keySet := 0, false
	for i, s := range e.steps {
		if s.has("FOREIGN", "REFERENCES") || s.has("DROP") && s.has("CONSTRAINT") {
			foreignKeys++
		}
		if keySet && slices.ContainsFunc(s.columns, func(c named) bool { return c.base >= 0 && slices.Contains(c.definedIn, i) }) {
			return false
		}
		keySet = keySet || s.setsKey
	}
	return foreignKeys < 2
}

func (e *evolution) checkUntouched(c *lineage) error {
	now := e.final.Columns[c.final]
	if c.base >= 0 && (e.base.Columns[c.base].Lake == nil) != (now.Lake == nil) {
		return cdc.ErrChosen
	}
	if now.Lake == nil {
		return nil
	}
	changed := fmt.Errorf("column %s was redefined, which may have changed its values", now.Name)
	// A stored column is computed again when the table is rebuilt.
	redefines := func(other named) bool { return other.base >= 0 && len(other.definedIn) > 0 }
	if len(c.definedIn) > 1 || now.Stored && slices.ContainsFunc(e.steps, func(s step) bool { return slices.ContainsFunc(s.columns, redefines) }) {
		return changed
	}
	if c.base < 0 {
		return nil
	}
	if was := e.base.Columns[c.base]; !keepsValues(was, now) || len(c.definedIn) == 0 && was.Declared != now.Declared {
		return changed
	}
	return nil
}

// between describes the table after a step that is not the last. A column that will be dropped is left out already.
func (e *evolution) between(i int) (d description) {
	s := e.steps[i]
	for place, traced := range s.columns {
		var c column
		if traced.final >= 0 && len(traced.definedIn) > 0 && traced.definedIn[0] <= i {
			c = e.final.Columns[traced.final]
		} else if traced.final >= 0 {
			c = e.base.Columns[traced.base]
		}
		if c.Name, c.Place = traced.name, place; c.Lake != nil {
			c.Lake = &table.Column{Name: c.Name, Type: c.Lake.Type, Required: c.Lake.Required}
		}
		d.Columns = append(d.Columns, c)
	}
	for _, was := range e.base.Key {
		d.Key = append(d.Key, slices.IndexFunc(s.columns, func(c named) bool { return c.base == was }))
	}
	// The log has whole rows, so they can do without a key.
	if d.lakeIndexes(d.Key) == nil || slices.ContainsFunc(d.Key, func(place int) bool { return !d.Columns[place].NotNull }) ||
		slices.ContainsFunc(e.steps[:i+1], func(s step) bool { return s.dropsKey }) {
		d.Key = nil
	}
	// The ancestors' columns are not known meanwhile, so any change to their rows may cascade.
	for _, ancestor := range slices.Concat(e.base.ancestors(), e.final.ancestors()) {
		d.Links = append(d.Links, link{Parent: ancestor, Places: []int{anyPlace}, OnDelete: table.Follow, OnUpdate: table.Follow})
	}
	return d
}
