package postgres

import (
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Identifier quotes a name.
func Identifier(name string) string { return pgx.Identifier{name}.Sanitize() }

// Qualified quotes a table's name.
func Qualified(name table.Name) string { return pgx.Identifier{name.Namespace, name.Table}.Sanitize() }

// Literal quotes a string, whatever standard_conforming_strings is.
func Literal(text string) string {
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if strings.Contains(text, `\`) {
		return "E" + strings.ReplaceAll(quoted, `\`, `\\`)
	}
	return quoted
}
