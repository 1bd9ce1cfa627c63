package mysql

import "slices"

// apply gives a step its columns, and reports whether all its clauses are known to keep the table's rows.
func (s *step) apply(number int) bool {
	t := withoutSettings(s.tokens)
	object := objectOf(t)
	if s.doubtful || t[:max(object, 0)].has("IGNORE") {
		return false
	}
	if t.at(object).is("INDEX") {
		s.dropsKey = t.at(0).is("DROP")
		return true
	}
	if !t.at(0).is("ALTER") || !t.at(object).is("TABLE") {
		return false
	}
	_, next := t.name(skipConditions(t, object+1), "")
	if t = t.from(next); t.at(0).is("ADD") && t.at(1).is("PARTITION") {
		return true
	}
	for i, word := range t {
		if word.is("PARTITION", "PARTITIONING", "TABLESPACE") || word.is("ENGINE") && fold(t.at(i+1).text) != "innodb" && fold(t.at(i+2).text) != "innodb" {
			return false
		}
	}
	a := alteration{step: s, number: number, before: s.columns}
	s.columns, s.setsKey = slices.Clone(s.columns), t.has("PRIMARY")
	for _, clause := range t.split() {
		if !a.read(clause) {
			return false
		}
	}
	return a.placeColumns()
}

// alteration is an ALTER TABLE while it is read. Its clauses name columns as they were before it, but after AFTER as they will be.
type alteration struct {
	*step
	number int
	before []named
	// placing holds the columns that are added or moved, in order.
	placing []named
}

func placeOf(columns []named, name string) int {
	return slices.IndexFunc(columns, func(c named) bool { return fold(c.name) == fold(name) })
}

// find returns the place of the column that had a name, or -1.
func (a *alteration) find(name string) int {
	was := placeOf(a.before, name)
	return slices.IndexFunc(a.columns, func(c named) bool { return was >= 0 && c.lineage == a.before[was].lineage })
}

func (a *alteration) read(clause tokens) bool {
	verb, object, at := clause.at(0), clause.at(1), 1
	if object.is("COLUMN") {
		at++
	}
	conditional, rest := clause.at(at).is("IF"), clause.from(skipConditions(clause, at))
	place := a.find(rest.at(0).text)
	switch {
	case verb.is("ADD", "DROP", "RENAME") && object.is("INDEX", "KEY", "PRIMARY", "UNIQUE", "FULLTEXT", "SPATIAL", "FOREIGN", "CHECK", "CONSTRAINT"):
		a.dropsKey = a.dropsKey || verb.is("DROP")
	case verb.is("ADD") && rest.at(0).is("("):
		return !conditional && !slices.ContainsFunc(rest.inside(0).split(), func(one tokens) bool { return !a.add(one) })
	case verb.is("ADD"):
		return conditional && placeOf(a.before, rest.at(0).text) >= 0 || a.add(rest)
	case verb.is("DROP", "MODIFY", "CHANGE", "RENAME") && place < 0:
		return conditional
	case verb.is("DROP"):
		a.columns = slices.Delete(a.columns, place, place+1)
	case verb.is("MODIFY"):
		a.redefine(place, rest)
	case verb.is("CHANGE"):
		a.redefine(place, rest.from(1))
	case verb.is("RENAME"):
		a.columns[place].name = rest.at(2).text
		return object.is("COLUMN")
	default:
		return len(clause) == 0 || verb.is("ALTER", "ALGORITHM", "LOCK", "FORCE", "ENGINE", "COMMENT", "AUTO_INCREMENT", "ROW_FORMAT", "KEY_BLOCK_SIZE",
			"STATS_PERSISTENT", "STATS_AUTO_RECALC", "STATS_SAMPLE_PAGES", "DEFAULT", "CHARACTER", "CHARSET", "COLLATE", "DISABLE", "ENABLE")
	}
	return true
}

func (a *alteration) add(definition tokens) bool {
	a.placing = append(a.placing, named{definition.at(0).text, &lineage{base: -1, final: -1, definedIn: []int{a.number}, definition: definition.from(1)}})
	return len(definition) > 1
}

func (a *alteration) redefine(place int, definition tokens) {
	c := &a.columns[place]
	c.name, c.definition, c.definedIn = definition.at(0).text, definition.from(1), append(c.definedIn, a.number)
	if first, after := c.definition.position(); first || after != "" {
		a.placing = append(a.placing, *c)
	}
}

// position reads the end of a column's definition.
func (t tokens) position() (first bool, after string) {
	if t.at(len(t) - 2).is("AFTER") {
		return false, t[len(t)-1].text
	}
	return t.at(len(t) - 1).is("FIRST"), ""
}

func (a *alteration) placeColumns() bool {
	for _, c := range a.placing {
		a.columns = slices.DeleteFunc(a.columns, func(other named) bool { return other.lineage == c.lineage })
		place := len(a.columns)
		if first, after := c.definition.position(); first {
			place = 0
		} else if after != "" {
			if place = placeOf(a.columns, after) + 1; place == 0 {
				return false
			}
		}
		a.columns = slices.Insert(a.columns, place, c)
	}
	return true
}
