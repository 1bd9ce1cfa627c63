package iceberg

import (
	"time"

	icetable "github.com/apache/iceberg-go/table"
)

// expirable returns the snapshots that were replaced longer ago than keep, and that no tag or branch holds.
// The table's own settings can only keep more.
func (t *Table) expirable(keep time.Duration) (expired []icetable.Snapshot) {
	properties, main := t.Properties(), t.Ref()
	keepMillis := max(keep.Milliseconds(), properties.GetInt64("history.expire.max-snapshot-age-ms", 0), orZero(main.MaxSnapshotAgeMs))
	fewest := max(1, properties.GetInt("history.expire.min-snapshots-to-keep", 0), orZero(main.MinSnapshotsToKeep))

	snapshots, parents, usedUntil := t.Snapshots(), map[int64]int64{}, map[int64]int64{}
	for _, s := range snapshots {
		parent := orZero(s.ParentSnapshotID)
		parents[s.SnapshotID] = parent
		usedUntil[s.SnapshotID], usedUntil[parent] = max(usedUntil[s.SnapshotID], s.TimestampMs), max(usedUntil[parent], s.TimestampMs)
	}
	var previous int64
	for entry := range t.SnapshotLogs() { // a rollback replaces a snapshot too
		usedUntil[previous], previous = max(usedUntil[previous], entry.TimestampMs), entry.SnapshotID
	}
	held := map[int64]bool{}
	for name, ref := range t.Refs() {
		depth := 1
		if name == icetable.MainBranch {
			depth = fewest
		} else if ref.SnapshotRefType == icetable.BranchRef {
			depth = len(snapshots)
		}
		for id := ref.SnapshotID; id != 0 && depth > 0; id, depth = parents[id], depth-1 {
			held[id] = true
		}
	}
	now := time.Now().UnixMilli()
	for _, s := range snapshots {
		if !held[s.SnapshotID] && now-usedUntil[s.SnapshotID] >= keepMillis {
			expired = append(expired, s)
		}
	}
	return expired
}
