package table

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Pattern is a table name or a glob of * and ?, with or without a namespace.
type Pattern struct {
	Text string
	glob *regexp.Regexp
}

// NewPattern parses a pattern.
func NewPattern(text string) Pattern {
	if !strings.ContainsAny(text, "*?") {
		return Pattern{Text: text}
	}
	quoted := regexp.QuoteMeta(strings.ToValidUTF8(text, "\uFFFD"))
	return Pattern{text, regexp.MustCompile("(?s)^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(quoted) + "$")}
}

// Names reports whether the pattern spells the name out.
func (p Pattern) Names(name Name) bool { return p.Text == name.Table || p.Text == name.String() }

// Matches reports whether the pattern stands for the name.
func (p Pattern) Matches(name Name) bool {
	return p.Names(name) || p.glob != nil && (p.glob.MatchString(name.Table) || strings.Contains(p.Text, ".") && p.glob.MatchString(name.String()))
}

// Selection is the tables that a user asked for. With no Include it is all of them.
type Selection struct {
	Include, Exclude []Pattern
	// Also names tables outright that are selected whatever Include is.
	Also []Pattern
}

// StagingPrefix begins the names of the tables that an export makes for itself. They are never selected.
const StagingPrefix = "_tailrace_export_"

// Has reports whether the table is selected.
func (s Selection) Has(name Name) bool {
	if strings.HasPrefix(name.Table, StagingPrefix) {
		return false
	}
	matches := func(p Pattern) bool { return p.Matches(name) }
	return (len(s.Include) == 0 || slices.ContainsFunc(s.Include, matches) || anyNames(s.Also, name)) && !slices.ContainsFunc(s.Exclude, matches)
}

// Names reports whether the table is selected outright, not by a glob or by default.
func (s Selection) Names(name Name) bool {
	return s.Has(name) && (anyNames(s.Include, name) || anyNames(s.Also, name))
}

// BareNames returns names without a namespace, of which every selected table has one. It is nil if they can have any.
func (s Selection) BareNames() (names []string) {
	if len(s.Include) == 0 {
		return nil
	}
	for _, p := range slices.Concat(s.Include, s.Also) {
		if p.glob != nil || !utf8.ValidString(p.Text) { // which a server would refuse
			return nil
		}
		for rest, dotted := p.Text, true; dotted; _, rest, dotted = strings.Cut(rest, ".") { // any dot may end the namespace
			names = append(names, rest)
		}
	}
	return names
}

func anyNames(patterns []Pattern, name Name) bool {
	return slices.ContainsFunc(patterns, func(p Pattern) bool { return p.Names(name) })
}
