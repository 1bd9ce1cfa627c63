package test

import (
	"context"
	"crypto/rand"
	"os"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/testlab"
)

// topics is one capture's part of a cluster.
type topics struct {
	brokers, prefix string
	client          *kgo.Client
	admin           *kadm.Client
	cables          []*testlab.Cable
}

func throughKafka(f *fixture)       { f.useKafka(testlab.StartKafka()) }
func throughCabledKafka(f *fixture) { f.useKafka(testlab.StartCabledKafka()) }

func (f *fixture) useKafka(cluster testlab.Kafka, err error) {
	require.NoError(f.t, err)
	f.t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(cluster.Brokers, ",")...))
	require.NoError(f.t, err)
	f.t.Cleanup(client.Close)
	f.topics = &topics{cluster.Brokers, "t" + rand.Text()[:6], client, kadm.NewClient(client), cluster.Cables}
}

func (f *fixture) topic(table string) string {
	return f.topics.prefix + "." + f.namespace + "." + table
}

// onTopics runs a command on the fixture's topics, after any environment variables.
func (f *fixture) onTopics(arguments ...string) *process {
	f.t.Helper()
	return start(f.t, slices.Concat(f.env, arguments, []string{"--kafka", f.topics.brokers, "--topic-prefix", f.topics.prefix})...)
}

func (f *fixture) capture(variable string, flags ...string) *process {
	f.t.Helper()
	return f.onTopics(append([]string{variable, "capture", "--source", f.url, "--commit-interval", "100ms"}, flags...)...)
}

// worker starts one as if on a machine of its own. Real brokers refuse a timeout below six seconds.
func (f *fixture) worker(variable string, flags ...string) *process {
	f.t.Helper()
	timeout := "3s"
	if os.Getenv("TESTLAB_KAFKA") != "" {
		timeout = "6s"
	}
	return f.onTopics(append([]string{variable, "merge", "--dest", f.dest, "--commit-interval", "100ms", "--worker-timeout", timeout, "--state-dir", f.t.TempDir()}, flags...)...)
}

func (f *fixture) mergeOnce() *process {
	f.t.Helper()
	return f.onTopics("merge", "--once", "--dest", f.dest)
}

// onceThroughKafka returns the last merge, with what all captures logged in place of its own log.
func (f *fixture) onceThroughKafka(flags ...string) (merge *process) {
	f.t.Helper()
	logged := ""
	for range 2 { // a merge may ask for a copy
		logged += f.capture("X=", append([]string{"--once"}, flags...)...).exits(0).stderr.String()
		if merge = f.mergeOnce().ends(); merge.count("waits for a copy") == 0 {
			break
		}
	}
	last := &process{t: f.t, done: merge.exits(0).done}
	_, _ = last.stderr.Write([]byte(logged))
	return last
}

// expire deletes all records of some topics, as their retention would.
func (f *fixture) expire(names ...string) {
	f.t.Helper()
	ends, err := f.topics.admin.ListEndOffsets(context.Background(), names...)
	require.NoError(f.t, err)
	deleted, err := f.topics.admin.DeleteRecords(context.Background(), ends.Offsets())
	require.NoError(f.t, err)
	require.NoError(f.t, deleted.Error())
}
