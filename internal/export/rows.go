package export

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/dataset"
	"github.com/tailrace-cdc/tailrace/internal/failpoint"
)

// scriptBytes is about how much SQL is sent at a time.
const scriptBytes = 256 << 10

// script is statements that wait to be sent, with the origin of each and the count that it adds to.
type script struct {
	statements []string
	origins    []int64
	counts     []*int64
	size       int
}

// rowByRow gives each row statements of its own, in the order of the files.
func (e *export) rowByRow(ctx context.Context) error {
	var waiting script
	_, literals := e.tx.Wires()
	values := make([]string, len(e.columns))
	err := e.read(ctx, literals, false, func(enc *encoder, rows dataset.Rows) error {
		for row, place := range rows.Places {
			for i := range enc.fields {
				value, err := enc.appendField(nil, &enc.fields[i], rows, row)
				if values[i] = string(value); err != nil {
					return err
				}
			}
			if e.addRow(&waiting, enc.base+place, values); waiting.size > scriptBytes {
				if err := e.send(ctx, &waiting); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return e.send(ctx, &waiting)
}

func (e *export) addRow(s *script, origin int64, values []string) {
	add := func(count *int64, statement string) {
		s.statements, s.origins, s.counts, s.size = append(s.statements, statement), append(s.origins, origin), append(s.counts, count), s.size+len(statement)
	}
	pairs := func(columns []*Column, between string) string {
		texts := make([]string, len(columns))
		for i, c := range columns {
			texts[i] = c.Quoted + " = " + values[slices.Index(e.columns, c)]
		}
		return strings.Join(texts, between)
	}
	if e.Call != "" {
		ordered := make([]string, len(values))
		for i, c := range e.target.Columns {
			ordered[i] = values[slices.Index(e.columns, c)]
		}
		add(new(int64), e.target.Call+"("+strings.Join(ordered, ", ")+")")
		return
	}
	if others := e.others(); len(others) > 0 {
		add(&e.result.Updated, "UPDATE "+e.target.Rows+" SET "+pairs(others, ", ")+" WHERE "+pairs(e.keys, " AND "))
	}
	if e.UpdateMode == AllowInsert {
		add(&e.result.Inserted, e.tx.Insert(e.target.Quoted, List(e.columns, "%s", ", "))+" SELECT "+strings.Join(values, ", ")+
			" FROM (SELECT 1) one WHERE NOT EXISTS (SELECT 1 FROM "+e.target.Rows+" WHERE "+pairs(e.keys, " AND ")+")")
	}
}

func (e *export) send(ctx context.Context, s *script) error {
	failpoint.Reach("chunk")
	matched, err := e.tx.Script(ctx, s.statements)
	for i, rows := range matched {
		*s.counts[i] += rows
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok && len(matched) < len(s.origins) {
		refusal.Origin = s.origins[len(matched)]
	}
	*s = script{}
	return err
}
