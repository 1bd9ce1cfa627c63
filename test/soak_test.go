package test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func onlyInSoak(t *testing.T) {
	t.Helper()
	if !soaking {
		t.Skip("it runs in make soak")
	}
}

// tally adds up what tests that run side by side have counted, and logs it when all have ended.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func newTally(t *testing.T) *tally {
	total := &tally{counts: map[string]int{}}
	t.Cleanup(func() { t.Log("in all:", spellCounts(total.counts)) })
	return total
}

func (total *tally) add(t *testing.T, counts map[string]int) {
	t.Helper()
	t.Log(spellCounts(counts))
	total.mu.Lock()
	defer total.mu.Unlock()
	for name, count := range counts {
		total.counts[name] += count
	}
}

func spellCounts(counts map[string]int) string {
	var texts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		texts = append(texts, fmt.Sprint(counts[name], " ", name))
	}
	return strings.Join(texts, ", ")
}

// soak kills the processes of a pipeline amid troubles. Without Kafka its fleet has one member.
type soak struct {
	*troubles
	fleet *fleet
	size  int
}

func newSoak(s source, f *fixture) *soak {
	k := &soak{troubles: newTroubles(s, f), fleet: &fleet{fixture: f, flags: []string{"--exclude", "spare"}}, size: 1}
	if f.once(k.fleet.flags...); f.topics != nil {
		k.size = 3
	}
	for i := 1; i < k.size; i++ {
		k.fleet.launch(i, "X=")
	}
	return k
}

// kill ends a member at a random moment, or between two steps of a commit. The first member is only running meanwhile.
func (k *soak) kill() {
	switch i := k.random.IntN(k.size+1) % k.size; {
	case k.random.IntN(4) == 0 && i == 0:
		steps := append([]string{"applied", "staged", "landed"}, commitSteps...)
		if k.topics != nil {
			steps = []string{"applied", "produced", "checkpointed"}
		}
		k.fleet.launch(0, fmt.Sprintf("FAILPOINT=%s:%d:kill", steps[k.random.IntN(len(steps))], 1+k.random.IntN(3))).exits(-1, atFailpoint)
	case i == 0:
		k.fleet.launch(0, "X=").logs(1, []string{"following the log", "following the log", "msg=committed"}[k.random.IntN(3)])
		k.killSoon(0)
	default:
		k.fleet.launch(0, "X=").logs(1, "msg=committed")
		k.killSoon(i)
		k.fleet.launch(i, "X=")
		k.killSoon(0)
		k.counts["kills"]++
	}
	if k.counts["kills"]++; k.topics == nil && k.random.IntN(5) == 0 {
		require.NoError(k.t, os.RemoveAll(k.stateDir))
		k.counts["lost state directories"]++
	}
}

func (k *soak) killSoon(i int) {
	time.Sleep(k.upTo(400 * time.Millisecond))
	k.fleet.members[i].kill()
	k.fleet.members[i].exits(-1)
}

// fallBehind leaves any workers dead while the capture is killed, so that they then fold what several captures wrote.
func (k *soak) fallBehind(kills int) {
	size := k.size
	for _, worker := range k.fleet.members[1:size] {
		worker.kill()
	}
	k.size = 1
	for range kills {
		k.kill()
	}
	for ; k.size < size; k.size++ {
		k.fleet.launch(k.size, "X=")
	}
}

// round has a daemon go through some troubles, kills processes, and then compares the lake with the source.
func (k *soak) round(kills int, resync bool, harms ...func()) {
	k.fleet.all = slices.Clone(k.fleet.members[1:k.size])
	earlier, steady := k.fleet.logged(), steadyTables // the workers outlive a round
	if k.startWriting(); resync {
		steady = slices.DeleteFunc(slices.Clone(steady), func(name string) bool { return name == "items" || name == "documents" })
		request := k.onLake
		if k.topics != nil {
			request = k.onTopics
		}
		request("resync", "items", "documents").exits(0)
	}
	goal := k.counts["kills"] + kills - 1
	k.fallBehind(kills / 3)
	for k.counts["kills"] < goal {
		k.kill()
	}
	p := k.fleet.launch(0, "X=").logs(1, "msg=committed")
	for _, harm := range harms {
		harm()
		p.logs(p.count("msg=committed")+2, "msg=committed")
	}
	k.killSoon(0)
	k.counts["kills"]++
	k.stopWriting()
	k.compare()
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(k.fleet.logged())), func(line string) bool { return strings.Contains(earlier, line) })
	k.requireNoRecopy(strings.Join(lines, ""), steady)
}

func (k *soak) compare() {
	if k.counts["comparisons"]++; k.topics == nil {
		k.fleet.all = append(k.fleet.all, k.once(k.fleet.flags...))
		k.equal(troubledTables...)
		return
	}
	k.fleet.all = append(k.fleet.all, k.capture("X=", append(k.fleet.flags, "--once")...).exits(0)) // which does not wait to copy again
	capture := k.fleet.launch(0, "X=")
	k.converges(troubledTables...)
	capture.stop()
}

func TestShortSoak(t *testing.T) {
	t.Parallel()
	k := newSoak(sources[0], sources[0].start(t).using(ownStateDir))
	k.round(4, false, k.cut, k.stall, k.restartSource)
	t.Log(spellCounts(k.counts))
	require.Positive(t, k.counts["cut connections"])
	require.Positive(t, k.counts["transactions"])
}

func TestSoakKills(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	const rounds, killsPerRound = 3, 21
	postgres, mysql, mysqlGTID, mariaDB := sources[0], sources[1], sources[2], sources[3]
	total := newTally(t)
	for _, c := range []struct {
		source    source
		lake      string
		steps     []setUp
		failsOver bool
	}{
		{postgres, "iceberg", []setUp{ownStateDir}, true},
		{mysqlGTID, "parquet", []setUp{ownStateDir, asParquet}, true},
		{postgres, "kafka", []setUp{throughCabledKafka}, false},
		{mysqlGTID, "kafka", []setUp{throughCabledKafka}, false},
		{postgres, "s3-postgres", []setUp{ownStateDir, onS3, inPostgres}, false},
		{postgres, "parquet", []setUp{ownStateDir, asParquet}, false},
		{mysql, "iceberg", []setUp{ownStateDir}, false},
		{mariaDB, "iceberg-v3", []setUp{ownStateDir, with("TAILRACE_ICEBERG_VERSION=3")}, false},
	} {
		t.Run(c.source.name+"-"+c.lake, func(t *testing.T) {
			t.Parallel()
			k := newSoak(c.source, c.source.start(t).using(c.steps...))
			defer total.add(t, k.counts)
			if c.failsOver {
				k.round(1, false, k.failOver)
			}
			for round := range rounds {
				k.round(killsPerRound, round == 1, k.cut, k.stall, k.restartSource, []func(){k.stall, k.stall, k.stallLong}[round])
			}
			if !k.plain {
				requireSameTotal(k.fixture)
			}
		})
	}
}
