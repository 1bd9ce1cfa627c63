package kafka

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSpreadIsEvenForAnyNumberOfTablesAndThenStays(t *testing.T) {
	const shares = 16
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		owned := make([][]int32, 1+random.IntN(20))
		for share := range int32(shares) {
			if worker := random.IntN(len(owned) + 1); worker < len(owned) {
				owned[worker] = append(owned[worker], share)
			}
		}
		workers, counts, given := spread(shares, owned), make([]int, len(owned)), make([][]int32, len(owned))
		require.Len(t, workers, shares)
		for share, worker := range workers {
			counts[worker]++
			given[worker] = append(given[worker], int32(share))
			require.LessOrEqual(t, slices.Max(counts)-slices.Min(counts), 1)
		}
		require.Equal(t, workers, spread(shares, given))
	}
}
