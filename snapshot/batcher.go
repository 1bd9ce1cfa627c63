package snapshot

import "github.com/tailrace-cdc/tailrace/internal/table"

// Batcher hands on a batch whenever the rows that a mapper appends have filled it.
type Batcher struct {
	*table.Batch
	write func(*table.Batch) error
	// unmeasured is the size of the rows since the batch was last asked whether it is full.
	unmeasured int
}

// Reset starts a range.
func (b *Batcher) Reset(columns int, write func(*table.Batch) error) {
	if b.Batch == nil || len(b.Columns) != columns {
		b.Batch = table.NewBatch(columns)
	}
	b.Truncate(0)
	b.write = write
}

// Added follows each row, with its size on the wire.
func (b *Batcher) Added(size int) error {
	if b.unmeasured += size; b.unmeasured < 32<<10 {
		return nil
	}
	if b.unmeasured = 0; !b.Full() {
		return nil
	}
	return b.Flush()
}

// Flush follows the last row.
func (b *Batcher) Flush() error {
	if b.Len() == 0 {
		return nil
	}
	defer b.Truncate(0)
	return b.write(b.Batch)
}
