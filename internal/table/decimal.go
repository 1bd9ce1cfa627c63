package table

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/big"
	"math/bits"
	"slices"
	"strconv"
)

// AppendDecimal appends the Decimal cell for plain decimal text such as "-12.50". It never rounds.
func (t Type) AppendDecimal(dst, text []byte) ([]byte, error) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	whole = bytes.TrimLeft(whole, "0")
	if len(fraction) > t.Scale {
		fraction = bytes.TrimRight(fraction, "0")
	}
	fits := len(digits) > 0 && len(whole) <= t.Precision-t.Scale && len(fraction) <= t.Scale
	var high, low uint64
	push := func(digit byte) {
		fits = fits && digit <= 9
		carry, product := bits.Mul64(low, 10)
		var overflow uint64
		low, overflow = bits.Add64(product, uint64(digit), 0)
		high = high*10 + carry + overflow
	}
	for _, c := range whole {
		push(c - '0')
	}
	for _, c := range fraction {
		push(c - '0')
	}
	for range t.Scale - len(fraction) {
		push(0)
	}
	if !fits {
		return dst, fmt.Errorf("%.60s does not fit %s", string(text), t)
	}
	if negative {
		var borrow uint64
		low, borrow = bits.Sub64(0, low, 0)
		high = -high - borrow
	}
	if t.Width() <= 8 {
		return t.AppendUnscaled(dst, int64(low)), nil
	}
	var wide [16]byte
	binary.BigEndian.PutUint64(wide[:], high)
	binary.BigEndian.PutUint64(wide[8:], low)
	return append(dst, wide[16-t.Width():]...), nil
}

// AppendUnscaled appends the cell of a Decimal of at most 18 digits.
func (t Type) AppendUnscaled(dst []byte, unscaled int64) []byte {
	if t.Precision <= 9 {
		return AppendInt32(dst, int32(unscaled))
	}
	return AppendInt64(dst, unscaled)
}

// Unscaled returns a Decimal cell as big-endian two's complement in the fewest bytes.
func Unscaled(cell []byte) []byte {
	number := slices.Clone(cell)
	if len(number) <= 8 {
		slices.Reverse(number)
	}
	for len(number) > 1 && int8(number[0]) == int8(number[1])>>7 {
		number = number[1:]
	}
	return number
}

// BigUnscaled returns a Decimal cell's digits as an integer.
func BigUnscaled(cell []byte) *big.Int {
	raw := Unscaled(cell)
	unscaled := new(big.Int).SetBytes(raw)
	if int8(raw[0]) < 0 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	return unscaled
}

// AppendBigUnscaled appends the Decimal cell whose digits are an integer's.
func (t Type) AppendBigUnscaled(dst []byte, unscaled *big.Int) []byte {
	if t.Width() <= 8 {
		return t.AppendUnscaled(dst, unscaled.Int64())
	}
	complement := new(big.Int).Mod(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*t.Width())))
	return append(dst, complement.FillBytes(make([]byte, t.Width()))...)
}

// AppendDecimalText appends a Decimal cell as plain text, with all digits of its scale.
func (t Type) AppendDecimalText(dst, cell []byte) []byte {
	start := len(dst)
	switch len(cell) {
	case 4:
		dst = strconv.AppendInt(dst, int64(Int32(cell)), 10)
	case 8:
		dst = strconv.AppendInt(dst, Int64(cell), 10)
	default:
		dst = BigUnscaled(cell).Append(dst, 10)
	}
	if dst[start] == '-' {
		start++
	}
	for len(dst)-start <= t.Scale {
		dst = slices.Insert(dst, start, '0')
	}
	if t.Scale > 0 {
		dst = slices.Insert(dst, len(dst)-t.Scale, '.')
	}
	return dst
}
