package datafile

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// pageBuilder is the scratch space in which one page body after another is built.
type pageBuilder struct {
	codec    compress.Compression
	compress compressor
	packed   []byte
	// finished counts the compressed bytes of the row group's pages.
	finished int

	body    []byte
	present int // values on the page that are not NULL

	definitions, repetitions []byte
	elements                 []byte
	ids                      []uint16
}

// start begins a page with its levels. It returns the PLAIN values, the number of levels,
// and whether any row is NULL.
func (b *pageBuilder) start(column table.Column, vector *table.Vector) (values []byte, levels int, nullRows bool) {
	b.body = b.body[:0]
	if column.Type.List {
		return b.startList(column, vector)
	}
	rows := len(vector.Ends)
	b.definitions = slices.Grow(b.definitions[:0], rows)[:rows]
	definitions, present, previous := b.definitions, 0, uint32(0)
	for row, end := range vector.Ends {
		defined := (previous - end) >> 31 // 1 unless the cell is empty, without a branch to mispredict
		definitions[row] = byte(defined)
		present += int(defined)
		previous = end
	}
	b.present = present
	if !column.Required {
		b.appendLevels(definitions, 1)
	}
	return vector.Data, rows, present < rows
}

// finish returns a page's body, compressed. A buffer for all would be copied several times as it grew.
func (b *pageBuilder) finish(body []byte) []byte {
	b.packed = b.compress(b.packed[:0], body)
	b.finished += len(b.packed)
	return slices.Clone(b.packed)
}

func (b *pageBuilder) startList(column table.Column, vector *table.Vector) (values []byte, levels int, nullRows bool) {
	b.definitions, b.repetitions, b.elements, b.present = b.definitions[:0], b.repetitions[:0], b.elements[:0], 0
	add := func(definition, repetition byte) {
		b.definitions, b.repetitions = append(b.definitions, definition), append(b.repetitions, repetition)
	}
	empty := byte(1) // the definition level of an empty list
	if column.Required {
		empty = 0
	}
	for row := range vector.Ends {
		list := vector.Cell(row)
		if len(list) == 0 {
			nullRows = true
			add(0, 0)
			continue
		}
		var repetition byte
		for element := range column.Type.Elements(list) {
			if len(element) == 0 {
				add(empty+1, repetition)
			} else {
				add(empty+2, repetition)
				b.elements = append(b.elements, element...)
				b.present++
			}
			repetition = 1
		}
		if repetition == 0 {
			add(empty, 0)
		}
	}
	b.appendLevels(b.repetitions, 1)
	b.appendLevels(b.definitions, 2)
	return b.elements, len(b.definitions), nullRows
}

func (b *pageBuilder) appendLevels(levels []byte, width uint) {
	body, start := table.BeginBytes(b.body)
	b.body = table.EndBytes(appendRuns(body, levels, width), start)
}

// appendRuns appends numbers in Parquet's hybrid of run-length encoding and bit packing.
func appendRuns[T uint8 | uint16](dst []byte, numbers []T, width uint) []byte {
	const longestPackedRun = 63 * 8 // as parquet-java writes them
	for len(numbers) > 0 {
		same := 1
		for same < len(numbers) && numbers[same] == numbers[0] {
			same++
		}
		if same >= 64 || same == len(numbers) {
			dst = append(binary.AppendUvarint(dst, uint64(same)<<1), byte(numbers[0]))
			if width > 8 {
				dst = append(dst, byte(uint16(numbers[0])>>8))
			}
			numbers = numbers[same:]
			continue
		}
		count := min(len(numbers), longestPackedRun)
		dst = appendBits(append(dst, byte((count+7)/8<<1|1)), numbers[:count], width)
		numbers = numbers[count:]
	}
	return dst
}

// appendBits packs numbers lowest bit first, padded to a multiple of eight numbers.
func appendBits[T uint8 | uint16](dst []byte, numbers []T, width uint) []byte {
	end := len(dst) + (len(numbers)+7)/8*int(width)
	var pending uint64
	var bits uint
	for _, number := range numbers {
		pending |= uint64(number) << (bits & 63)
		if bits += width; bits >= 32 {
			dst = binary.LittleEndian.AppendUint32(dst, uint32(pending))
			pending, bits = pending>>32, bits-32
		}
	}
	for ; len(dst) < end; pending >>= 8 {
		dst = append(dst, byte(pending))
	}
	return dst
}
