package datafile

import (
	"cmp"
	"io"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// TextStyle is how delimited text is written.
type TextStyle struct {
	Delimiters
	// AlwaysQuotes quotes every field, and not only those that hold a delimiter.
	AlwaysQuotes bool
	// CSV doubles quotes, and quotes a field that holds one or a CR, or is an empty string. Otherwise only Escape protects a quote.
	CSV bool
}

// TextColumn is how one column is written.
type TextColumn struct {
	Append func(dst, cell []byte) []byte
	Null   string
}

// TextWriter writes delimited text.
type TextWriter struct {
	TextStyle
	out     io.Writer
	columns []TextColumn
	// special marks the bytes that may begin a delimiter. With none, no field is looked at.
	special  [256]bool
	protects bool

	text, value []byte
}

// NewTextWriter returns a writer that keeps nothing waiting.
func NewTextWriter(out io.Writer, style TextStyle, columns []TextColumn) *TextWriter {
	style.Terminator = cmp.Or(style.Terminator, "\n")
	w := &TextWriter{TextStyle: style, out: out, columns: columns, protects: style.Quote+style.Escape != ""}
	for _, delimiter := range []string{style.Separator, style.Terminator, style.Quote, style.Escape} {
		if delimiter != "" {
			w.special[delimiter[0]] = true
		}
	}
	w.special['\r'] = w.special['\r'] || style.CSV
	return w
}

// Write adds rows.
func (w *TextWriter) Write(batch *table.Batch) error {
	text := w.text[:0]
	for row := range batch.Len() {
		for i := range w.columns {
			if i > 0 {
				text = append(text, w.Separator...)
			}
			start, cell := len(text), batch.Columns[i].Cell(row)
			if len(cell) == 0 {
				text = append(text, w.columns[i].Null...)
			} else {
				text = w.columns[i].Append(text, cell)
			}
			if w.protects && (len(cell) > 0 || !w.CSV) {
				text = w.protect(text, start)
			}
		}
		text = append(text, w.Terminator...)
	}
	w.text = text
	_, err := w.out.Write(text)
	return err
}

// protect escapes and quotes the field that ends text.
func (w *TextWriter) protect(text []byte, start int) []byte {
	plain := !w.AlwaysQuotes && (len(text) > start || !w.CSV)
	for i := start; i < len(text) && plain; i++ {
		plain = !w.special[text[i]]
	}
	if plain {
		return text
	}
	w.value, text = append(w.value[:0], text[start:]...), append(text[:start], w.Quote...)
	quoted := w.AlwaysQuotes || w.CSV
	for i, c := range w.value {
		switch rest := w.value[i:]; {
		case !w.special[c]:
		case begins(rest, w.Quote) && w.CSV:
			text = append(text, w.Quote...)
		case begins(rest, w.Quote), begins(rest, w.Escape):
			text = append(text, w.Escape...)
		case begins(rest, w.Separator), begins(rest, w.Terminator):
			if quoted = true; w.Quote == "" {
				text = append(text, w.Escape...)
			}
		}
		text = append(text, c)
	}
	if quoted {
		return append(text, w.Quote...)
	}
	return append(text[:start], text[start+len(w.Quote):]...)
}
