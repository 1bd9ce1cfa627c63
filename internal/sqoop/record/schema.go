// Package record is rows as Sqoop writes them: its Java types, and their text, Avro and Parquet.
package record

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/args"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// The Java types that Sqoop holds values in.
const (
	Boolean    = "Boolean"
	Integer    = "Integer"
	Long       = "Long"
	Float      = "Float"
	Double     = "Double"
	BigDecimal = "BigDecimal"
	Date       = "Date"
	Time       = "Time"
	Timestamp  = "Timestamp"
	String     = "String"
	Bytes      = "BytesWritable"
)

// Schema stands in for the class that Sqoop generates.
type Schema struct {
	Format int `json:"format"`
	// Table is the source's, or QueryResult.
	Table  string    `json:"table"`
	Fields []Field   `json:"fields"`
	Text   args.Text `json:"text"`
	// AvroDecimals stores decimals as such in Avro and Parquet, and not as strings.
	AvroDecimals bool `json:"avro-decimals,omitempty"`
}

// SchemaFormat is the version of a schema's file.
const SchemaFormat = 1

// Field is one column.
type Field struct {
	Name string `json:"name"`
	// SQL is its name in java.sql.Types, and Source the type in which it is read.
	SQL    string     `json:"sql"`
	Java   string     `json:"java"`
	Source table.Type `json:"source"`
}

// sqlTypes holds each one's number in java.sql.Types, its Java type, and its type in a Hive table of text.
var sqlTypes = map[string]struct{ number, java, hive string }{
	"BIT": {"-7", Boolean, "BOOLEAN"}, "TINYINT": {"-6", Integer, "TINYINT"}, "SMALLINT": {"5", Integer, "INT"}, "INTEGER": {"4", Integer, "INT"}, "BIGINT": {"-5", Long, "BIGINT"},
	"REAL": {"7", Float, "DOUBLE"}, "DOUBLE": {"8", Double, "DOUBLE"}, "DECIMAL": {"3", BigDecimal, "DOUBLE"}, "NUMERIC": {"2", BigDecimal, "DOUBLE"},
	"DATE": {"91", Date, "STRING"}, "TIME": {"92", Time, "STRING"}, "TIMESTAMP": {"93", Timestamp, "STRING"},
	"CHAR": {"1", String, "STRING"}, "VARCHAR": {"12", String, "STRING"}, "BINARY": {"-2", Bytes, "STRING"},
}

// NewField describes a column as a JDBC driver does. declared is the database's name for its type.
func NewField(column table.Column, declared string, tinyIntIsBit bool) Field {
	base := declared[:strings.IndexAny(declared+" ", "( ")]
	sql := map[table.Kind]string{
		table.Bool: "BIT", table.Int: "INTEGER", table.Long: "BIGINT", table.Float: "REAL", table.Double: "DOUBLE",
		table.Date: "DATE", table.Timestamp: "TIMESTAMP", table.TimestampTZ: "TIMESTAMP", table.Binary: "BINARY",
	}[column.Type.Kind]
	switch {
	case column.Type.List:
		sql = "VARCHAR"
	case tinyIntIsBit && strings.HasPrefix(declared, "tinyint(1)"), declared == "bit(1)", base == "bit" && column.Type.Kind == table.Binary:
		sql = "BIT"
	case base == "tinyint" && !strings.Contains(declared, "unsigned"): // which Hive's TINYINT could not hold
		sql = "TINYINT"
	default:
		sql = cmp.Or(map[string]string{
			"smallint": "SMALLINT", "int2": "SMALLINT", "bigint": "BIGINT", "decimal": "DECIMAL", "numeric": "NUMERIC", "time": "TIME", "char": "CHAR", "bpchar": "CHAR",
		}[base], sql, "VARCHAR")
	}
	return Field{Name: column.Name, SQL: sql, Java: sqlTypes[sql].java, Source: column.Type}
}

// Map gives the field another Java type.
func (f *Field) Map(java string) error {
	known := []string{Boolean, Integer, Long, Float, Double, BigDecimal, Date, Time, Timestamp, String, Bytes}
	i := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, java[strings.LastIndexByte(java, '.')+1:]) })
	if i < 0 {
		return problem.New("--map-column-java gives %s the type %s", f.Name, java).Fix("use one of %s", strings.Join(known, ", "))
	}
	f.Java = known[i]
	return nil
}

// Names returns the fields' names.
func (s Schema) Names() (names []string) {
	for _, f := range s.Fields {
		names = append(names, f.Name)
	}
	return names
}

// HiveType returns a field's type in a table of text or Parquet.
func (s Schema) HiveType(f Field, parquet bool) string {
	if !parquet {
		return sqlTypes[f.SQL].hive
	}
	stored := s.stored(f)
	return cmp.Or(map[table.Kind]string{table.Long: "bigint"}[stored.Kind], stored.String())
}

var javaKeywords = strings.Fields(`abstract assert boolean break byte case catch char class const continue default do double else enum extends false final finally float for
	goto if implements import instanceof int interface long native new null package private protected public return short static strictfp super switch synchronized this
	throw throws transient true try void volatile while`)

// Identifier returns a name as Sqoop spells it in Java and Avro.
func Identifier(name string) string {
	spelt := strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return -1
		} else if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return '_'
		}
		return r
	}, name)
	if spelt == "" || name[0] == '_' || unicode.IsDigit([]rune(spelt)[0]) || slices.Contains(javaKeywords, spelt) {
		return "_" + spelt
	}
	return spelt
}
