package table

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/problem"
)

var shellSafe = regexp.MustCompile(`^[\pL\pN_.=]+$`)

// Misfit describes a value that its column's lake type cannot hold. cell returns
// the cell of another column in the same row, and instead is a type that would hold it.
func (s *Schema) Misfit(column int, cause error, cell func(column int) []byte, instead Kind) *problem.Problem {
	var key []string
	for _, index := range s.Key {
		if value := cell(index); len(value) > 0 {
			key = append(key, fmt.Sprintf("%s=%.100s", s.Columns[index].Name, s.Columns[index].Type.Format(value)))
		}
	}
	where := "column " + s.Columns[column].Name
	if len(key) > 0 {
		where += " of the row with " + strings.Join(key, ", ")
	}
	override := fmt.Sprintf("%s.%s=%s", s.Name, s.Columns[column].Name, Type{Kind: instead})
	if !shellSafe.MatchString(override) {
		override = "'" + strings.ReplaceAll(override, "'", `'\''`) + "'"
	}
	return problem.New("%s: %v", where, cause).Fix("run with --type %s, or change the value and run tailrace resync", override)
}
