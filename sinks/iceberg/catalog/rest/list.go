package rest

import (
	"context"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

type identifier struct {
	Namespace []string `json:"namespace"`
	Name      string   `json:"name"`
}

type listing struct {
	Namespaces  [][]string
	Identifiers []identifier
	Next        string `json:"next-page-token"`
}

// list gathers all pages. The route ends where a parameter can follow.
func (c *catalog) list(ctx context.Context, route string) (all listing, err error) {
	for query := ""; ; {
		var page listing
		if err := c.request(ctx, strings.TrimRight(route+query, "?&"), nil, &page); err != nil {
			return all, err
		}
		all.Namespaces, all.Identifiers = append(all.Namespaces, page.Namespaces...), append(all.Identifiers, page.Identifiers...)
		if query = "pageToken=" + escape(page.Next); page.Next == "" {
			return all, nil
		}
	}
}

func (c *catalog) List(ctx context.Context) (names []table.Name, err error) {
	top, err := c.list(ctx, "/namespaces?")
	for waiting := top.Namespaces; len(waiting) > 0 && err == nil; waiting = waiting[1:] {
		namespace := strings.Join(waiting[0], ".")
		var tables listing
		tables, err = c.list(ctx, tablesRoute(namespace)+"?")
		for _, t := range tables.Identifiers {
			names = append(names, table.Name{Namespace: namespace, Table: t.Name})
		}
		below, _ := c.list(ctx, "/namespaces?parent="+escapeLevels(waiting[0])+"&") // a server without nesting refuses or ignores that
		for _, child := range below.Namespaces {
			if len(child) > len(waiting[0]) {
				waiting = append(waiting, child)
			}
		}
	}
	return names, err
}
