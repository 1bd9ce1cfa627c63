package iceberg

import (
	"strconv"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
)

// summarize returns the position with the counts that engines plan by.
func (c *change) summarize(next *tree) *icetable.Summary {
	plus, minus, total := tally{}, tally{}, tally{}
	for _, a := range c.added {
		plus.add(a.entry)
	}
	for _, e := range c.removed {
		minus.add(e)
	}
	for e := range next.entries() {
		total.add(e)
	}
	properties := ice.Properties{positionKey: string(c.edit.Stamp.At)}
	for name, removal := range map[string]string{
		"data-files": "deleted", "records": "deleted", "delete-files": "removed", "position-deletes": "removed", "equality-deletes": "removed", "files-size": "removed",
	} {
		properties["total-"+name] = strconv.FormatInt(total[name], 10)
		if plus[name] > 0 {
			properties["added-"+name] = strconv.FormatInt(plus[name], 10)
		}
		if minus[name] > 0 {
			properties[removal+"-"+name] = strconv.FormatInt(minus[name], 10)
		}
	}
	operation := icetable.OpOverwrite
	switch {
	case c.edit.Tidies:
		operation = icetable.OpReplace
	case plus["delete-files"] == 0 && len(c.removed) == 0:
		operation = icetable.OpAppend
	case plus["data-files"] == 0:
		operation = icetable.OpDelete
	}
	return &icetable.Summary{Operation: operation, Properties: properties}
}

type tally map[string]int64

func (t tally) add(e *entry) {
	files, rows := "delete-files", "position-deletes"
	if e.holdsRows() {
		files, rows = "data-files", "records"
	} else if e.content == ice.EntryContentEqDeletes {
		rows = "equality-deletes"
	}
	t[files]++
	t[rows] += e.Rows
	t["files-size"] += e.length
}
