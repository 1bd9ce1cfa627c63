package datafile

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"maps"

	"github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/flate"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// AvroRecord names a file's records.
type AvroRecord struct {
	Name, Doc string
	Columns   []table.Column
	// Properties are added to the record's schema, and FieldProperties, if there are any, to each field's.
	Properties      map[string]any
	FieldProperties []map[string]any
}

// Schema returns the record's as JSON. All its fields may be null.
func (r AvroRecord) Schema() []byte {
	fields := make([]any, len(r.Columns))
	for i, column := range r.Columns {
		field := map[string]any{"name": column.Name, "type": []any{"null", avroType(column.Type)}, "default": nil}
		if fields[i] = field; r.FieldProperties != nil {
			maps.Copy(field, r.FieldProperties[i])
		}
	}
	record := map[string]any{"type": "record", "name": r.Name, "doc": r.Doc, "fields": fields}
	maps.Copy(record, r.Properties)
	schema, _ := json.Marshal(record) // it holds only plain values
	return schema
}

func avroType(t table.Type) any {
	logical := func(name, base string) map[string]any { return map[string]any{"type": base, "logicalType": name} }
	switch {
	case t.List:
		return map[string]any{"type": "array", "items": []any{"null", avroType(t.Element())}}
	case t.Kind == table.Decimal:
		return map[string]any{"type": "bytes", "logicalType": "decimal", "precision": t.Precision, "scale": t.Scale}
	case t.Kind == table.Date:
		return logical("date", "int")
	case t.Kind == table.Timestamp:
		return logical("local-timestamp-micros", "long")
	case t.Kind == table.TimestampTZ:
		return logical("timestamp-micros", "long")
	case t.Kind == table.Binary:
		return "bytes"
	}
	return t.String()
}

// AvroWriter writes an Avro container file.
type AvroWriter struct {
	out      io.Writer
	columns  []table.Column
	compress compressor
	sync     [syncSize]byte

	block, packed, framed []byte
}

// avroBlockBytes is about the size of a block before it is compressed.
const avroBlockBytes = 256 << 10

// NewAvroWriter writes the header.
func NewAvroWriter(out io.Writer, record AvroRecord, codec Codec) (*AvroWriter, error) {
	w := &AvroWriter{out: out, columns: record.Columns}
	name, err := w.useCodec(codec)
	if err != nil {
		return nil, err
	}
	_, _ = rand.Read(w.sync[:]) // it never fails
	header := binary.AppendVarint([]byte(avroMagic), 2)
	for _, text := range []string{"avro.schema", string(record.Schema()), "avro.codec", name} {
		header = appendAvroBytes(header, []byte(text))
	}
	_, err = out.Write(append(append(header, 0), w.sync[:]...))
	return w, err
}

func (w *AvroWriter) useCodec(codec Codec) (name string, err error) {
	switch codec {
	case None:
		w.compress = func(dst, block []byte) []byte { return append(dst, block...) }
		return "null", nil
	case Zstd:
		w.compress, err = codec.compressor()
		return "zstandard", err
	case Snappy:
		bare, err := codec.compressor()
		w.compress = func(dst, block []byte) []byte {
			return binary.BigEndian.AppendUint32(bare(dst, block), crc32.ChecksumIEEE(block))
		}
		return "snappy", err
	case Gzip, Deflate:
		deflater, err := flate.NewWriter(nil, deflateLevel)
		w.compress = byStream(deflater, deflater.Reset)
		return "deflate", err
	case Bzip2:
		sorter, err := bzip2.NewWriter(nil, nil)
		w.compress = byStream(sorter, func(out io.Writer) { _ = sorter.Reset(out) }) // it never fails
		return "bzip2", err
	}
	return "", fmt.Errorf("tailrace does not write Avro with %s", codec)
}

func byStream(stream io.WriteCloser, reset func(io.Writer)) compressor {
	return func(dst, block []byte) []byte {
		packed := bytes.NewBuffer(dst)
		reset(packed)
		_, _ = stream.Write(block) // a buffer takes all
		_ = stream.Close()
		return packed.Bytes()
	}
}

func appendAvroBytes(dst, value []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(value))), value...)
}

// Write adds rows. Nothing of them waits afterwards, so the writer needs no closing.
func (w *AvroWriter) Write(batch *table.Batch) error {
	first := 0
	for row := range batch.Len() {
		for i := range w.columns {
			w.block = appendAvro(w.block, w.columns[i].Type, batch.Columns[i].Cell(row))
		}
		if len(w.block) < avroBlockBytes && row < batch.Len()-1 {
			continue
		}
		w.packed = w.compress(w.packed[:0], w.block)
		w.framed = append(appendAvroBytes(binary.AppendVarint(w.framed[:0], int64(row+1-first)), w.packed), w.sync[:]...)
		if _, err := w.out.Write(w.framed); err != nil {
			return err
		}
		w.block, first = w.block[:0], row+1
	}
	return nil
}

func appendAvro(dst []byte, t table.Type, cell []byte) []byte {
	const null, present = 0, 2 // the branches of the union
	if len(cell) == 0 {
		return append(dst, null)
	}
	if dst = append(dst, present); t.List {
		for element := range t.Elements(cell) {
			dst = appendAvro(binary.AppendVarint(dst, 1), t.Element(), element)
		}
		return append(dst, 0)
	}
	switch t.Kind {
	case table.Int, table.Date:
		return binary.AppendVarint(dst, int64(table.Int32(cell)))
	case table.Long, table.Timestamp, table.TimestampTZ:
		return binary.AppendVarint(dst, table.Int64(cell))
	case table.Decimal:
		return appendAvroBytes(dst, table.Unscaled(cell))
	case table.String, table.Binary:
		return appendAvroBytes(dst, table.Bytes(cell))
	}
	return append(dst, cell...)
}
