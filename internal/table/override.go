package table

import (
	"fmt"
	"strings"
)

// Override is a user's choice of lake type for a column.
type Override struct {
	// Column is TABLE.COLUMN, with or without the namespace.
	Column string
	Type   Type
}

// ParseOverride reads TABLE.COLUMN=TYPE.
func ParseOverride(text string) (Override, error) {
	at := strings.LastIndexByte(text, '=')
	column := strings.TrimSpace(text[:max(at, 0)])
	t, ok := ParseScalar(strings.ToLower(strings.ReplaceAll(text[at+1:], " ", "")))
	if !ok || !strings.Contains(column, ".") || t.Kind != String && t.Kind != Binary && t.Kind != Decimal {
		return Override{}, fmt.Errorf("%q is not TABLE.COLUMN=TYPE, where TYPE is string, binary, or decimal(p,s) with p up to %d", text, MaxPrecision)
	}
	return Override{column, t}, nil
}

// Names reports whether the override is for the column.
func (o Override) Names(table Name, column string) bool {
	return o.Column == table.Table+"."+column || o.Column == table.String()+"."+column
}

// Overrides is all of a user's choices.
type Overrides []Override

// For returns the type chosen for a column, if any.
func (overrides Overrides) For(table Name, column string) (Type, bool) {
	for _, o := range overrides {
		if o.Names(table, column) {
			return o.Type, true
		}
	}
	return Type{}, false
}
