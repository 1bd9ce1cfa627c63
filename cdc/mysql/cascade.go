package mysql

import (
	"context"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// trigger is a change to a parent table that cascades to a child. InnoDB logs only the parent's row.
type trigger struct {
	parent  table.Name
	deletes bool
	// updates holds the places of the columns whose change cascades.
	updates []int
}

type foreignKey struct {
	parent              table.Name
	columns, referenced []string
	onDelete, onUpdate  string // CASCADE, SET or nothing
}

// parent is a table as far as cascades need it.
type parent struct {
	columns []string
	keys    []foreignKey
}

// triggersOf returns all that can change a table's rows by cascades, through any number of tables.
func (v *survey) triggersOf(ctx context.Context, name table.Name) (triggers []trigger, err error) {
	// An effect is the deletion of a table's rows, or a change to one of its columns.
	type effect struct {
		table  table.Name
		column string
	}
	const deleted, anyColumn = "", "\x00"
	effects := []effect{{name, deleted}, {name, anyColumn}}
	reach := func(e effect) {
		if !slices.Contains(effects, e) {
			effects = append(effects, e)
		}
	}
	for i := 0; i < len(effects); i++ {
		e := effects[i]
		t, err := v.readParent(ctx, e.table)
		if err != nil {
			return nil, err
		}
		if i >= 2 && e.column == deleted {
			triggers = append(triggers, trigger{parent: e.table, deletes: true})
		} else if i >= 2 {
			triggers = append(triggers, trigger{parent: e.table, updates: []int{slices.Index(t.columns, e.column)}})
		}
		for _, key := range t.keys {
			changes := e.column == anyColumn || slices.Contains(key.columns, e.column)
			if e.column == deleted && key.onDelete == "CASCADE" || changes && key.onDelete == "SET" {
				if reach(effect{key.parent, deleted}); key.parent == name {
					triggers = append(triggers, trigger{parent: name, deletes: true})
				}
			}
			for _, column := range key.referenced {
				if changes && key.onUpdate != "" {
					reach(effect{key.parent, column})
				}
			}
		}
	}
	return triggers, nil
}

// readParent reads SHOW CREATE TABLE, since information_schema hides foreign keys from users who can only read.
func (v *survey) readParent(ctx context.Context, name table.Name) (*parent, error) {
	if known := v.parents[name]; known != nil {
		return known, nil
	}
	rows, err := v.conn.Query(ctx, "SHOW CREATE TABLE "+my.Qualified(name))
	switch {
	case my.IsDenied(err):
		return nil, v.Unreadable(name)
	case my.Code(err) == mysql.ER_NO_SUCH_TABLE && len(v.parents) > 0:
		return &parent{}, nil
	case err != nil:
		return nil, err
	}
	v.parents[name] = parseDefinition(name.Namespace, tokenize(rows[0][1], true))
	return v.parents[name], nil
}

// parseDefinition reads the server's own spelling of a table, in which all names are quoted.
func parseDefinition(database string, t tokens) *parent {
	p, depth := &parent{}, 0
	for i, token := range t {
		switch {
		case token.is("("):
			depth++
		case token.is(")"):
			if depth--; depth == 0 {
				return p
			}
		case depth == 1 && token.quoted && (t.at(i-1).is("(") || t.at(i-1).is(",")):
			p.columns = append(p.columns, fold(token.text))
		case token.is("FOREIGN"):
			p.keys = append(p.keys, foreignKey{columns: t.list(i + 2)})
		case token.is("REFERENCES") && len(p.keys) > 0:
			key := &p.keys[len(p.keys)-1]
			var next int
			key.parent, next = t.name(i+1, database)
			key.referenced = t.list(next)
		case len(p.keys) > 0 && (token.is("CASCADE") || token.is("SET")) && t.at(i-1).is("DELETE"):
			p.keys[len(p.keys)-1].onDelete = token.text
		case len(p.keys) > 0 && (token.is("CASCADE") || token.is("SET")) && t.at(i-1).is("UPDATE"):
			p.keys[len(p.keys)-1].onUpdate = token.text
		}
	}
	return p
}
