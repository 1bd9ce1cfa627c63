package merge

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// entryBytes is about what an entry with a short key takes in memory.
const entryBytes = 128

// entry is the rows with one identity.
type entry struct {
	key    string
	places []place
	one    [1]place // backs places in the usual case
}

// keys is a part with the entries that changed since it was saved. They stay in memory until
// their commit, if they fit, so that a crash seldom leaves the index stale.
type keys struct {
	part    *part
	changed map[string]*entry
}

func (k *keys) size() int { return entryBytes * len(k.changed) }

// lookup returns the entry for each row's identity.
func (k *keys) lookup(rows *table.Batch) ([]*entry, error) {
	if k.changed == nil {
		k.changed = make(map[string]*entry, rows.Len())
	}
	entries, identity := make([]*entry, rows.Len()), k.part.schema.Identity()
	var key []byte
	var missing []*entry
	for row := range entries {
		key = rows.AppendKey(key[:0], identity, row)
		e := k.changed[string(key)]
		if e == nil {
			e = &entry{key: string(key)}
			e.places = e.one[:0]
			k.changed[e.key], missing = e, append(missing, e)
		}
		entries[row] = e
	}
	sortEntries(missing)
	return entries, k.part.load(missing)
}

// save stores the changed entries, as part.save does.
func (k *keys) save(version lake.VersionID) error {
	if len(k.changed) == 0 && version == "" {
		return nil
	}
	entries := make([]*entry, 0, len(k.changed))
	for _, e := range k.changed {
		entries = append(entries, e)
	}
	k.changed = nil
	sortEntries(entries)
	return k.part.save(entries, version)
}

func sortEntries(entries []*entry) {
	slices.SortFunc(entries, func(a, b *entry) int { return strings.Compare(a.key, b.key) })
}
