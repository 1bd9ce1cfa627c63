// Package spill groups more entries by their keys than memory holds.
package spill

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"os"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tailrace-cdc/tailrace/internal/storage"
)

// Groups keeps entries on disk by their keys' hashes, in buckets of which one is in memory at a time.
type Groups struct {
	dir     string
	buckets [64]struct {
		file *os.File
		out  *bufio.Writer
	}
}

const hashSize, sizeSize = 16, 2

// New returns groups whose files are in a directory, with no names.
func New(dir string) *Groups { return &Groups{dir: dir} }

// Add takes an entry of at most 65,535 bytes.
func (g *Groups) Add(key, entry []byte) (err error) {
	hash := xxh3.Hash128(key).Bytes()
	bucket := &g.buckets[int(hash[hashSize-1])%len(g.buckets)]
	if bucket.file == nil {
		if bucket.file, err = storage.Scratch(g.dir); err != nil {
			return err
		}
		bucket.out = bufio.NewWriterSize(bucket.file, 64<<10)
	}
	_, err = bucket.out.Write(append(append(binary.LittleEndian.AppendUint16(bucket.out.AvailableBuffer(), uint16(len(entry))), hash[:]...), entry...))
	return err
}

// place is where an entry starts, with the start of its hash, which settles nearly all comparisons.
type place struct {
	prefix uint64
	at     int
}

// Each visits the entries of each key, in the order of their bytes.
func (g *Groups) Each(visit func(entries [][]byte)) error {
	var data bytes.Buffer
	var places []place
	var group [][]byte
	hashed := func(p place) []byte {
		stored := data.Bytes()[p.at:]
		return stored[sizeSize:][:hashSize+int(binary.LittleEndian.Uint16(stored))]
	}
	for _, bucket := range g.buckets {
		if bucket.file == nil {
			continue
		}
		if err := bucket.out.Flush(); err != nil {
			return err
		}
		data.Reset()
		if _, err := data.ReadFrom(io.NewSectionReader(bucket.file, 0, 1<<62)); err != nil {
			return err
		}
		places = places[:0]
		for at := 0; at < data.Len(); at += sizeSize + len(hashed(place{at: at})) {
			places = append(places, place{binary.BigEndian.Uint64(data.Bytes()[at+sizeSize:]), at})
		}
		slices.SortFunc(places, func(a, b place) int {
			if a.prefix != b.prefix {
				return cmp.Compare(a.prefix, b.prefix)
			}
			return bytes.Compare(hashed(a), hashed(b))
		})
		for i, p := range places {
			one := hashed(p)
			if group = append(group, one[hashSize:]); i+1 == len(places) || !bytes.HasPrefix(hashed(places[i+1]), one[:hashSize]) {
				visit(group)
				group = group[:0]
			}
		}
	}
	return nil
}

// Close removes the files.
func (g *Groups) Close() {
	for _, bucket := range g.buckets {
		_ = bucket.file.Close() // it may be nil, and nothing in it is needed
	}
}
