package mysql

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

var integerBits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}

// keepsValues reports whether the server converts every value of a column to itself. Rows that were NULL are for the caller to find.
func keepsValues(was, now column) bool {
	sameText := was.Charset == now.Charset || strings.HasPrefix(was.Charset, "utf8") && now.Charset == "utf8mb4"
	switch {
	case !sameText, was.Stored != now.Stored, now.Counter && !was.Counter:
		return false
	case now.NotNull && !was.NotNull && !now.Lake.Required: // a NULL in the lake may be an all-zero date, or have become the time now
		return false
	case was.Declared == now.Declared:
		return was.Lake.Type == now.Lake.Type
	case was.Lake.Type != was.LakeType() || now.Lake.Type != now.LakeType() || was.Lake.Type.WidenTo(now.Lake.Type) == nil:
		return false
	}
	return widens(&was.Column, &now.Column)
}

func widens(was, now *my.Column) bool {
	varying := func(c *my.Column) bool {
		return strings.HasPrefix(c.Type, "var") || strings.HasSuffix(c.Type, "text") || strings.HasSuffix(c.Type, "blob")
	}
	switch from, to := integerBits[was.Type], integerBits[now.Type]; {
	case from > 0 && to > 0:
		return was.Unsigned() == now.Unsigned() && from <= to || was.Unsigned() && from < to
	case was.Class() == my.Decimal && now.Class() == my.Decimal:
		return (was.Unsigned() || !now.Unsigned()) && was.Precision-was.Scale <= now.Precision-now.Scale &&
			(was.Scale == now.Scale || was.Scale < now.Scale && now.Precision <= table.MaxPrecision)
	case was.Declared == "float":
		return now.Declared == "double"
	case was.Type == "datetime" || was.Type == "timestamp":
		return was.Type == now.Type && was.Scale <= now.Scale
	case was.Type == "enum" || was.Type == "set":
		before, after := parseLabels(was.Declared), parseLabels(now.Declared)
		// The catalog shows a question mark for what it cannot spell.
		return was.Type == now.Type && len(before) <= len(after) && slices.Equal(before, after[:len(before)]) && !strings.Contains(was.Declared, "?")
	}
	return (varying(was) && varying(now) || was.Type == "char" && now.Type == "char") && was.Charset == now.Charset && was.Bytes <= now.Bytes
}

var (
	plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	// The session's character set and the column's padding leave such text as it is.
	plainText = regexp.MustCompile(`^([ -\[\]-}]*[!-\[\]-}])?$`)
)

// constantOf returns the cell that a new column has in the old rows, if its definition spells that out.
// The catalog cannot tell, since the default may have been changed since.
func constantOf(c column, definition tokens) (cell []byte, known bool) {
	saysNotNull := slices.ContainsFunc(table.Indexes(len(definition)), func(i int) bool { return definition[i].is("NOT") && definition.at(i+1).is("NULL") })
	if c.Stored || c.Counter || c.NotNull != saysNotNull || definition.has("AUTO_INCREMENT", "SERIAL") {
		return nil, false
	}
	at := definition.index("DEFAULT")
	switch {
	case at >= 0 && definition.at(at+1).is("NULL"), at < 0 && !c.NotNull:
		return nil, true
	case at >= 0:
		if text, ok := literalOf(definition.from(at + 1)); ok {
			return cellOf(c, text)
		}
		return nil, false
	case c.Type == "enum":
		return cellOf(c, parseLabels(c.Declared)[0])
	case c.Class() == my.Text:
		return cellOf(c, "")
	}
	return cellOf(c, "0")
}

func literalOf(t tokens) (text string, ok bool) {
	end := 1
	switch first := t.at(0); {
	case first.literal:
		return first.text, !t.at(1).quoted // strings side by side are one
	case first.is("TRUE"):
		return "1", true
	case first.is("FALSE"):
		return "0", true
	case first.is("-"):
		end++
	}
	if t.at(end).is(".") {
		end += 2
	}
	for _, part := range t[:min(end, len(t))] {
		text += part.text
	}
	// The server prints a number anew for a text column, so only one that it would print alike is taken.
	digits := strings.TrimPrefix(text, "-")
	return text, plainNumber.MatchString(text) && !t.at(0).quoted && (len(digits) == 1 || digits[0] != '0' || digits[1] == '.') && strings.Trim(text, "0.") != "-"
}

func cellOf(c column, text string) (cell []byte, known bool) {
	lake := c.Lake.Type
	switch class := c.Class(); {
	case lake != c.LakeType():
	case lake.Kind == table.Decimal:
		cell, err := lake.AppendDecimal(nil, []byte(text))
		return cell, err == nil
	case integerBits[c.Type] > 0:
		number, err := strconv.ParseInt(text, 10, 64)
		if lake.Kind == table.Int {
			return table.AppendInt32(nil, int32(number)), err == nil
		}
		return table.AppendInt64(nil, number), err == nil
	case c.Declared == "float" || c.Declared == "double":
		number, err := strconv.ParseFloat(text, 64)
		if known = err == nil && plainNumber.MatchString(text) && len(text) < 16; class == my.Float {
			return table.AppendFloat(nil, float32(number)), known
		}
		return table.AppendDouble(nil, number), known
	case class == my.Date:
		day, err := time.Parse(time.DateOnly, text)
		return table.AppendInt32(nil, int32(day.UnixMicro()/table.MicrosPerDay)), err == nil
	case class == my.Datetime:
		instant, err := time.Parse(time.DateTime, text)
		return table.AppendInt64(nil, instant.UnixMicro()), err == nil && len(text) == len(time.DateTime)
	case class != my.Text || !plainText.MatchString(text):
	case c.Type == "enum":
		return table.AppendBytes(nil, []byte(text)), slices.Contains(parseLabels(c.Declared), text) && !strings.Contains(text, "?") && !plainNumber.MatchString(text)
	default:
		return table.AppendBytes(nil, []byte(text)), strings.HasSuffix(c.Type, "char") || text == "" && strings.HasSuffix(c.Type, "text")
	}
	return nil, false
}
