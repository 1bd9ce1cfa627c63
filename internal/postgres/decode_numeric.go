package postgres

import (
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgtype"
)

// numeric is a binary numeric: digits in base 10000, of which the first has the given weight.
type numeric struct {
	weight, scale int
	sign          uint16
	digits        []byte
}

const (
	positiveSign = 0x0000
	negativeSign = 0x4000
)

var specialNumerics = map[uint16]string{0xc000: "NaN", 0xd000: "Infinity", 0xf000: "-Infinity"}

var powersOfTen = func() (powers [19]int64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 10 * powers[i-1]
	}
	return powers
}()

func (d *Decoder) binaryNumeric(f form) Decode {
	fromText, small := d.textScalar(form{lake: f.lake, scalar: pgtype.NumericOID}), f.declared && f.lake.Width() <= 8
	return func(dst, value []byte) ([]byte, error) {
		if len(value) < 8 || len(value) != 8+2*int(binary.BigEndian.Uint16(value)) {
			return dst, ErrMalformed
		}
		n := numeric{
			weight: int(int16(binary.BigEndian.Uint16(value[2:]))), sign: binary.BigEndian.Uint16(value[4:]),
			scale: int(binary.BigEndian.Uint16(value[6:])), digits: value[8:],
		}
		if small {
			if unscaled, ok := n.unscaled(f.lake.Scale); ok {
				return f.lake.AppendUnscaled(dst, unscaled), nil
			}
		}
		d.number = n.appendText(d.number[:0])
		return fromText(dst, d.number)
	}
}

// digit returns the digit with the given index, counting the zeros on both sides.
func (n numeric) digit(index int) int64 {
	if index < 0 || 2*index >= len(n.digits) {
		return 0
	}
	return int64(binary.BigEndian.Uint16(n.digits[2*index:]))
}

// unscaled returns the number times 10^scale, which must be whole and have at most 18 digits.
// It fails for a number so long that a step might overflow.
func (n numeric) unscaled(scale int) (unscaled int64, ok bool) {
	exponent := 4*(n.weight+1-len(n.digits)/2) + scale
	if len(n.digits) > 8 || exponent < -3 || exponent >= len(powersOfTen) {
		return 0, false
	}
	for digits := n.digits; len(digits) >= 2; digits = digits[2:] {
		unscaled = 10000*unscaled + int64(binary.BigEndian.Uint16(digits))
	}
	unscaled = unscaled * powersOfTen[max(exponent, 0)] / powersOfTen[max(-exponent, 0)]
	if n.sign == negativeSign {
		return -unscaled, true
	}
	return unscaled, n.sign == positiveSign
}

// appendText appends the number as the server prints it.
func (n numeric) appendText(dst []byte) []byte {
	if n.sign == negativeSign {
		dst = append(dst, '-')
	} else if n.sign != positiveSign {
		return append(dst, specialNumerics[n.sign]...)
	}
	appendDigit := func(index int) {
		digit := uint16(n.digit(index))
		dst = append(dst, '0'+byte(digit/1000), '0'+byte(digit/100%10), '0'+byte(digit/10%10), '0'+byte(digit%10))
	}
	start := len(dst)
	if n.weight < 0 {
		dst = append(dst, '0')
	}
	for i := 0; i <= n.weight; i++ {
		appendDigit(i)
	}
	zeros := 0
	for start+zeros < len(dst)-1 && dst[start+zeros] == '0' {
		zeros++
	}
	dst = append(dst[:start], dst[start+zeros:]...)
	if n.scale == 0 {
		return dst
	}
	dst = append(dst, '.')
	end := len(dst) + n.scale
	for i := n.weight + 1; len(dst) < end; i++ {
		appendDigit(i)
	}
	return dst[:end]
}
