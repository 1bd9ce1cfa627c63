package paced

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestLongPausesAreKeptOnlyWhereTheyPay(t *testing.T) {
	const megabyte = 1 << 20
	for name, source := range map[string]struct {
		// It sends at a rate, or at a joined rate during a long pause, until its buffers are full.
		rate, joined, buffers float64
		long                  bool
	}{
		"large rows":    {25 * megabyte, 50 * megabyte, 4 * megabyte, true},
		"small rows":    {8 * megabyte, 15 * megabyte, 4 * megabyte, true},
		"very fast":     {100 * megabyte, 300 * megabyte, 4 * megabyte, true},
		"small buffers": {20 * megabyte, 40 * megabyte, megabyte / 4, false},
		"quiet":         {megabyte / 10, megabyte / 10, 4 * megabyte, false},
	} {
		start := time.Unix(0, 0)
		c, now := &Conn{spell: meter{since: start}}, start
		var inLong time.Duration
		for now.Sub(start) < time.Minute {
			pause, rate := c.nextPause(now), source.rate
			if pause > shortPause {
				inLong, rate = inLong+pause, source.joined
			}
			sent := int(min(rate*pause.Seconds(), source.buffers))
			now, c.spell.bytes, c.lap.bytes = now.Add(pause), c.spell.bytes+sent, sent
		}
		require.InDelta(t, map[bool]float64{true: 1}[source.long], inLong.Minutes(), 0.1, name)
	}
}
