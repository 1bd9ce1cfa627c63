package convert

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

var (
	errNotNumber = problem.New("is not a number").Fix("write it with no unit or thousands separator, and give --decimal-comma if a comma starts the fraction")
	errRange     = problem.New("is out of the column's range").Fix("correct it, or widen the column")
	// ErrRounded is for a value with more digits than its column keeps.
	ErrRounded = problem.New("has more digits than the column keeps").Fix("round it, or widen the column")
)

// numbers reads text as one numeric type.
type numbers struct {
	table.Type
	decimalComma  bool
	pointed, flat []byte
}

func (n *numbers) parse(dst, text []byte) ([]byte, error) {
	if text = bytes.TrimSpace(text); n.decimalComma {
		if bytes.IndexByte(text, '.') >= 0 {
			return dst, errNotNumber
		}
		n.pointed = append(n.pointed[:0], text...)
		if at := bytes.IndexByte(text, ','); at >= 0 {
			n.pointed[at] = '.'
		}
		text = n.pointed
	}
	switch n.Kind {
	case table.Float, table.Double:
		return n.parseFloat(dst, text)
	case table.Decimal:
		plain, err := n.plain(text)
		if err != nil {
			return dst, err
		}
		if dst, err = n.AppendDecimal(dst, plain); err != nil && FractionDigits(plain) > n.Scale {
			return dst, ErrRounded
		} else if err != nil {
			return dst, errRange
		}
		return dst, nil
	}
	return n.parseInteger(dst, text)
}

func (n *numbers) parseFloat(dst, text []byte) ([]byte, error) {
	value, err := strconv.ParseFloat(string(text), 8*n.Width())
	switch {
	case errors.Is(err, strconv.ErrRange):
		return dst, errRange
	case err != nil || bytes.ContainsAny(text, "_xX"):
		return dst, errNotNumber
	case n.Kind == table.Float:
		return table.AppendFloat(dst, float32(value)), nil
	}
	return table.AppendDouble(dst, value), nil
}

func (n *numbers) parseInteger(dst, text []byte) ([]byte, error) {
	value, err := strconv.ParseInt(string(text), 10, 8*n.Width())
	if err != nil {
		if value, ok := truth(text); ok { // MySQL's booleans are integers
			return n.parseInteger(dst, []byte{'0' + table.AppendBool(nil, value)[0]})
		}
		plain, err := n.plain(text)
		if err != nil {
			return dst, err
		} else if FractionDigits(plain) > 0 {
			return dst, ErrRounded
		}
		whole, _, _ := bytes.Cut(plain, []byte("."))
		if value, err = strconv.ParseInt(string(whole), 10, 8*n.Width()); err != nil {
			return dst, errRange
		}
	}
	if n.Kind == table.Int {
		return table.AppendInt32(dst, int32(value)), nil
	}
	return table.AppendInt64(dst, value), nil
}

// plain returns a number with no plus and no exponent, and a digit before any point.
func (n *numbers) plain(text []byte) ([]byte, error) {
	const largestExponent = 400
	n.flat = n.flat[:0]
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		n.flat, text = append(n.flat, bytes.TrimPrefix(text[:1], []byte("+"))...), text[1:]
	}
	whole, rest := cutDigits(text)
	var fraction []byte
	if len(rest) > 0 && rest[0] == '.' {
		fraction, rest = cutDigits(rest[1:])
	}
	point := len(whole)
	if len(rest) > 0 {
		exponent, err := strconv.Atoi(string(rest[1:]))
		if err != nil || rest[0]|0x20 != 'e' {
			return nil, errNotNumber
		} else if exponent < -largestExponent || exponent > largestExponent {
			return nil, errRange
		}
		point += exponent
	}
	if len(whole)+len(fraction) == 0 {
		return nil, errNotNumber
	}
	for i := min(0, point-1); i < max(point, len(whole)+len(fraction)); i++ {
		if i == point {
			n.flat = append(n.flat, '.')
		}
		switch {
		case i < 0 || i >= len(whole)+len(fraction):
			n.flat = append(n.flat, '0')
		case i < len(whole):
			n.flat = append(n.flat, whole[i])
		default:
			n.flat = append(n.flat, fraction[i-len(whole)])
		}
	}
	return n.flat, nil
}

func cutDigits(text []byte) (digits, rest []byte) {
	end := 0
	for end < len(text) && text[end]-'0' <= 9 {
		end++
	}
	return text[:end], text[end:]
}

// FractionDigits counts the digits after a number's or a time's point, without the zeros that end them.
func FractionDigits(text []byte) int {
	_, fraction, _ := bytes.Cut(text, []byte("."))
	fraction, _ = cutDigits(fraction)
	return len(bytes.TrimRight(fraction, "0"))
}
