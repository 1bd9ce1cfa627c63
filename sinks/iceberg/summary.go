package iceberg

import (
	"strconv"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"github.com/tailrace-cdc/tailrace/internal/lake"
)

// summarize returns the stamp with the counts that engines plan by.
func summarize(parent *icetable.Snapshot, edit lake.Edit, added []ice.DataFile, removed []ice.ManifestEntry) *icetable.Summary {
	var plus, minus tally
	for _, file := range added {
		plus.add(file)
	}
	for _, entry := range removed {
		minus.add(entry.DataFile())
	}
	properties := stampProperties(edit.Stamp)
	count := func(name, removal string, plus, minus int64) {
		total := plus
		if !edit.Replace && parent != nil && parent.Summary != nil {
			total += int64(parent.Summary.Properties.GetInt("total-"+name, 0)) - minus
		}
		properties["total-"+name] = strconv.FormatInt(total, 10)
		if plus > 0 {
			properties["added-"+name] = strconv.FormatInt(plus, 10)
		}
		if minus > 0 {
			properties[removal+"-"+name] = strconv.FormatInt(minus, 10)
		}
	}
	count("data-files", "deleted", plus.dataFiles, minus.dataFiles)
	count("records", "deleted", plus.records, minus.records)
	count("delete-files", "removed", plus.deleteFiles, minus.deleteFiles)
	count("position-deletes", "removed", plus.deletes, minus.deletes)
	count("equality-deletes", "removed", 0, 0)
	count("files-size", "removed", plus.size, minus.size)

	operation := icetable.OpOverwrite
	switch {
	case plus.deleteFiles == 0 && len(removed) == 0:
		operation = icetable.OpAppend
	case plus.dataFiles == 0:
		operation = icetable.OpDelete
	}
	return &icetable.Summary{Operation: operation, Properties: properties}
}

type tally struct{ dataFiles, records, deleteFiles, deletes, size int64 }

func (t *tally) add(file ice.DataFile) {
	t.size += file.FileSizeBytes()
	if file.ContentType() == ice.EntryContentData {
		t.dataFiles, t.records = t.dataFiles+1, t.records+file.Count()
	} else {
		t.deleteFiles, t.deletes = t.deleteFiles+1, t.deletes+file.Count()
	}
}
