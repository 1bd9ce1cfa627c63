package mysql

import (
	"slices"

	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// statement is one that the server has logged as text.
type statement struct {
	// at is inside its transaction.
	at my.Position
	tokens
	effect
	// doubtful reports that it may not have done to a table what it says, or that the session's settings change what that is.
	doubtful bool
}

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
	t = withoutSettings(t)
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

func withoutSettings(t tokens) tokens {
	if t.at(0).is("SET") && t.at(1).is("STATEMENT") {
		return t[t.index("FOR")+1:]
	}
	return t
}

// objectOf returns where DDL says what kind of thing it is about.
func objectOf(t tokens) int {
	return t.index("TABLE", "TABLES", "DATABASE", "SCHEMA", "TEMPORARY", "INDEX", "VIEW", "TRIGGER", "PROCEDURE", "FUNCTION", "EVENT", "PACKAGE", "SEQUENCE",
		"USER", "ROLE", "SERVER", "TABLESPACE", "INSTANCE", "RESOURCE", "SPATIAL", "LIBRARY")
}

func effectOfDDL(t tokens, database string) (e effect) {
	object := objectOf(t)
	switch kind := t.at(object); {
	case object < 0:
		e.unknown = true
	case kind.is("DATABASE", "SCHEMA") && (t.at(0).is("DROP") || t.at(2).is("REPLACE")):
		e.altered = []table.Name{{Namespace: t.at(skipConditions(t, object+1)).text}}
	case kind.is("INDEX"): // a unique one can be the key
		if on := t.index("ON"); t.at(0).is("DROP") || t.at(object-1).is("UNIQUE") {
			name, _ := t.name(on+1, database)
			e.altered = []table.Name{name}
		}
	case kind.is("TABLE", "TABLES"):
		listsTables := t.at(0).is("DROP", "RENAME", "REPAIR")
		for i := object; i < len(t); i++ {
			renames := t.at(0).is("RENAME") && t[i].is("TO") || t[i].is("RENAME") || t.at(i-1).is("RENAME") && t[i].is("TO", "AS")
			if t[i].is("TABLE", "TABLES") || renames || listsTables && t[i].is(",") {
				name, _ := t.name(skipConditions(t, i+1), database)
				e.altered = append(e.altered, name)
			}
		}
		// With its rows in the statement, it can call functions that write.
		e.unknown = t.at(0).is("CREATE") && t.has("SELECT")
	}
	return e
}

func skipConditions(t tokens, i int) int {
	for t.at(i).is("IF", "NOT", "EXISTS") {
		i++
	}
	return i
}
