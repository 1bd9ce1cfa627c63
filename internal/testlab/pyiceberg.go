package testlab

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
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

// LakeTable names a table in a lake.
type LakeTable struct {
	Dest      string `json:"dest"`
	Namespace string `json:"namespace"`
	Table     string `json:"table"`
	// Properties are PyIceberg's for a catalog and a store. With no "type", the catalog is the file in Dest.
	Properties map[string]string `json:"properties"`
	// Plain tables are directories of Parquet files, which DuckDB reads.
	Plain bool `json:"plain"`
}

// Scan is a table's current version. Values are canonical text, as pyiceberg_reader.py describes.
type Scan struct {
	Columns []ScanColumn
	Rows    [][]*string
	// Snapshots holds the summary of each snapshot, oldest first.
	Snapshots  []map[string]string
	Properties map[string]string
	Version    int
	Location   string
}

// ScanColumn is a column with its Iceberg type.
type ScanColumn struct {
	ID         int
	Name, Type string
	Required   bool
}

// Scan reads a table.
func (r *Reader) Scan(t LakeTable) (Scan, error) { return r.ScanAt(t, "") }

// ScanAt reads the snapshot with an id.
func (r *Reader) ScanAt(t LakeTable, snapshot string) (scan Scan, err error) {
	err = r.call("scan", t, snapshot, &scan)
	return scan, err
}

// TimeScan returns the seconds that it takes to load a table into memory.
func (r *Reader) TimeScan(t LakeTable) (seconds float64, err error) {
	err = r.call("time_scan", t, "", &seconds)
	return seconds, err
}

// HeldFiles returns the sorted names of all files that a table's metadata leads to.
func (r *Reader) HeldFiles(t LakeTable) (names []string, err error) {
	err = r.call("held_files", t, "", &names)
	return names, err
}

// Misplaced counts a table's partitions, and the values that are in the wrong one.
func (r *Reader) Misplaced(t LakeTable) (counts struct{ Partitions, Wrong int }, err error) {
	err = r.call("misplaced", t, "", &counts)
	return counts, err
}

// SignV4 returns the signature that botocore gives a request, with the dummy keys.
func (r *Reader) SignV4(request *http.Request, body []byte, service string) (signature string, err error) {
	headers := map[string]string{}
	_, signed, _ := strings.Cut(request.Header.Get("Authorization"), "SignedHeaders=")
	signed, _, _ = strings.Cut(signed, ",")
	for name := range strings.SplitSeq(signed, ";") {
		headers[name] = request.Header.Get(name)
	}
	headers["host"] = request.Host
	described, err := json.Marshal([]any{request.Method, "http://" + request.Host + request.RequestURI, headers, string(body), service, AccessKey, SecretKey})
	if err == nil {
		err = r.call("sign_v4", LakeTable{}, string(described), &signature)
	}
	return signature, err
}

// MakeDir creates a directory or a container.
func (r *Reader) MakeDir(t LakeTable, location string) error {
	return r.call("make_dir", t, location, new(any))
}

// ListDir returns the names of the files in a directory.
func (r *Reader) ListDir(t LakeTable, location string) (names []string, err error) {
	err = r.call("list_dir", t, location, &names)
	return names, err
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

// Tamper changes a table as another engine would: "create", "append", "drop", "rollback", or "pin", which
// tags the head and makes a branch of the oldest snapshot.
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
