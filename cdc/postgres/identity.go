package postgres

import (
	"slices"

	pg "github.com/tailrace-cdc/tailrace/internal/postgres"
	"github.com/tailrace-cdc/tailrace/internal/problem"
)

// The values of relreplident.
const (
	identityDefault = "d"
	identityIndex   = "i"
	identityFull    = "f"
)

// identityKey returns the key that a relation's changes name their rows by, or nil.
// A deferrable key is none, since it need not be unique while a transaction runs.
func identityKey(r *pg.Relation, keys pg.Keys) *pg.Key {
	for _, key := range keys[r.OID] {
		if key.Immediate && (r.Identity == identityDefault && key.Primary || r.Identity == identityIndex && key.Identity) {
			return key
		}
	}
	return nil
}

// chooseKey returns a key of the table whose columns every leaf logs,
// or one with no columns for a table whose leaves all log whole rows.
func chooseKey(root *pg.Relation, columns []*pg.Column, keys pg.Keys) (*pg.Key, *problem.Problem) {
	leaves := root.Leaves()
	for _, key := range keys[root.OID] {
		unlogged := func(leaf *pg.Relation) bool {
			logged := identityKey(leaf, keys)
			return leaf.Identity != identityFull && (logged == nil || !containsAll(logged.Columns, key.Columns))
		}
		if key.In(columns) != nil && key.Immediate && !slices.ContainsFunc(leaves, unlogged) {
			return key, nil
		}
	}
	var remedy string
	for _, leaf := range leaves {
		if leaf.Identity != identityFull {
			remedy += " ALTER TABLE " + pg.Qualified(leaf.Name()) + " REPLICA IDENTITY FULL;"
		}
	}
	switch primary := keys.Primary(root); {
	case remedy == "":
		return &pg.Key{}, nil
	case primary == nil:
		return nil, problem.New("it has no primary key or replica identity, so the log cannot say which row changed").Fix("add a primary key, or:%s", remedy)
	case !primary.Immediate:
		return nil, problem.New("its primary key is deferrable, which is no replica identity").Fix("%s", remedy[1:])
	case primary.In(columns) == nil:
		return nil, problem.New("its primary key holds a generated column, which the log leaves out").Fix("%s", remedy[1:])
	}
	return nil, problem.New("its replica identity is not its primary key").
		Fix("set REPLICA IDENTITY DEFAULT on it and on any partitions, or:%s", remedy)
}

func containsAll(have, want []string) bool {
	return !slices.ContainsFunc(want, func(name string) bool { return !slices.Contains(have, name) })
}

// publishAs returns the relations to name in a publication. Future partitions inherit a primary key.
// Without one, each would be published with no identity, and its updates would fail.
func publishAs(root *pg.Relation, keys pg.Keys) []*pg.Relation {
	if primary := keys.Primary(root); primary != nil && primary.Immediate {
		return []*pg.Relation{root}
	}
	return root.Leaves()
}
