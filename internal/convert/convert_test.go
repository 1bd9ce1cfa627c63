package convert_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tailrace-cdc/tailrace/internal/convert"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

var text = table.Type{Kind: table.String}

func TestTextIsReadExactlyOrRefused(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	plain, german := convert.Options{}, convert.Options{DateOrder: "dmy", DecimalComma: true, Zone: berlin}
	for _, c := range []struct {
		convert.Options
		// A case is TEXT > VALUE, or TEXT ! a part of the error.
		to, cases string
	}{
		{plain, "int", " +7  > 7 | 5.00 > 5 | 1e3 > 1000 | TRUE > 1 | 1.5 ! more digits | 2147483648 ! range | 1,000 ! not a number | 0x10 ! not a number | - ! not a number | 1e999999 ! range"},
		{plain, "decimal(5,2)", "-.5 > -0.50 | 1.2300 > 1.23 | 125E-2 > 1.25 | 5e-2 > 0.05 | 7. > 7.00 | 1.005 ! more digits | 1000 ! range | 1,5 ! --decimal-comma | $5 ! unit | . ! not a number"},
		{german, "decimal(5,2)", "1,5 > 1.50 | 1.500 ! not a number"},
		{plain, "double", "1.0E7 > 10000000 | -Infinity > -Infinity | 1e999 ! range | 1_0 ! not a number"},
		{plain, "boolean", "Yes > true | f > false | 0 > false | 2 ! neither | falsey ! neither"},
		{plain, "binary", `\x0aFF > \x0aff | ab > \x6162 | \xa ! pairs`},
		{plain, "date", "2024/2/29 > 2024-02-29 | 20240229 > 2024-02-29 | 2024-01-02 00:00:00.0 > 2024-01-02 | 2024-12-31 > 2024-12-31 | 2023-02-29 ! calendar | 2024-13-01 ! calendar | " +
			"01/02/2024 ! which of its numbers | 31.01.2024 ! which of its numbers | 24-01-02 ! not a date | 2024-01-02 10:00 ! time of day | 45293 ! not a date"},
		{german, "date", "01.02.2024 > 2024-02-01 | 01/13/2024 ! calendar | 1.2.24 ! not a date"},
		{plain, "timestamp", "2024-01-02 12:05 AM > 2024-01-02T00:05:00 | 2024-01-02T03:04:05.120000000 > 2024-01-02T03:04:05.12 | 2024-01-02 03:04:05.1234567 ! more digits | " +
			"2024-01-02 25:00 ! not a date | 2024-01-02 10:00Z ! --time-zone | 2024-01-02 10:00 EST ! not a date"},
		{plain, "timestamptz", "2024-01-02 03:00:00-0530 > 2024-01-02T08:30:00Z | 2024-01-02 03:00 UTC > 2024-01-02T03:00:00Z | 2024-01-02 ! --time-zone"},
		{german, "timestamptz", "01.07.2024 12:00 > 2024-07-01T10:00:00Z"},
		{german, "timestamp", "2024-01-01T12:00:00Z > 2024-01-01T13:00:00"},
	} {
		to, _ := table.ParseScalar(c.to)
		for one := range strings.SplitSeq(c.cases, " | ") {
			given, want, fits := strings.Cut(one, " > ")
			if !fits {
				given, want, _ = strings.Cut(one, " ! ")
			}
			if cell, err := c.New(text, to)(nil, table.AppendBytes(nil, []byte(given))); fits {
				require.NoError(t, err, given)
				require.Equal(t, want, to.Format(cell))
			} else {
				require.ErrorContains(t, err, want, given)
			}
		}
	}
}

func TestInstantsSurviveTheirText(t *testing.T) {
	random, instant := rand.New(rand.NewPCG(1, 2)), table.Type{Kind: table.TimestampTZ}
	format, parse := convert.Options{}.New(instant, text), convert.Options{}.New(text, instant)
	for range 20000 {
		cell := table.AppendInt64(nil, (random.Int64N(1<<60)-2e17)>>random.IntN(20))
		printed, err := format(nil, cell)
		require.NoError(t, err)
		parsed, err := parse(nil, printed)
		require.NoError(t, err, "%s", printed)
		require.Equal(t, cell, parsed, "%s", printed)
	}
}
