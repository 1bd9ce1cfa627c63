package hive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	metastore "github.com/beltran/gohive/hive_metastore"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Table is one of text or Parquet files, or one partition of that.
type Table struct {
	table.Name
	// Columns holds each one's name and type.
	Columns [][2]string
	Parquet bool
	// Separator and Terminator are a text table's.
	Separator, Terminator string
	// PartitionKey is the one column by which it is partitioned, if any.
	PartitionKey, PartitionValue string
	// External is where an external table is.
	External string
}

// Found is how the metastore has a table.
type Found struct {
	Exists bool
	// Dir is where the files of the table or partition are, or will be.
	Dir       string
	Separator string
	Columns   int

	table     *metastore.Table
	partition *metastore.Partition
}

const (
	textSerDe    = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"
	textInput    = "org.apache.hadoop.mapred.TextInputFormat"
	parquetInput = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat"
)

// Find looks for a table, and refuses one that files of its kind cannot be added to. It changes nothing.
func (p *Pool) Find(ctx context.Context, t Table) (found Found, err error) {
	err = p.Use(ctx, func(c Client) (err error) {
		if found.table, err = c.Get(ctx, t.Name); found.table == nil && err == nil {
			found.table, err = p.draft(ctx, c, t)
		} else if found.Exists = true; err == nil {
			err = t.fits(found.table)
		}
		if err != nil {
			return err
		}
		storage := found.table.Sd
		if found.Dir = storage.Location; t.PartitionKey != "" {
			found.Dir += "/" + escape(strings.ToLower(t.PartitionKey)) + "=" + escape(t.PartitionValue)
		}
		if found.Exists && t.PartitionValue != "" {
			found.partition, err = c.GetPartition(ctx, t.Namespace, t.Table, []string{t.PartitionValue})
			if errors.As(err, new(*metastore.NoSuchObjectException)) {
				found.partition, err = nil, nil
			} else if err == nil {
				storage, found.Dir = found.partition.Sd, found.partition.Sd.Location
			}
		}
		found.Separator, found.Columns = separatorOf(storage.SerdeInfo.Parameters), len(storage.Cols)
		return err
	})
	return found, err
}

// separatorOf reads it as Hive does: a number is a byte, and anything else its first character.
func separatorOf(parameters map[string]string) string {
	text := cmp.Or(parameters["field.delim"], parameters["serialization.format"], "1")
	if number, err := strconv.ParseInt(text, 10, 8); err == nil {
		return string(rune(byte(number)))
	}
	return string([]rune(text)[:1])
}

func (t Table) fits(has *metastore.Table) error {
	var keys []string
	for _, key := range has.PartitionKeys {
		keys = append(keys, key.Name)
	}
	isText := has.Sd.InputFormat == textInput && has.Sd.SerdeInfo.SerializationLib == textSerDe
	switch other := "import into another Hive table, and INSERT from that"; {
	case strings.EqualFold(has.Parameters["transactional"], "true") || has.Sd.NumBuckets > 0:
		return problem.New("the Hive table %s is transactional or bucketed", t.Name).Fix("%s", other)
	case t.Parquet && has.Sd.InputFormat != parquetInput || !t.Parquet && !isText:
		return problem.New("the Hive table %s holds files of another format (%s)", t.Name, cmp.Or(has.Sd.InputFormat, has.TableType)).Fix("choose --as-textfile or --as-parquetfile to match it, or %s", other)
	case !strings.EqualFold(strings.Join(keys, ","), t.PartitionKey):
		return problem.New("the Hive table %s is partitioned by %v", t.Name, keys).Fix("give its one key as --hive-partition-key, and none if it has none")
	}
	return nil
}

