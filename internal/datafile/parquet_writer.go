package datafile

import (
	"bufio"
	"encoding/binary"
	"io"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// A row group is cut at whichever limit comes first.
const (
	groupRows            = 1 << 20
	groupCompressedBytes = 24 << 20
	groupPlainBytes      = 128 << 20
)

const parquetMagic = "PAR1"

// Summary describes a finished file.
type Summary struct {
	Rows, Size int64
	// GroupOffsets holds where each row group starts.
	GroupOffsets []int64
	Columns      []Stats
}

// ParquetWriter writes a Parquet file with version 1 pages in PLAIN and dictionary encoding.
//
// It builds page bodies itself, because a batch's columns are already PLAIN, and leaves headers
// and the footer to arrow-go.
type ParquetWriter struct {
	out     countingWriter
	footer  *metadata.FileMetaDataBuilder
	index   metadata.PageIndexBuilder
	chunks  []chunk
	pages   pageBuilder
	summary Summary

	groupRows, groupBytes int
}

// NewParquetWriter starts a file.
func NewParquetWriter(out io.Writer, columns []table.Column, encoding Encoding) (*ParquetWriter, error) {
	layout, err := encoding.schema(columns)
	if err != nil {
		return nil, err
	}
	codec := encoding.Codec
	compress, err := codec.compressor()
	if err != nil {
		return nil, err
	}
	properties := parquet.NewWriterProperties(parquet.WithCompression(parquetCodecs[codec]), parquet.WithVersion(parquet.V1_0))
	w := &ParquetWriter{
		out:     countingWriter{Writer: bufio.NewWriterSize(out, 32<<10)},
		footer:  metadata.NewFileMetadataBuilder(layout, properties, nil),
		index:   metadata.PageIndexBuilder{Schema: layout},
		chunks:  make([]chunk, len(columns)),
		pages:   pageBuilder{codec: parquetCodecs[codec], compress: compress},
		summary: Summary{Columns: make([]Stats, len(columns))},
	}
	for i, column := range columns {
		w.chunks[i].column, w.chunks[i].reversed = column, encoding.reverses(column.Type)
	}
	_, err = w.out.Write([]byte(parquetMagic))
	return w, err
}

// Write adds a batch, as one page per column.
func (w *ParquetWriter) Write(batch *table.Batch) error {
	for i := range w.chunks {
		if err := w.chunks[i].addPage(&w.pages, &batch.Columns[i], w.groupRows); err != nil {
			return err
		}
	}
	w.groupRows += batch.Len()
	w.groupBytes += batch.Size()
	if w.groupRows >= groupRows || w.groupBytes >= groupPlainBytes || w.Buffered() >= groupCompressedBytes {
		return w.flushGroup()
	}
	return nil
}

// Buffered returns the size of the row group that waits in memory.
func (w *ParquetWriter) Buffered() int { return w.pages.finished }

// Written returns the size of the finished row groups.
func (w *ParquetWriter) Written() int64 { return w.out.count }

func (w *ParquetWriter) flushGroup() error {
	if w.groupRows == 0 {
		return nil
	}
	ordinal := int16(len(w.summary.GroupOffsets))
	w.summary.GroupOffsets = append(w.summary.GroupOffsets, w.out.count)
	group := w.footer.AppendRowGroup()
	group.SetNumRows(w.groupRows)
	if err := w.index.AppendRowGroup(); err != nil {
		return err
	}
	for i := range w.chunks {
		offsets, err := w.index.GetOffsetIndexBuilder(i)
		if err != nil {
			return err
		}
		stats, err := w.chunks[i].flush(&w.out, &w.pages, group.NextColumnChunk(), offsets)
		if err != nil {
			return err
		}
		w.summary.Columns[i].merge(w.chunks[i].column.Type, stats)
	}
	w.summary.Rows += int64(w.groupRows)
	w.groupRows, w.groupBytes, w.pages.finished = 0, 0, 0
	return group.Finish(0, ordinal)
}

// Close finishes the file. It does not close the writer underneath.
func (w *ParquetWriter) Close() (Summary, error) {
	if err := w.flushGroup(); err != nil {
		return Summary{}, err
	}
	// The offset index lets a single row be read without the pages before it.
	var indexAt metadata.PageIndexLocation
	w.index.Finish()
	if err := w.index.WriteTo(&w.out, &indexAt); err != nil {
		return Summary{}, err
	}
	if err := w.footer.SetPageIndexLocation(indexAt); err != nil {
		return Summary{}, err
	}
	footer, err := w.footer.Finish()
	if err != nil {
		return Summary{}, err
	}
	size, err := footer.WriteTo(&w.out, nil)
	if err != nil {
		return Summary{}, err
	}
	if _, err := w.out.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(size)), parquetMagic...)); err != nil {
		return Summary{}, err
	}
	w.summary.Size = w.out.count
	return w.summary, w.out.Flush()
}

type countingWriter struct {
	*bufio.Writer
	count int64
}

func (w *countingWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	w.count += int64(n)
	return n, err
}

func (w *countingWriter) Tell() int64 { return w.count }
