package mysql

import (
	"encoding/hex"
	"strconv"
	"strings"

	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// textOf returns SQL that prints a column with all its digits and no padding.
func textOf(name string, column *my.Column) string {
	switch class := column.Class(); {
	case class == my.Float || class == my.Double:
		return name + " * 1e0"
	case column.Type == "year" || class != my.Text && strings.Contains(column.Declared, "zerofill"):
		return name + " + 0"
	}
	return name
}

// appendText takes a row of the text protocol.
func (w *rowWriter) appendText(packet []byte) error {
	const null = 0xfb
	rest := packet
	for i, column := range w.layout.Columns {
		vector := &w.Columns[i]
		if len(rest) > 0 && rest[0] == null {
			rest = rest[1:]
			vector.EndCell()
			continue
		}
		size, value := my.CutLength(rest)
		if size < 0 || size > len(value) {
			return my.ErrMalformed
		}
		value, rest = value[:size], value[size:]
		data, start := table.BeginBytes(vector.Data)
		switch lake := w.layout.Schema.Columns[i].Type.Kind; {
		case lake == table.Binary:
			data = hex.AppendEncode(append(data, `\x`...), value)
		case lake == table.String && (column.Type == "float" || column.Type == "double"):
			data = append(data, shortest(string(value), column.LakeType())...)
		default:
			data = append(data, value...)
		}
		vector.Data = table.EndBytes(data, start)
		vector.EndCell()
	}
	return w.Added(len(packet))
}

// shortest spells a float that is kept as a string. The server has no spelling that is both exact and short.
func shortest(text string, natural table.Type) string {
	number, _ := strconv.ParseFloat(text, 64) // anything else then differs from the lake's
	if natural.Kind == table.Float {
		return natural.Format(table.AppendFloat(nil, float32(number)))
	}
	return natural.Format(table.AppendDouble(nil, number))
}
