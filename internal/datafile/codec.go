// Package datafile is the one reader and the one writer of each file format.
package datafile

import (
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// Codec is a way to compress data files.
type Codec string

// The codecs that every engine reads.
const (
	Zstd   Codec = "zstd"
	Snappy Codec = "snappy"
	Gzip   Codec = "gzip"
	None   Codec = "none"
)

// These are only for text, and the first two for Avro.
const (
	Deflate Codec = "deflate"
	Bzip2   Codec = "bzip2"
	LZ4     Codec = "lz4"
)

var parquetCodecs = map[Codec]compress.Compression{
	Zstd: compress.Codecs.Zstd, Snappy: compress.Codecs.Snappy, Gzip: compress.Codecs.Gzip, None: compress.Codecs.Uncompressed,
}

// ParseCodec checks a codec's name.
func ParseCodec(name string) (Codec, error) {
	if _, ok := parquetCodecs[Codec(name)]; !ok {
		return "", fmt.Errorf("%q is not zstd, snappy, gzip or none", name)
	}
	return Codec(name), nil
}

var zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
		zstd.WithAllLitEntropyCompression(true), zstd.WithWindowSize(1<<20))
})

// compressor appends a compressed block to dst.
type compressor func(dst, block []byte) []byte

func (c Codec) compressor() (compressor, error) {
	switch c {
	case Zstd:
		encoder, err := zstdEncoder()
		return func(dst, block []byte) []byte { return encoder.EncodeAll(block, dst) }, err
	case Snappy: // twice as fast as the encoder that arrow-go registers
		return func(dst, block []byte) []byte {
			dst = slices.Grow(dst, s2.MaxEncodedLen(len(block)))
			return dst[:len(dst)+len(s2.EncodeSnappy(dst[len(dst):cap(dst)], block))]
		}, nil
	default:
		codec, err := compress.GetCodec(parquetCodecs[c])
		return func(dst, block []byte) []byte { return append(dst, codec.Encode(nil, block)...) }, err
	}
}
