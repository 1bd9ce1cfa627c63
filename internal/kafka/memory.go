package kafka

import (
	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kgo"
)

// fetchMemory is what one fetch's records are in. Using it for the next ends their life.
type fetchMemory struct {
	bytes   shelf[byte]
	records shelf[kgo.Record]
}

// shelf hands out the same slices again after each reset.
type shelf[T any] struct {
	slices [][]T
	taken  int
}

func (s *shelf[T]) take(size int) []T {
	if s.taken++; s.taken > len(s.slices) {
		s.slices = append(s.slices, nil)
	}
	slice := &s.slices[s.taken-1]
	if cap(*slice) < size {
		*slice = make([]T, size+size/8)
	}
	return (*slice)[:size]
}

func (m *fetchMemory) reset() { m.bytes.taken, m.records.taken = 0, 0 }

func (m *fetchMemory) GetDecompressBytes(packed []byte, codec kgo.CompressionCodecType) []byte {
	const largest = 8 << 20 // the client grows it, within its own limit
	size, err := s2.DecodedLen(packed)
	if codec != kgo.CodecSnappy || err != nil {
		size = 4 * len(packed)
	}
	return m.bytes.take(min(size, largest))
}

func (m *fetchMemory) GetRecords(count int) []kgo.Record {
	records := m.records.take(count)
	clear(records)
	return records
}

func (*fetchMemory) PutDecompressBytes([]byte) {}
func (*fetchMemory) PutRecords([]kgo.Record)   {}
