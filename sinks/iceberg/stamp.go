package iceberg

import (
	"fmt"
	"strconv"

	ice "github.com/apache/iceberg-go"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// The keys of a stamp, in the snapshot summary and in the table properties.
const (
	stampFormatKey = "tailrace.format"
	pipelineKey    = "tailrace.pipeline"
	epochKey       = "tailrace.epoch"
	positionKey    = "tailrace.position"

	stampFormat = "1"
)

func stampProperties(stamp lake.Stamp) ice.Properties {
	return ice.Properties{
		stampFormatKey: stampFormat,
		pipelineKey:    stamp.Pipeline,
		epochKey:       strconv.FormatInt(stamp.Epoch, 10),
		positionKey:    string(stamp.At),
	}
}

// version describes the table's head, without its schema.
func (t *Table) version() (lake.Version, error) {
	properties := t.Properties()
	format, ours := properties[stampFormatKey]
	if ours && format != stampFormat {
		return lake.Version{}, problem.New("a newer tailrace wrote the lake table (format %s)", format).Fix("upgrade tailrace")
	}
	version := lake.Version{
		ID:    t.versionID(),
		Dir:   t.Location() + "/data",
		Ours:  ours,
		Stamp: lake.Stamp{Pipeline: properties[pipelineKey], Epoch: int64(properties.GetInt(epochKey, 0))},
	}
	// Another engine's snapshot lacks the position, and a rollback leaves the properties ahead.
	if head := t.CurrentSnapshot(); head != nil && head.Summary != nil && head.Summary.Properties[positionKey] == properties[positionKey] &&
		head.SchemaID != nil && *head.SchemaID == t.CurrentSchema().ID {
		version.Stamp.At = table.Position(properties[positionKey])
	}
	return version, nil
}

func (t *Table) versionID() lake.VersionID {
	if t.File == "" {
		return ""
	}
	var snapshot int64
	if head := t.CurrentSnapshot(); head != nil {
		snapshot = head.SnapshotID
	}
	return t.versionAt(snapshot)
}

// versionAt includes the table's UUID, so a table that was dropped and made again is another.
func (t *Table) versionAt(snapshot int64) lake.VersionID {
	return lake.VersionID(fmt.Sprintf("%s/%d", t.TableUUID(), snapshot))
}
