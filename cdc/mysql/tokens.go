package mysql

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// token is a word, a sign, or a quoted name or string. Comments are left out.
type token struct {
	text   string
	quoted bool
	// literal marks a string in single quotes.
	literal bool
}

func (t token) is(keywords ...string) bool {
	for _, keyword := range keywords {
		if !t.quoted && strings.EqualFold(t.text, keyword) {
			return true
		}
	}
	return false
}

type tokens []token

func (t tokens) at(i int) token {
	if i < 0 || i >= len(t) {
		return token{}
	}
	return t[i]
}

// name reads a table's name, and returns where it ends.
func (t tokens) name(i int, database string) (name table.Name, next int) {
	if t.at(i + 1).is(".") {
		return table.Name{Namespace: t.at(i).text, Table: t.at(i + 2).text}, i + 3
	}
	return table.Name{Namespace: database, Table: t.at(i).text}, i + 1
}

// list reads the folded names in the parentheses that open at i.
func (t tokens) list(i int) (names []string) {
	for ; t.at(i).is("(", ","); i += 2 {
		names = append(names, fold(t.at(i+1).text))
	}
	return names
}

func (t tokens) index(keywords ...string) int {
	return slices.IndexFunc(t, func(t token) bool { return t.is(keywords...) })
}

func (t tokens) has(keywords ...string) bool { return t.index(keywords...) >= 0 }

// inside returns what is in the parentheses that open at i.
func (t tokens) inside(i int) tokens {
	for end, depth := i, 0; 0 <= end && end < len(t); end++ {
		if t[end].is("(") {
			depth++
		} else if t[end].is(")") {
			depth--
		}
		if depth == 0 {
			return t[min(i+1, end):end]
		}
	}
	return nil
}

// split cuts at the commas outside parentheses.
func (t tokens) split() (parts []tokens) {
	start, depth := 0, 0
	for i, token := range t {
		switch {
		case token.is("("):
			depth++
		case token.is(")"):
			depth--
		case token.is(",") && depth == 0:
			parts, start = append(parts, t[start:i]), i+1
		}
	}
	return append(parts, t[start:])
}

func (t tokens) from(i int) tokens { return t[min(i, len(t)):] }

func fold(name string) string { return strings.ToLower(name) }

func isWordByte(c byte) bool {
	return c >= 0x80 || c == '_' || c == '$' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// tokenize splits a statement. Text in double quotes is taken for a name, as under ANSI_QUOTES.
func tokenize(sql string, backslashEscapes bool) (all tokens) {
	skipPast := func(end string) {
		_, sql, _ = strings.Cut(sql, end)
	}
	for len(sql) > 0 {
		switch c := sql[0]; {
		case c <= ' ':
			sql = sql[1:]
		case strings.HasPrefix(sql, "/*!") || strings.HasPrefix(sql, "/*M!"): // the server runs what these hold
			skipPast("!")
			sql = strings.TrimLeft(sql, "0123456789")
		case strings.HasPrefix(sql, "*/"):
			sql = sql[2:]
		case strings.HasPrefix(sql, "/*"):
			sql = sql[2:]
			skipPast("*/")
		case c == '#' || strings.HasPrefix(sql, "--") && (len(sql) == 2 || sql[2] <= ' '):
			skipPast("\n")
		case c == '\'' || c == '"' || c == '`':
			var text string
			text, sql = cutQuoted(sql, backslashEscapes && c != '`')
			all = append(all, token{text, true, c == '\''})
		default:
			end := 1
			for isWordByte(c) && end < len(sql) && isWordByte(sql[end]) {
				end++
			}
			all, sql = append(all, token{text: sql[:end]}), sql[end:]
		}
	}
	return all
}

var escapes = map[byte]byte{'0': 0, 'n': '\n', 'r': '\r', 'Z': 0x1a, 't': '\t', 'b': '\b'}

// cutQuoted splits off the text between the quotes that sql starts with.
func cutQuoted(sql string, backslashEscapes bool) (text, rest string) {
	var unquoted []byte
	for i := 1; i < len(sql); i++ {
		c, more := sql[i], i+1 < len(sql)
		switch {
		case c == sql[0] && more && sql[i+1] == c:
			i++
		case c == sql[0]:
			return string(unquoted), sql[i+1:]
		case c == '\\' && backslashEscapes && more:
			i++
			var special bool
			if c, special = escapes[sql[i]]; !special {
				c = sql[i]
			}
		}
		unquoted = append(unquoted, c)
	}
	return string(unquoted), ""
}
