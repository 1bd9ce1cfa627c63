package mysql

import (
	"errors"
	"fmt"
	"strings"
	"time"

	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

var errUnknownLabel = errors.New("the log holds an ENUM or SET value that the catalog cannot spell")

func parseLabels(declared string) (labels []string) {
	for _, rest, _ := strings.Cut(declared, "("); strings.HasPrefix(rest, "'"); rest = strings.TrimPrefix(rest, ",") {
		var label string
		label, rest = cutQuoted(rest, true)
		labels = append(labels, label)
	}
	return labels
}

// labelDecoder turns the numbers of an ENUM or a SET back into their labels.
func (d *decoder) labelDecoder(name table.Name, column *my.Column) my.Decode {
	labels, known := parseLabels(column.Declared), map[uint64][]byte{0: {}}
	var failure error // kept, since each try may scan the table
	return func(dst, value []byte) ([]byte, error) {
		number := my.LittleEndian(value)
		if text, ok := known[number]; ok {
			return table.AppendBytes(dst, text), nil
		}
		var chosen []string
		for i, label := range labels {
			if column.Type == "enum" && number == uint64(i+1) || column.Type == "set" && number>>i&1 != 0 {
				chosen = append(chosen, label)
			}
		}
		text := strings.Join(chosen, ",")
		// The catalog shows a question mark for what does not fit three bytes of UTF-8, so then a row is asked.
		if len(chosen) == 0 || strings.Contains(text, "?") || column.Class() == my.Binary {
			if failure == nil {
				text, failure = d.lookUpLabel(name, column, number)
			}
			if failure != nil {
				return dst, failure
			}
		}
		if len(known) < 1<<16 {
			known[number] = []byte(text)
		}
		return table.AppendBytes(dst, []byte(text)), nil
	}
}

// lookUpLabel reads a value from a row that has it. The one in the log may take a moment to be visible.
func (d *decoder) lookUpLabel(name table.Name, column *my.Column, number uint64) (string, error) {
	query := fmt.Sprintf("SELECT %s FROM %s WHERE CAST(%[1]s + 0 AS UNSIGNED) = %[3]d LIMIT 1", my.Identifier(column.Name), my.Qualified(name), number)
	for _, wait := range []time.Duration{0, 50 * time.Millisecond, time.Second} {
		time.Sleep(wait)
		var rows [][]string
		err := d.log.session.Do(d.ctx, func(c *my.Conn) (err error) {
			rows, err = c.Query(d.ctx, query)
			return err
		})
		if len(rows) > 0 {
			return rows[0][0], nil
		} else if problem.IsTransient(err) {
			return "", err
		}
	}
	return "", errUnknownLabel
}
