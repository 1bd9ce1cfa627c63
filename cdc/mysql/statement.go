package mysql

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// effect is what a logged statement may have done to tables.
type effect struct {
	truncated table.Name
	// altered holds the tables that DDL names. One with no Table stands for its whole database.
	altered []table.Name
	// unknown reports a statement that may have written to any table, if only through a trigger.
	unknown bool
}

// effectOf understands a statement no further than is safe: what is not known to be harmless is unknown.
func effectOf(t tokens, database string) (e effect) {
	if t.at(0).is("SET") && t.at(1).is("STATEMENT") {
		t = t[slices.IndexFunc(t, func(t token) bool { return t.is("FOR") })+1:]
	}
	switch verb := t.at(0); {
	case len(t) == 0, verb.is("GRANT", "REVOKE", "FLUSH", "ANALYZE", "OPTIMIZE", "INSTALL", "UNINSTALL", "SAVEPOINT", "RELEASE"),
		verb.is("SET") && t.at(1).is("PASSWORD", "DEFAULT"):
	case verb.is("TRUNCATE") && t.at(1).is("TABLE"):
		e.truncated, _ = t.name(2, database)
	case verb.is("TRUNCATE"):
		e.truncated, _ = t.name(1, database)
	case verb.is("CREATE", "ALTER", "DROP", "RENAME", "REPAIR"):
		return effectOfDDL(t, database)
	case verb.is("INSERT", "REPLACE", "UPDATE", "DELETE"):
		// Managed services keep their own books in the mysql database, by statement.
		target := 1 + slices.IndexFunc(t[1:], func(t token) bool { return !t.is("INTO", "FROM", "IGNORE") })
		name, _ := t.name(target, database)
		e.unknown = name.Namespace != "mysql"
	default:
		e.unknown = true
	}
	return e
}

func effectOfDDL(t tokens, database string) (e effect) {
	object := slices.IndexFunc(t, func(t token) bool {
		return t.is("TABLE", "TABLES", "DATABASE", "SCHEMA", "TEMPORARY", "INDEX", "VIEW", "TRIGGER", "PROCEDURE", "FUNCTION", "EVENT", "PACKAGE", "SEQUENCE",
			"USER", "ROLE", "SERVER", "TABLESPACE", "INSTANCE", "RESOURCE", "SPATIAL", "LIBRARY")
	})
	switch kind := t.at(object); {
	case object < 0:
		e.unknown = true
	case kind.is("DATABASE", "SCHEMA") && (t.at(0).is("DROP") || t.at(2).is("REPLACE")):
		e.altered = []table.Name{{Namespace: t.at(skipConditions(t, object+1)).text}}
	case kind.is("INDEX"): // a unique one can be the key
		if on := slices.IndexFunc(t, func(t token) bool { return t.is("ON") }); t.at(0).is("DROP") || t.at(object-1).is("UNIQUE") {
			name, _ := t.name(on+1, database)
			e.altered = []table.Name{name}
		}
	case kind.is("TABLE", "TABLES"):
		listsTables := t.at(0).is("DROP", "RENAME", "REPAIR")
		for i := object; i < len(t); i++ {
			renames := !t.at(0).is("CREATE") && t[i].is("TO", "AS", "RENAME")
			if t[i].is("TABLE", "TABLES") || renames || listsTables && t[i].is(",") {
				name, _ := t.name(skipConditions(t, i+1), database)
				e.altered = append(e.altered, name)
			}
		}
		// With its rows in the statement, it can call functions that write.
		e.unknown = t.at(0).is("CREATE") && slices.ContainsFunc(t, func(t token) bool { return t.is("SELECT") })
	}
	return e
}

func skipConditions(t tokens, i int) int {
	for t.at(i).is("IF", "NOT", "EXISTS") {
		i++
	}
	return i
}
