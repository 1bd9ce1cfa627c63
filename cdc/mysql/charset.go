package mysql

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

const gb18030 = "gb18030"

var unicodeCharsets = map[string]encoding.Encoding{
	"ucs2": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "utf16": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	"utf16le": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "utf32": utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
}

// charset is the server's own conversion of each character to UTF-8.
// A library's tables would differ from it here and there, and then the log would differ from a copy.
type charset struct {
	single   [256]string
	multiple map[string]string
	name     string
}

func (s *Source) charsetDecoder(ctx context.Context, name string) (my.Decode, error) {
	if standard := unicodeCharsets[name]; standard != nil {
		decoder := standard.NewDecoder()
		return func(dst, value []byte) ([]byte, error) {
			text, err := decoder.Bytes(value)
			return table.AppendBytes(dst, text), err
		}, nil
	}
	if known, ok := s.charsets.Load(name); ok {
		return known.(*charset).decode, nil
	}
	set := &charset{multiple: map[string]string{}, name: name}
	if err := s.session.Do(ctx, func(c *my.Conn) error { return set.read(ctx, c) }); err != nil {
		return nil, err
	}
	s.charsets.Store(name, set)
	return set.decode, nil
}

func (set *charset) read(ctx context.Context, c *my.Conn) error {
	width, err := c.Query(ctx, "SELECT MAXLEN FROM information_schema.CHARACTER_SETS WHERE CHARACTER_SET_NAME = "+my.Literal(set.name))
	if len(width) == 0 {
		return cmp.Or(err, fmt.Errorf("the source has no character set named %s", set.name))
	}
	digits := "(SELECT '" + strings.Join(strings.Split("0123456789ABCDEF", ""), "' d UNION ALL SELECT '") + "')"
	codes := fmt.Sprintf("SELECT CONCAT(a.d, b.d) code FROM %s a, %[1]s b", digits)
	if width[0][0] != "1" {
		prefixes := map[bool]string{false: "SELECT '' d", true: "SELECT '' d UNION ALL SELECT '8F'"}[width[0][0] == "3"]
		codes += fmt.Sprintf(" UNION ALL SELECT CONCAT(p.d, a.d, b.d, c.d, d.d) FROM (%s) p, %s a, %[2]s b, %[2]s c, %[2]s d WHERE a.d >= '8'", prefixes, digits)
	}
	if set.name == gb18030 {
		codes += fmt.Sprintf(" UNION ALL SELECT HEX(CONVERT(CONVERT(UNHEX(CONCAT(a.d, b.d, c.d, d.d)) USING ucs2) USING gb18030)) FROM %s a, %[1]s b, %[1]s c, %[1]s d", digits)
	}
	rows, err := c.Query(ctx, fmt.Sprintf(`SELECT code, CONVERT(c USING utf8mb4) FROM (SELECT code, CONVERT(UNHEX(code) USING %s) c FROM (%s) codes) chars
		WHERE CHAR_LENGTH(c) = 1 AND HEX(c) = code`, my.Identifier(set.name), codes))
	for _, row := range rows {
		if code, _ := hex.DecodeString(row[0]); len(code) == 1 {
			set.single[code[0]] = row[1]
		} else {
			set.multiple[string(code)] = row[1]
		}
	}
	return err
}

func (set *charset) decode(dst, value []byte) ([]byte, error) {
	dst, start := table.BeginBytes(dst)
	for len(value) > 0 {
		text, size := set.single[value[0]], 1
		for longer := 2; value[0] >= 0x80 && len(set.multiple) > 0 && longer <= min(4, len(value)); longer++ {
			if found, ok := set.multiple[string(value[:longer])]; ok {
				text, size = found, longer
				break
			}
		}
		if set.name == gb18030 && value[0] > 0x80 && size == 1 && len(value) >= 4 { // past the basic plane it is a formula
			converted, _ := simplifiedchinese.GB18030.NewDecoder().Bytes(value[:4])
			text, size = string(converted), 4
		}
		dst, value = append(dst, cmp.Or(text, "?")...), value[size:]
	}
	return table.EndBytes(dst, start), nil
}
