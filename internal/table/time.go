package table

const secondsPerDay = 24 * 60 * 60

// MicrosPerDay converts a Date to a timestamp.
const MicrosPerDay = secondsPerDay * 1_000_000

// The values that stand for -infinity and infinity: the start of year 1 and the end of 9999.
const (
	FirstDay     = -719162
	LastDay      = 2932896
	FirstInstant = FirstDay * MicrosPerDay
	LastInstant  = (LastDay+1)*MicrosPerDay - 1
)

// Days returns the Date of a day in the proleptic Gregorian calendar, in which 1 BC is year 0.
func Days(year, month, day int) int64 {
	// Years that start in March end with their leap day; the added cycles keep them positive.
	const cycles, daysPerCycle, daysTo1970 = 20, 146097, 719469
	if month <= 2 {
		year, month = year-1, month+12
	}
	y := int64(year) + 400*cycles
	return 365*y + y/4 - y/100 + y/400 + int64((153*(month-3)+2)/5+day) - daysTo1970 - cycles*daysPerCycle
}

// MayBeClamped reports whether a scalar's cell is, or lies beyond, one that stands for an infinity.
func (t Type) MayBeClamped(cell []byte) bool {
	switch t.Kind {
	case Date:
		return Int32(cell) <= FirstDay || Int32(cell) >= LastDay
	case Timestamp, TimestampTZ:
		return Int64(cell) <= FirstInstant || Int64(cell) >= LastInstant
	default:
		return false
	}
}
