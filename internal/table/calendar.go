package table

import (
	"strconv"
	"time"
)

// SplitInstant returns a timestamp's Date, and the microseconds since that began.
func SplitInstant(micros int64) (days int32, clock int64) {
	if days, clock = int32(micros/MicrosPerDay), micros%MicrosPerDay; clock < 0 {
		return days - 1, clock + MicrosPerDay
	}
	return days, clock
}

// AppendDateText appends a Date as 2006-01-02. A year before 1 is counted backwards, and reported.
func AppendDateText(dst []byte, days int32) (_ []byte, bc bool) {
	year, month, day := time.Unix(int64(days)*secondsPerDay, 0).UTC().Date()
	if bc = year < 1; bc {
		year = 1 - year
	}
	if year > 9999 {
		dst = strconv.AppendInt(dst, int64(year/10000), 10)
	}
	dst = appendPair(appendPair(dst, year/100%100), year%100)
	return appendPair(append(appendPair(append(dst, '-'), int(month)), '-'), day), bc
}

// AppendClockText appends microseconds since midnight as 15:04:05.999999.
func AppendClockText(dst []byte, clock int64) []byte {
	seconds, micros := int(clock/1e6), int(clock%1e6)
	dst = appendPair(append(appendPair(append(appendPair(dst, seconds/3600), ':'), seconds/60%60), ':'), seconds%60)
	if micros == 0 {
		return dst
	}
	dst = appendPair(appendPair(appendPair(append(dst, '.'), micros/10000), micros/100%100), micros%100)
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

func appendPair(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

// AppendSQL appends a scalar's cell as databases read it. A TimestampTZ is in UTC, which it says if zoned.
func (t Type) AppendSQL(dst, cell []byte, zoned bool) []byte {
	var bc bool
	switch t.Kind {
	case Bool:
		return append(dst, '0'+cell[0])
	case Int:
		return strconv.AppendInt(dst, int64(Int32(cell)), 10)
	case Long:
		return strconv.AppendInt(dst, Int64(cell), 10)
	case Decimal:
		return t.AppendDecimalText(dst, cell)
	case String:
		return append(dst, Bytes(cell)...)
	case Date:
		dst, bc = AppendDateText(dst, Int32(cell))
	case Timestamp, TimestampTZ:
		days, clock := SplitInstant(Int64(cell))
		dst, bc = AppendDateText(dst, days)
		if dst = AppendClockText(append(dst, ' '), clock); zoned && t.Kind == TimestampTZ {
			dst = append(dst, "+00"...)
		}
	default:
		return append(dst, t.Format(cell)...)
	}
	if bc {
		return append(dst, " BC"...)
	}
	return dst
}
