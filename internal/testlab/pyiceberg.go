package testlab

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
)

//go:embed pyiceberg_reader.py
var readerScript string

// Reader is PyIceberg, in a process that lives as long as this one.
type Reader struct {
	mu       sync.Mutex
	requests *json.Encoder
	replies  *json.Decoder
}

// PyIceberg returns the one reader.
var PyIceberg = sync.OnceValues(func() (*Reader, error) {
	bin, err := Tool("pyiceberg")
	if err != nil {
		return nil, err
	}
	command := Command(bin, "python", "-c", readerScript)
	command.Stderr = os.Stderr
	in, inErr := command.StdinPipe()
	out, outErr := command.StdoutPipe()
	if err := errors.Join(inErr, outErr, command.Start()); err != nil {
		return nil, err
	}
	return &Reader{requests: json.NewEncoder(in), replies: json.NewDecoder(out)}, nil
})

// LakeTable names a table in a local lake.
type LakeTable struct {
	Dest      string `json:"dest"`
	Namespace string `json:"namespace"`
	Table     string `json:"table"`
}

// Scan is a table's current version. Values are canonical text, as pyiceberg_reader.py describes.
type Scan struct {
	Columns []ScanColumn
	Rows    [][]*string
	// Snapshots holds the summary of each snapshot, oldest first.
	Snapshots []map[string]string
}

// ScanColumn is a column with its Iceberg type.
type ScanColumn struct {
	ID         int
	Name, Type string
	Required   bool
}

// Scan reads a table.
func (r *Reader) Scan(t LakeTable) (scan Scan, err error) {
	err = r.call("scan", t, "", &scan)
	return scan, err
}

// Sums returns a column's total in each snapshot of a table, oldest first.
func (r *Reader) Sums(t LakeTable, column string) (sums []int64, err error) {
	err = r.call("sums", t, column, &sums)
	return sums, err
}

// FilterAudit is the outcome of filtering a table by each of its values.
type FilterAudit struct {
	// Pruned counts the filters for which statistics ruled out a file.
	Filters, Pruned int
	Wrong           []string
}

// AuditFilters compares filtered scans, which trust the statistics, with the whole table.
func (r *Reader) AuditFilters(t LakeTable) (audit FilterAudit, err error) {
	err = r.call("audit_filters", t, "", &audit)
	return audit, err
}

// Checksums returns the row count, and per column a sum that is weighted by the key column.
// With no table name, it reads the Parquet files in Dest.
func (r *Reader) Checksums(t LakeTable, key string) (sums map[string]int64, err error) {
	err = r.call("checksums", t, key, &sums)
	return sums, err
}

// Tamper changes a table as another engine would: "create", "append" or "rollback".
func (r *Reader) Tamper(t LakeTable, how string) error { return r.call("tamper", t, how, new(any)) }

func (r *Reader) call(function string, t LakeTable, argument string, result any) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	reply := struct {
		Result any
		Error  string
	}{Result: result}
	if err := r.requests.Encode([]any{function, t, argument}); err != nil {
		return err
	}
	if err := r.replies.Decode(&reply); err != nil {
		return fmt.Errorf("PyIceberg: %w", err)
	}
	if reply.Error != "" {
		return errors.New("PyIceberg: " + reply.Error)
	}
	return nil
}
