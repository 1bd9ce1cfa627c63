package merge

import (
	"context"
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Open returns a published version as a table, or nil if its index has to be rebuilt.
func Open(index *Index, output lake.Output, head lake.Version) (*Table, error) {
	part, err := index.openPart(head.Schema, head.ID)
	if part == nil || err != nil {
		return nil, err
	}
	return newTable(output, head, part), nil
}

// Rebuild indexes a published version from its identity columns, and returns it as a table.
func Rebuild(ctx context.Context, index *Index, output lake.Output, head lake.Version, contents lake.Contents) (*Table, error) {
	if err := index.Forget(head.Schema.Name); err != nil {
		return nil, err
	}
	part := index.newPart(head.Schema)
	if err := part.loadContents(ctx, output, contents); err != nil {
		return nil, errors.Join(err, part.remove())
	}
	return newTable(output, head, part), part.save(nil, head.ID)
}

func (p *part) loadContents(ctx context.Context, output lake.Output, contents lake.Contents) error {
	columns := p.schema.Pick(p.schema.Identity())
	l := loader{part: p}
	for _, file := range contents.Files {
		number, live := p.fileNumber(file.Location), contents.Live(file)
		rows := live.Iterator()
		for batch, err := range lake.ReadRows(ctx, output.Store, file.Location, columns, live) {
			if err != nil {
				return err
			}
			if err := l.add(ctx, batch, table.Indexes(len(columns)), func() place { return placeOf(number, rows.Next()) }); err != nil {
				return err
			}
		}
	}
	return l.flush(ctx)
}
