package sinks

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Find returns the one table that a pattern matches.
func Find(ctx context.Context, sink Sink, pattern table.Pattern) (table.Name, error) {
	names, err := sink.List(ctx)
	if err == nil {
		err = table.Selection{Include: []table.Pattern{pattern}}.Check(names, "check --dest, --format and --catalog, and that the table's first copy has ended").Err()
	}
	if err != nil {
		return table.Name{}, err
	}
	if slices.ContainsFunc(names, pattern.Names) {
		names = slices.DeleteFunc(names, func(name table.Name) bool { return !pattern.Names(name) })
	}
	if names = slices.DeleteFunc(names, func(name table.Name) bool { return !pattern.Matches(name) }); len(names) > 1 {
		return table.Name{}, problem.New("%s matches %d tables", pattern.Text, len(names)).Fix("choose one of %s", strings.Trim(fmt.Sprint(names), "[]"))
	}
	return names[0], nil
}

// FindAt returns the table whose data files go into a directory.
func FindAt(ctx context.Context, sink Sink, dir string) (table.Name, error) {
	names, err := sink.List(ctx)
	_, wanted := storage.Split(dir)
	likely := func(name table.Name) bool { return slices.Contains(strings.Split(wanted, "/"), name.Table) }
	for _, name := range slices.Concat(slices.DeleteFunc(slices.Clone(names), func(name table.Name) bool { return !likely(name) }), slices.DeleteFunc(names, likely)) {
		head, failure := sink.Head(ctx, name)
		if _, has := storage.Split(head.Dir); failure == nil && path.Clean(has) == wanted && sameBucket(head.Dir, dir) {
			return name, nil
		}
		err = cmp.Or(err, failure)
	}
	if err == nil {
		err = problem.New("the catalog has no table at %s", wanted).Fix("check --catalog, or name the table as NAMESPACE.TABLE with --dest")
	}
	return table.Name{}, err
}

// sameBucket does not mind whether s3 or s3a names it.
func sameBucket(a, b string) bool {
	authority := func(location string) string {
		origin, _ := storage.Split(location)
		_, authority, _ := strings.Cut(origin, "://")
		return authority
	}
	return authority(a) == authority(b)
}