func (p *Pool) draft(ctx context.Context, c Client, t Table) (*metastore.Table, error) {
	database, err := c.GetDatabase(ctx, t.Namespace)
	if errors.As(err, new(*metastore.NoSuchObjectException)) {
		return nil, problem.New("Hive has no database named %s", t.Namespace).Fix("create it, or check --hive-database")
	} else if err != nil {
		return nil, err
	}
	draft := metastore.NewTable()
	draft.DbName, draft.TableName, draft.Owner, draft.TableType = t.Namespace, t.Table, p.User, "MANAGED_TABLE"
	draft.Parameters = map[string]string{"comment": time.Now().Format("Imported by sqoop on 2006/01/02 15:04:05")}
	draft.Sd = &metastore.StorageDescriptor{
		Location: cmp.Or(t.External, database.LocationUri+"/"+t.Table), NumBuckets: -1, InputFormat: textInput, OutputFormat: "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
		SerdeInfo: &metastore.SerDeInfo{SerializationLib: textSerDe, Parameters: map[string]string{"field.delim": t.Separator, "serialization.format": t.Separator, "line.delim": t.Terminator}},
	}
	if t.Parquet {
		draft.Sd.InputFormat, draft.Sd.OutputFormat = parquetInput, "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat"
		draft.Sd.SerdeInfo = &metastore.SerDeInfo{SerializationLib: "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe", Parameters: map[string]string{"serialization.format": "1"}}
	}
	if t.External != "" {
		draft.TableType, draft.Parameters["EXTERNAL"] = "EXTERNAL_TABLE", "TRUE"
	}
	for _, column := range t.Columns {
		draft.Sd.Cols = append(draft.Sd.Cols, &metastore.FieldSchema{Name: strings.ToLower(column[0]), Type: strings.ToLower(column[1])})
	}
	if draft.PartitionKeys = []*metastore.FieldSchema{}; t.PartitionKey != "" {
		draft.PartitionKeys = append(draft.PartitionKeys, &metastore.FieldSchema{Name: strings.ToLower(t.PartitionKey), Type: "string"})
	}
	return draft, nil
}

// escape spells part of a directory's name as Hive does.
func escape(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if r < ' ' || strings.ContainsRune("\"#%'*/:=?\\\x7f{[]^", r) {
			fmt.Fprintf(&escaped, "%%%02X", r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// Ready makes the table and any partition if they are missing, and drops their statistics, from which Hive would answer count(*).
func (p *Pool) Ready(ctx context.Context, t Table, found Found) error {
	return p.Use(ctx, func(c Client) error {
		if !found.Exists {
			if err := c.CreateTable(ctx, found.table); err != nil && !errors.As(err, new(*metastore.AlreadyExistsException)) {
				return fmt.Errorf("create the Hive table %s: %w", t.Name, err)
			}
		}
		has, err := c.Get(ctx, t.Name)
		if err != nil || has == nil {
			return cmp.Or(err, fmt.Errorf("the Hive table %s was dropped meanwhile", t.Name))
		} else if has.Sd.Location != found.table.Sd.Location && strings.TrimPrefix(has.Sd.Location, "file:") != strings.TrimPrefix(found.table.Sd.Location, "file://") {
			return problem.New("the metastore has put %s at %s", t.Name, has.Sd.Location).Fix("run again")
		}
		asIs := &metastore.EnvironmentContext{Properties: map[string]string{"DO_NOT_UPDATE_STATS": "true"}}
		if dropStatistics(has.Parameters) {
			err = c.AlterTableWithEnvironmentContext(ctx, t.Namespace, t.Table, has, asIs)
		}
		switch {
		case err != nil || t.PartitionValue == "":
		case found.partition == nil:
			storage := *has.Sd
			storage.Location = found.Dir
			added := metastore.NewPartition()
			added.DbName, added.TableName, added.Values, added.Sd = t.Namespace, t.Table, []string{t.PartitionValue}, &storage
			if _, err = c.AddPartition(ctx, added); errors.As(err, new(*metastore.AlreadyExistsException)) {
				err = nil
			}
		case dropStatistics(found.partition.Parameters):
			err = c.AlterPartitionWithEnvironmentContext(ctx, t.Namespace, t.Table, found.partition, asIs)
		}
		return err
	})
}

func dropStatistics(parameters map[string]string) (dropped bool) {
	before := len(parameters)
	maps.DeleteFunc(parameters, func(name, _ string) bool {
		return strings.HasPrefix(name, "spark.sql.statistics.") || slices.Contains([]string{"COLUMN_STATS_ACCURATE", "numRows", "rawDataSize", "numFiles", "totalSize"}, name)
	})
	return len(parameters) < before
}
