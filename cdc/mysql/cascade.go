package mysql

import (
	"bytes"
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/cdc"
	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

var errCascade = errors.New("a foreign key may have changed its rows, in a way that the lake cannot tell")

// child is a link of a followed table, as changes to one other table can set it off.
type child struct {
	table *track
	link
	cascade table.Cascade
	// direct reports that the other table is the parent. above holds the places of its triggers in Above.
	direct bool
	above  []int
	// decoders gives the cells that the child has for the parent's values.
	decoders []my.Decode
}

func (d *decoder) differs(place int) bool {
	return place < 0 || place >= len(d.before) || !bytes.Equal(d.before[place], d.after[place]) || (d.before[place] == nil) != (d.after[place] == nil)
}

// cascade tells each child what the row being read has done to it.
func (d *decoder) cascade(m *tableMap, op cdc.Op) error {
	d.serial++
	fires := func(place int) bool {
		return op == cdc.Delete && place == deletion || op == cdc.Update && place != deletion && d.differs(place)
	}
	for _, c := range m.watched.children {
		direct := c.direct && (op == cdc.Delete && c.OnDelete != table.Restrict || c.OnUpdate != table.Restrict && slices.ContainsFunc(c.Places, fires))
		indirect := slices.ContainsFunc(c.above, fires)
		if !direct && !indirect || !d.wants(c.table) {
			continue
		}
		if d.rewinding || !c.Exact || indirect && !c.Indirect {
			d.fault(c.table, errCascade)
			continue
		}
		d.touch(c.table)
		changes := d.out.Changes(c.table.handle, d.transaction)
		if direct {
			if err := d.appendCascade(changes, m, c, op); problem.IsTransient(err) {
				return err
			} else if err != nil {
				d.fault(c.table, errCascade)
			}
		}
		if indirect {
			changes.Caused(d.serial)
			changes.Append(cdc.Indirect, nil, nil)
		}
	}
	return nil
}

func (d *decoder) appendCascade(changes *cdc.Changes, m *tableMap, c *child, op cdc.Op) error {
	var after [][]byte
	before, err := d.referenced(m, c, d.before)
	if op == cdc.Update && err == nil {
		after, err = d.referenced(m, c, d.after)
	}
	if err == nil {
		changes.AppendCascade(c.cascade, d.serial, before, after)
	}
	return err
}

// referenced decodes the parent's values as if they were the child's, whose types are the same but for their lengths.
func (d *decoder) referenced(m *tableMap, c *child, values [][]byte) ([][]byte, error) {
	cells := make([][]byte, len(c.Places))
	for i, place := range c.Places {
		own := &c.table.Columns[c.Columns[i]]
		if place >= len(m.fields) || !m.fields[place].holds(&own.Column) || own.Type == "binary" && int(m.fields[place].meta[1]) != own.Bytes {
			return nil, errCascade
		}
		if i == len(c.decoders) {
			decode, err := d.decoderFor(c.table.handle.Name, &own.Column, own.Lake.Type)
			if err != nil {
				return nil, err
			}
			c.decoders = append(c.decoders, decode)
		}
		if values[place] == nil {
			continue
		}
		var err error
		if cells[i], err = c.decoders[i](nil, values[place]); err != nil || len(cells[i]) == 0 { // the all-zero date is NULL in the lake
			return nil, errCascade
		}
	}
	return cells, nil
}
