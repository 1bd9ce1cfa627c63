package kafka

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// parcel is some records with the memory that they point to, which is used again once the brokers have them all.
type parcel struct {
	records []kgo.Record
	headers []kgo.RecordHeader
	// blocks hold the records' bytes. The last is being filled.
	blocks []*[]byte
	unsent atomic.Int64
}

const blockBytes = 256 << 10

var (
	parcels = sync.Pool{New: func() any { return new(parcel) }}
	blocks  = sync.Pool{New: func() any { return new(make([]byte, 0, blockBytes)) }}
)

func newParcel() *parcel { return parcels.Get().(*parcel) }

// keep returns a copy of some bytes that lasts as long as the records.
func (p *parcel) keep(data []byte) []byte {
	if len(data) > blockBytes/8 {
		return slices.Clone(data)
	}
	if len(p.blocks) == 0 || len(*p.blocks[len(p.blocks)-1])+len(data) > blockBytes {
		p.blocks = append(p.blocks, blocks.Get().(*[]byte))
	}
	block := p.blocks[len(p.blocks)-1]
	*block = append(*block, data...)
	return slices.Clip((*block)[len(*block)-len(data):])
}

// sent is told of each record that the client is done with. One that failed may still be on its way, so it is not told of those.
func (p *parcel) sent() {
	if p.unsent.Add(-1) > 0 {
		return
	}
	for _, block := range p.blocks {
		*block = (*block)[:0]
		blocks.Put(block)
	}
	clear(p.blocks)
	p.records, p.headers, p.blocks = p.records[:0], p.headers[:0], p.blocks[:0]
	parcels.Put(p)
}
