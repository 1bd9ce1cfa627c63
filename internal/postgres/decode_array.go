package postgres

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

var errArrayShape = errors.New("a list cannot hold an array that has several dimensions or does not start at index 1")

// CutValue splits off a value that follows its 32-bit length, as in COPY and in arrays. NULL is nil.
func CutValue(data []byte) (value, rest []byte, ok bool) {
	if len(data) < 4 {
		return nil, nil, false
	}
	size := int(int32(binary.BigEndian.Uint32(data)))
	if size < 0 {
		return nil, data[4:], true
	}
	if size > len(data)-4 {
		return nil, nil, false
	}
	return data[4 : 4+size], data[4+size:], true
}

func binaryArray(decode Decode) Decode {
	const headerSize, dimensionSize = 12, 8
	return func(dst, array []byte) ([]byte, error) {
		dst = append(dst, table.ListStart)
		if len(array) < headerSize+dimensionSize {
			return dst, malformedIf(len(array) != headerSize)
		}
		if dimensions, first := binary.BigEndian.Uint32(array), binary.BigEndian.Uint32(array[headerSize+4:]); dimensions != 1 || first != 1 {
			return dst, errArrayShape
		}
		var err error
		for rest := array[headerSize+dimensionSize:]; len(rest) > 0 && err == nil; {
			var element []byte
			var ok bool
			if element, rest, ok = CutValue(rest); !ok {
				return dst, ErrMalformed
			}
			dst, err = appendElement(dst, element, element == nil, decode)
		}
		return dst, err
	}
}

func (d *Decoder) textArray(decode Decode, delimiter byte) Decode {
	return func(dst, array []byte) (_ []byte, err error) {
		if bytes.HasPrefix(array, []byte("[")) || bytes.HasPrefix(array, []byte("{{")) {
			return dst, errArrayShape
		}
		if len(array) < 2 || array[0] != '{' || array[len(array)-1] != '}' {
			return dst, ErrMalformed
		}
		dst = append(dst, table.ListStart)
		for rest := array[1 : len(array)-1]; len(rest) > 0 && err == nil; {
			var element []byte
			quoted := rest[0] == '"'
			if quoted {
				d.element, rest = unquote(d.element[:0], rest)
				element, rest = d.element, bytes.TrimPrefix(rest, []byte{delimiter})
			} else {
				element, rest, _ = bytes.Cut(rest, []byte{delimiter})
			}
			dst, err = appendElement(dst, element, !quoted && string(element) == "NULL", decode)
		}
		return dst, err
	}
}

func unquote(dst, text []byte) (unquoted, rest []byte) {
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			return dst, text[i+1:]
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		dst = append(dst, text[i])
	}
	return dst, nil
}

func appendElement(dst, element []byte, null bool, decode Decode) ([]byte, error) {
	if null {
		return append(dst, table.NullElement), nil
	}
	return decode(append(dst, table.Element), element)
}
