package table

import (
	"math/big"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestDaysAgreesWithTheStandardLibrary(t *testing.T) {
	for days := int64(-2_440_588); days < 3_000_000; days += 13 {
		year, month, day := time.Unix(days*secondsPerDay, 0).UTC().Date()
		if got := Days(year, int(month), day); got != days {
			t.Fatalf("%d-%d-%d is day %d, not %d", year, month, day, days, got)
		}
	}
}

func TestDecimalsRoundTripAndNeverRound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 20000 {
		decimal := Type{Kind: Decimal, Precision: 1 + random.IntN(MaxPrecision)}
		decimal.Scale = random.IntN(decimal.Precision + 1)
		digits := []byte{"+-"[random.IntN(2)]}
		for range 1 + random.IntN(decimal.Precision) {
			digits = append(digits, "0123456789999"[random.IntN(13)])
		}
		number, _ := new(big.Rat).SetString(string(digits) + "e-" + big.NewInt(int64(decimal.Scale)).String())
		text := number.FloatString(decimal.Scale)
		cell, err := decimal.AppendDecimal(nil, []byte(text))
		require.NoError(t, err)
		require.Len(t, cell, decimal.Width())
		require.Equal(t, text, decimal.Format(cell))
	}
	for _, text := range []string{"1000", "0.001", "NaN", "1e2", "", "-", "1.2.3"} {
		_, err := Type{Kind: Decimal, Precision: 5, Scale: 2}.AppendDecimal(nil, []byte(text))
		require.Error(t, err, text)
	}
}

func TestSelection(t *testing.T) {
	selection := Selection{Include: []Pattern{NewPattern("order*"), NewPattern("crm.p[1]")}, Exclude: []Pattern{NewPattern("*.*_tm?")}}
	for name, want := range map[Name][2]bool{
		{"public", "orders"}: {true, false}, {"orders", "x"}: {false, false}, {"public", "orders_tmp"}: {false, false},
		{"crm", "p[1]"}: {true, true}, {"crm", "p1"}: {false, false}, {"public", "Orders"}: {false, false},
	} {
		require.Equal(t, want, [2]bool{selection.Has(name), selection.Names(name)}, name)
	}
}
