package merge

import (
	"encoding/binary"
	"encoding/json"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// place is where a row is: a file's number in the upper half, and a row's in the lower.
// The value of an index entry is the places of all rows with that identity, so that
// a table with no key needs nothing of its own, and bulk loads can merge by concatenation.
type place uint64

const (
	placeSize = 8
	// unwritten is the file of a row that is still among the buffered changes.
	unwritten = 1<<32 - 1
)

func placeOf(file, row uint32) place { return place(file)<<32 | place(row) }
func (p place) file() uint32         { return uint32(p >> 32) }
func (p place) row() uint32          { return uint32(p) }

func (p place) append(dst []byte) []byte { return binary.LittleEndian.AppendUint64(dst, uint64(p)) }

// part is one table's share of the index.
type part struct {
	index  *Index
	schema *table.Schema
	prefix []byte
	// stamped reports that the stored entries describe the version in the table's stamp.
	stamped bool

	mu         sync.Mutex // mappers number their files side by side
	files      []string
	savedFiles int
}

func (x *Index) newPart(schema *table.Schema) *part {
	return &part{index: x, schema: schema, prefix: newPrefix()}
}

// openPart returns nil if the index does not describe the version.
func (x *Index) openPart(schema *table.Schema, version lake.VersionID) (*part, error) {
	s, err := x.readStamp(schema.Name)
	if err != nil || s.Version != version || !slices.Equal(s.Identity, schema.Identity()) {
		return nil, err
	}
	p := &part{index: x, schema: schema, prefix: s.Prefix, stamped: true}
	err = x.scan(within(p.prefix, fileSpace), func(location []byte) error {
		p.files = append(p.files, string(location))
		return nil
	})
	p.savedFiles = len(p.files)
	return p, err
}

// fileNumber returns the number of a file, which is new or one of the latest.
func (p *part) fileNumber(location string) uint32 {
	const latest = 256
	p.mu.Lock()
	defer p.mu.Unlock()
	for number := len(p.files) - 1; number >= max(0, len(p.files)-latest); number-- {
		if p.files[number] == location {
			return uint32(number)
		}
	}
	p.files = append(p.files, location) // a file may get a second number, which does no harm
	return uint32(len(p.files) - 1)
}

// save writes entries in one atomic batch. With a version, they complete the description of it.
// Without, they leave the part between versions, and so unstamped.
func (p *part) save(entries []*entry, version lake.VersionID) error {
	batch := p.index.db.NewBatch()
	defer batch.Close()
	key, value := within(p.prefix, rowSpace), []byte(nil)
	for _, e := range entries {
		key, value = append(key[:prefixSize+1], e.key...), value[:0]
		for _, at := range e.places {
			value = at.append(value)
		}
		// A batch that is not indexed cannot fail before Commit.
		if len(value) == 0 {
			_ = batch.Delete(key, nil)
		} else {
			_ = batch.Set(key, value, nil)
		}
	}
	for ; p.savedFiles < len(p.files); p.savedFiles++ {
		_ = batch.Set(fileKey(p.prefix, p.savedFiles), []byte(p.files[p.savedFiles]), nil)
	}
	if version != "" {
		encoded, err := json.Marshal(stamp{p.prefix, version, p.schema.Identity()})
		if err != nil {
			return err
		}
		_ = batch.Set(stampKey(p.schema.Name), encoded, nil)
	} else if p.stamped {
		_ = batch.Delete(stampKey(p.schema.Name), nil)
	}
	p.stamped = version != ""
	return batch.Commit(pebble.NoSync) // a crash loses only a suffix of the batches
}

// load fills in the stored places of entries, which are sorted so that each block is read once.
func (p *part) load(entries []*entry) error {
	key := within(p.prefix, rowSpace)
	iterator, err := p.index.db.NewIter(&pebble.IterOptions{LowerBound: within(p.prefix, rowSpace), UpperBound: within(p.prefix, rowSpace+1)})
	if err != nil {
		return err
	}
	for _, e := range entries {
		key = append(key[:prefixSize+1], e.key...)
		if !iterator.SeekGE(key) {
			break
		}
		if string(iterator.Key()) == string(key) {
			for value := iterator.Value(); len(value) >= placeSize; value = value[placeSize:] {
				e.places = append(e.places, place(binary.LittleEndian.Uint64(value)))
			}
		}
	}
	return iterator.Close()
}

// remove deletes the part and its stamp.
func (p *part) remove() error {
	if p.stamped {
		return p.index.Forget(p.schema.Name)
	}
	return p.index.removePart(p.prefix)
}
