package partition

import (
	"encoding/binary"
	"maps"
	"os"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

const (
	// clusterBytes is how much is held in memory before it goes to disk.
	clusterBytes = 16 << 20
	// mostPartitions is how many one copy or commit may write.
	mostPartitions = 100_000
)

// ErrTooMany refuses a partitioning that is too fine.
var ErrTooMany = problem.New("its rows fall into more than %d partitions", mostPartitions).Fix("choose a coarser --partition-by, such as month(…) or bucket(16, …)")

// Clusters gathers rows by partition, so that one file at a time is open however many partitions there are.
// One goroutine may use it.
type Clusters struct {
	router  *Router
	dir     string
	columns int

	partitions map[Key]*cluster
	held       int

	// spool has no name, and so goes with the process.
	spool         *os.File
	end           int64
	plain, packed []byte
}

// cluster is one partition's rows: those in memory, and a chain of pieces on disk, of which each names the one before.
type cluster struct {
	rows *table.Batch
	last piece
}

type piece struct{ Offset, Size int64 }

// NewClusters returns clusters that spill into a local directory.
func (s Spec) NewClusters(schema *table.Schema, dir string) *Clusters {
	return &Clusters{router: s.NewRouter(schema), dir: dir, partitions: map[Key]*cluster{}}
}

// Add takes a copy of the rows.
func (c *Clusters) Add(batch *table.Batch) error {
	c.columns = len(batch.Columns)
	var run *cluster
	start := 0
	for row := range batch.Len() {
		key := c.router.Key(batch, row)
		next := c.partitions[Key(key)]
		if next == nil {
			if len(c.partitions) == mostPartitions {
				return ErrTooMany
			}
			next = &cluster{}
			c.partitions[Key(key)] = next
		}
		if next != run {
			c.append(run, batch, start, row)
			run, start = next, row
		}
	}
	c.append(run, batch, start, batch.Len())
	if c.held += batch.Size(); c.held < clusterBytes {
		return nil
	}
	return c.spill()
}

func (c *Clusters) append(to *cluster, batch *table.Batch, from, end int) {
	if to == nil {
		return
	}
	if to.rows == nil {
		to.rows, c.held = table.NewBatch(c.columns), c.held+64*c.columns
	}
	to.rows.AppendRows(batch, from, end)
}

// Held returns the bytes in memory.
func (c *Clusters) Held() int { return c.held }

func (c *Clusters) spill() (err error) {
	if c.spool == nil {
		if c.spool, err = storage.Scratch(c.dir); err != nil {
			return err
		}
	}
	for _, cluster := range c.partitions {
		if cluster.rows == nil {
			continue
		}
		c.plain = cluster.rows.AppendBinary(table.AppendInt64(table.AppendInt64(c.plain[:0], cluster.last.Offset), cluster.last.Size))
		c.packed = s2.EncodeSnappy(c.packed[:cap(c.packed)], c.plain)
		if _, err := c.spool.Write(c.packed); err != nil {
			return err
		}
		cluster.rows, cluster.last = nil, piece{c.end, int64(len(c.packed))}
		c.end += cluster.last.Size
	}
	c.held = 0
	return nil
}

// Drain hands over all rows, one partition after another, in batches that are valid during the call.
func (c *Clusters) Drain(write func(Key, *table.Batch) error) error {
	defer c.Close()
	if len(c.partitions) == 0 {
		return nil
	}
	out, read := table.NewBatch(c.columns), table.NewBatch(c.columns)
	for _, key := range slices.Sorted(maps.Keys(c.partitions)) {
		flush := func(batch *table.Batch) error { return write(key, batch) }
		cluster := c.partitions[key]
		var err error
		if cluster.rows != nil {
			err = out.Fill(cluster.rows, flush)
		}
		for next := cluster.last; next.Size > 0 && err == nil; {
			if next, err = c.read(next, read); err == nil {
				err = out.Fill(read, flush)
			}
		}
		if err != nil {
			return err
		}
		if err := flush(out); err != nil {
			return err
		}
		out.Truncate(0)
	}
	return nil
}

func (c *Clusters) read(p piece, into *table.Batch) (before piece, err error) {
	c.packed = slices.Grow(c.packed[:0], int(p.Size))[:p.Size]
	if _, err := c.spool.ReadAt(c.packed, p.Offset); err != nil {
		return before, err
	}
	if c.plain, err = snappy.Decode(c.plain[:cap(c.plain)], c.packed); err != nil {
		return before, err
	}
	skip, err := binary.Decode(c.plain, binary.LittleEndian, &before)
	into.ReadBinary(c.plain[skip:])
	return before, err
}

// Close discards all rows. More may be added.
func (c *Clusters) Close() {
	_ = c.spool.Close() // it may be nil, and nothing in it is needed
	*c = Clusters{router: c.router, dir: c.dir, partitions: map[Key]*cluster{}}
}
