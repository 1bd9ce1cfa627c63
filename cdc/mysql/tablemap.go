package mysql

import (
	"bytes"
	"errors"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

var errOtherColumns = errors.New("the log has other columns than the catalog")

// tableMap is a table as the log last described it. A stock server gives only the types of its columns.
type tableMap struct {
	body      []byte
	watched   *watched // nil if its rows are skipped
	fields    []field
	wholeRows bool
	// mismatch is why the fields are not known.
	mismatch error
	// decoders holds one for each of the followed table's columns, or is nil if the log has others.
	decoders []my.Decode
}

// field is how one column's values are laid out.
type field struct {
	kind byte
	meta [2]byte
	// A value has a fixed size, or starts with a length of prefix bytes.
	size, prefix int
}

func tableID(body []byte) uint64 { return my.LittleEndian(body[:6]) }

func (d *decoder) mapTable(body []byte) error {
	if len(body) < 8 {
		return errMalformed
	}
	if known := d.maps[tableID(body)]; known != nil && bytes.Equal(known.body, body) {
		return nil
	}
	database, rest := cutBytes(body[8:])
	name, rest := cutBytes(rest[min(1, len(rest)):])
	kinds, rest := cutBytes(rest[min(1, len(rest)):])
	meta, _ := cutBytes(rest)
	if len(kinds) == 0 {
		return errMalformed
	}
	m := &tableMap{body: slices.Clone(body), watched: d.tables[d.key(table.Name{Namespace: string(database), Table: string(name)})]}
	if d.maps[tableID(body)] = m; m.watched == nil {
		return nil
	}
	m.wholeRows = d.log.options.WholeRows
	for _, kind := range kinds {
		f := field{kind: kind}
		if meta, m.mismatch = f.parse(meta); m.mismatch != nil {
			break
		}
		m.fields = append(m.fields, f)
	}
	if t := m.watched.table; t != nil && m.mismatch == nil {
		return d.bind(m, t.layout)
	}
	return nil
}

func cutBytes(data []byte) (value, rest []byte) {
	size, rest := my.CutLength(data)
	if size < 0 || size > len(rest) {
		return nil, nil
	}
	return rest[:size], rest[size:]
}

var fixedSizes = map[byte]int{
	mysql.MYSQL_TYPE_TINY: 1, mysql.MYSQL_TYPE_SHORT: 2, mysql.MYSQL_TYPE_INT24: 3, mysql.MYSQL_TYPE_LONG: 4, mysql.MYSQL_TYPE_LONGLONG: 8,
	mysql.MYSQL_TYPE_YEAR: 1, mysql.MYSQL_TYPE_DATE: 3,
}

// parse takes the field's share of a table map's metadata.
func (f *field) parse(meta []byte) (rest []byte, err error) {
	if f.size = fixedSizes[f.kind]; f.size > 0 {
		return meta, nil
	}
	copy(f.meta[:], meta)
	first, second, used := int(f.meta[0]), int(f.meta[1]), 1
	switch f.kind {
	case mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_DOUBLE:
		f.size = first
	case mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_JSON, mysql.MYSQL_TYPE_VECTOR:
		f.prefix = min(first, 4)
	case mysql.MYSQL_TYPE_TIME2:
		f.size = 3 + (first+1)/2
	case mysql.MYSQL_TYPE_TIMESTAMP2:
		f.size = 4 + (first+1)/2
	case mysql.MYSQL_TYPE_DATETIME2:
		f.size = 5 + (first+1)/2
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		f.size, used = decimalSize(first-second)+decimalSize(second), 2
	case mysql.MYSQL_TYPE_BIT:
		f.size, used = second+min(first, 1), 2
	case mysql.MYSQL_TYPE_VARCHAR:
		f.prefix, used = 1+min(second, 1), 2
	case mysql.MYSQL_TYPE_STRING: // its first byte is the real type, less two bits that lengthen a long CHAR
		if used = 2; first == int(mysql.MYSQL_TYPE_ENUM) || first == int(mysql.MYSQL_TYPE_SET) {
			f.kind, f.size = f.meta[0], second
		} else if f.prefix = 1; first&0x30 != 0x30 {
			f.prefix = 2
		}
	case mysql.MYSQL_TYPE_TIME, mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP:
		return nil, problem.New("it has a time column in the format of MySQL 5.5").Fix("rebuild it with ALTER TABLE … FORCE, and run tailrace resync")
	default:
		return nil, errOtherColumns
	}
	return meta[min(used, len(meta)):], nil
}

// cutRow splits a row into its values, of which nil is NULL. It reports whether the data held a whole row.
func (m *tableMap) cutRow(values [][]byte, data []byte) (_ [][]byte, rest []byte, ok bool) {
	start := (len(m.fields) + 7) / 8
	if len(data) < start {
		return values, nil, false
	}
	rest = data[start:]
	for i, f := range m.fields {
		if data[i>>3]&(1<<(i&7)) != 0 {
			values = append(values, nil)
			continue
		}
		if len(rest) < f.prefix {
			return values, nil, false
		}
		end := f.prefix + f.size + int(my.LittleEndian(rest[:f.prefix]))
		if len(rest) < end {
			return values, nil, false
		}
		values, rest = append(values, rest[f.prefix:end]), rest[end:]
	}
	return values, rest, true
}
