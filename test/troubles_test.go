package test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tailrace-cdc/tailrace/internal/testlab"
)

// troubles harms the servers that tailrace talks to, and its connections to them, under a workload with DDL.
type troubles struct {
	*fixture
	source  source
	seed    uint64
	random  *rand.Rand
	evolver *evolver
	// cables holds the source's first, and then those of a store, a catalog and brokers.
	cables      []*testlab.Cable
	stopWriting func()
	counts      map[string]int
}

var (
	loopbackAddress = regexp.MustCompile(`127\.0\.0\.1:\d+`)
	troubledTables  = append(append([]string{}, workloadTables...), evolvingTables...)
	// steadyTables get no DDL, so nothing warrants another copy of them.
	steadyTables = []string{"accounts", "items", "documents", "readings", "teams", "members"}
)

func newTroubles(s source, f *fixture) *troubles {
	seed := seed(f.t)
	s.rest = 100 * time.Millisecond // the cores are needed for restarts
	w := &troubles{
		fixture: f, source: s, seed: seed, random: rand.New(rand.NewPCG(seed, 96)), counts: map[string]int{},
		evolver: &evolver{fixture: f, postgres: s.name == "postgres", rest: s.rest / 2, done: map[string]int{}},
	}
	f.exec("DELETE FROM items WHERE id % 10 > 0")
	createEvolving(f)
	f.url = loopbackAddress.ReplaceAllStringFunc(f.url, w.layCable)
	for i, variable := range f.env {
		f.env[i] = loopbackAddress.ReplaceAllStringFunc(variable, w.layCable)
	}
	if f.topics != nil {
		w.cables = append(w.cables, f.topics.cables...)
	}
	return w
}

func (w *troubles) layCable(target string) string {
	cable, err := testlab.NewCable(target)
	require.NoError(w.t, err)
	w.t.Cleanup(cable.Close)
	w.cables = append(w.cables, cable)
	return cable.Address()
}

func (w *troubles) upTo(longest time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(longest)))
}

func (w *troubles) startWriting() {
	w.seed++
	w.db.SetMaxIdleConns(8)
	stopWriting, stopEvolving := w.source.write(w.fixture, w.seed), w.evolver.start(w.seed)
	w.stopWriting = func() {
		stopEvolving()
		w.counts["transactions"] += int(stopWriting())
		w.counts["DDL statements"] = w.evolver.done["column DDL"] + w.evolver.done["partition DDL"]
		w.db.SetMaxIdleConns(0) // a restart may have broken some
	}
}

func (w *troubles) cut() {
	for _, cable := range w.cables {
		w.counts["cut connections"] += cable.Cut(time.Duration(w.random.IntN(2)) * time.Second)
	}
}

// stall ends in a cut half of the time, so that requests are done and their replies are lost.
func (w *troubles) stall() {
	resume := w.cables[w.random.IntN(len(w.cables))].Stall()
	defer resume()
	if time.Sleep(w.upTo(2 * time.Second)); w.random.IntN(2) == 0 {
		w.cut()
	}
	w.counts["stalls"]++
}

// stallLong outlasts PostgreSQL's wal_sender_timeout, Kafka's requests and a worker's session.
func (w *troubles) stallLong() {
	for _, cable := range w.cables {
		defer cable.Stall()()
	}
	time.Sleep(70 * time.Second)
	w.counts["long stalls"]++
}

// restartSource takes turns between a crash and a shutdown.
func (w *troubles) restartSource() {
	signals := []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM}
	if w.evolver.postgres {
		signals = []syscall.Signal{syscall.SIGQUIT, syscall.SIGINT}
	}
	w.database.Stop(signals[w.counts["database restarts"]%2])
	require.NoError(w.t, w.database.Start())
	w.counts["database restarts"]++
}

// failOver replaces the source by a replica that has all its transactions, while the lake lacks some. A daemon must be running.
func (w *troubles) failOver() {
	prepare := w.mysqlReplica
	if w.evolver.postgres {
		prepare = w.postgresStandby
	}
	replica, catchUp, promotion := prepare()
	resume := w.cables[0].Stall()
	defer resume()
	time.Sleep(300 * time.Millisecond)
	w.cables[0].Cut(0) // a stalled copy may hold up DDL
	w.stopWriting()
	catchUp()
	w.database.Stop(map[bool]syscall.Signal{true: syscall.SIGQUIT, false: syscall.SIGKILL}[w.evolver.postgres])
	replica.exec(promotion)
	w.db, w.database = replica.db, replica.database
	w.cables[0].PlugInto(loopbackAddress.FindString(replica.url))
	w.cables[0].Cut(0)
	w.startWriting()
	w.counts["failovers"]++
}

func (w *troubles) postgresStandby() (_ *fixture, catchUp func(), promotion string) {
	primary := postgresFixture{w.fixture, w.database.(*testlab.Postgres)}
	if primary.version() < 17 {
		w.t.Skip("failover slots came with PostgreSQL 17")
	}
	standby := primary.startStandby()
	standby.exec("ALTER SYSTEM SET sync_replication_slots = on", "ALTER SYSTEM SET deadlock_timeout = '20ms'", "SELECT pg_reload_conf()")
	eventually(w.t, func() error {
		if primary.exec("CHECKPOINT"); standby.value("SELECT count(*) FROM pg_replication_slots WHERE synced AND NOT temporary") == "0" {
			return errors.New("the slot is not synchronised")
		}
		return nil
	})
	return standby.fixture, func() { standby.catchUpWith(primary) }, "SELECT pg_promote()"
}

func (w *troubles) mysqlReplica() (_ *fixture, catchUp func(), promotion string) {
	replica := startMySQL(w.t, w.source.name, "server-id=2")
	replica.replicate(mysqlFixture{w.fixture, w.database.(*testlab.MySQL)})
	return replica.fixture, func() {
		replica.await(fmt.Sprintf("SELECT GTID_SUBSET('%s', @@gtid_executed)", w.value("SELECT @@gtid_executed")), "1")
	}, "STOP REPLICA; RESET REPLICA ALL"
}

// requireNoRecopy checks a log for what could have mended a wrong row before the comparison.
func (w *troubles) requireNoRecopy(logged string, tables []string) {
	w.t.Helper()
	copies := regexp.MustCompile(`.*(msg=copied|copied again") table=\w+\.(` + strings.Join(tables, "|") + `) .*|.*(rows have its key|someone else|parked|not as its capture|removed from Kafka).*`)
	require.Empty(w.t, copies.FindAllString(logged, -1), "a recopy may have hidden a wrong row")
}
