package mysql

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

var (
	errDDL        = errors.New("DDL on the source named it, or a table whose changes cascade to it")
	errStatement  = errors.New("a session logged a statement in place of its rows")
	errRolledBack = errors.New("a transaction rolled back changes that it had logged")
)

func (d *decoder) query(body []byte, compressed bool) error {
	const fixedPart = 13
	if len(body) < fixedPart || d.transaction == "" {
		return errMalformed
	}
	start := fixedPart + int(binary.LittleEndian.Uint16(body[11:]))
	end := start + int(body[8])
	if end >= len(body) {
		return errMalformed
	}
	database, text := body[start:end], body[end+1:]
	if compressed {
		var err error
		if text, err = mysql.DecompressMariadbData(text); err != nil {
			return fmt.Errorf("%w: %w", errMalformed, err)
		}
	}
	// The server writes these itself, always in this spelling.
	switch sql := string(text); {
	case sql == "BEGIN":
		d.explicit = true
	case sql == "COMMIT":
		d.explicit = false
	case sql == "ROLLBACK" || strings.HasPrefix(sql, "ROLLBACK TO "):
		d.faultTouched(errRolledBack)
		d.explicit = sql != "ROLLBACK"
		if d.xa != nil {
			d.xa.opaque = true
		}
	case strings.HasPrefix(sql, "SAVEPOINT "):
	case strings.HasPrefix(sql, "XA "):
		if err := d.xaStatement(sql); err != nil {
			return err
		}
	default:
		d.statement(sql, string(database))
	}
	if !d.explicit {
		d.transaction = ""
	}
	return nil
}

func (d *decoder) statement(sql, database string) {
	d.log.stale.Store(true)
	// The session's sql_mode decides where strings end, so both readings count.
	readings := []tokens{tokenize(sql, true)}
	if strings.Contains(sql, `\`) {
		readings = append(readings, tokenize(sql, false))
	}
	for i, reading := range readings {
		e := effectOf(reading, database)
		if e.unknown && d.xa != nil {
			d.xa.opaque = true
		} else if e.unknown {
			d.faultAll(errStatement)
		}
		if w := d.tables[d.key(e.truncated)]; w != nil && d.wants(w.table) && i == 0 {
			d.out.Changes(w.table, d.transaction).AppendTruncate()
		}
		for name, w := range d.tables {
			if d.named(name, e) {
				d.faultFamily(w, errDDL)
			}
		}
	}
}

func (d *decoder) named(name table.Name, e effect) bool {
	// A statement is in its session's character set, so a name that is not ASCII may be spelled in other bytes.
	garbled := func(other table.Name) bool {
		return !utf8.ValidString(other.String()) && strings.ContainsFunc(name.String(), func(r rune) bool { return r >= utf8.RuneSelf })
	}
	return garbled(e.truncated) || slices.ContainsFunc(e.altered, func(other table.Name) bool {
		other = d.key(other)
		return other == name || other.Table == "" && other.Namespace == name.Namespace || garbled(other)
	})
}
