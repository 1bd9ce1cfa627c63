package export

import (
	"context"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/problem"
)

// explain reads a refused row again, to say where it is and what it holds.
func (e *export) explain(ctx context.Context, refusal *Refusal) error {
	const remedy = "correct the row, or the table; the target is as it was"
	index, place := int(refusal.Origin>>placeBits), refusal.Origin&(1<<placeBits-1)
	unplaced := problem.New("%s refused a row: %s", e.target.Name, refusal.Message).Fix(remedy)
	if place == 0 {
		return unplaced
	}
	file, err := e.input.Open(ctx, e.input.Parts[index], e.want)
	if err != nil {
		return unplaced
	}
	defer file.Close()
	for rows, err := range file.Rows {
		if err != nil {
			break
		}
		row := slices.Index(rows.Places, place)
		if row < 0 {
			continue
		}
		var values []string
		for i, source := range file.Sources {
			c, value := e.wanted[source.Wanted], show(source.Type, rows.Columns[i].Cell(row))
			if c.Name == refusal.Column {
				return problem.New("%s, column %s (%s): %s is refused: %s", where(file, place), c.Name, c.Declared, value, refusal.Message).Fix(remedy)
			}
			values = append(values, c.Name+"="+value)
		}
		return problem.New("%s is refused: %s\n  row: %.1000s", where(file, place), refusal.Message, strings.Join(values, ", ")).Fix(remedy)
	}
	return unplaced
}
