package datafile

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"

	"github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// deflateLevel is several times as fast as zlib's default, for files about a tenth larger.
const deflateLevel = 3

// Ending returns how Hadoop ends the names of files that a codec has compressed whole.
func (c Codec) Ending() string {
	return map[Codec]string{Gzip: ".gz", Deflate: ".deflate", Snappy: ".snappy", Bzip2: ".bz2", LZ4: ".lz4", Zstd: ".zst"}[c]
}

// Compress writes a whole file as Hadoop's codec does. Closing it does not close out.
func (c Codec) Compress(out io.Writer) (io.WriteCloser, error) {
	switch c {
	case Gzip:
		return gzip.NewWriterLevel(out, deflateLevel)
	case Deflate:
		return zlib.NewWriterLevel(out, deflateLevel)
	case Bzip2:
		return bzip2.NewWriter(out, nil)
	case Zstd:
		return zstd.NewWriter(out, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	case Snappy:
		compress, err := c.compressor()
		return &hadoopWriter{out: out, compress: compress}, err
	case LZ4:
		var blocks lz4.Compressor
		return &hadoopWriter{out: out, compress: func(dst, block []byte) []byte {
			dst = slices.Grow(dst, lz4.CompressBlockBound(len(block)))
			size, _ := blocks.CompressBlock(block, dst[len(dst):cap(dst)]) // with that much room it cannot fail
			return dst[:len(dst)+size]
		}}, nil
	}
	return flusher{bufio.NewWriter(out)}, nil
}

type flusher struct{ *bufio.Writer }

func (f flusher) Close() error { return f.Flush() }

// hadoopWriter writes what hadoopBlocks reads.
type hadoopWriter struct {
	out      io.Writer
	compress compressor
	packed   []byte
}

func (h *hadoopWriter) Write(data []byte) (int, error) {
	const largestBlock = 128 << 10 // Hadoop's readers have 256 KB for one
	for block := range slices.Chunk(data, largestBlock) {
		h.packed = h.compress(append(binary.BigEndian.AppendUint32(h.packed[:0], uint32(len(block))), 0, 0, 0, 0), block)
		binary.BigEndian.PutUint32(h.packed[4:], uint32(len(h.packed)-8))
		if _, err := h.out.Write(h.packed); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func (*hadoopWriter) Close() error { return nil }
