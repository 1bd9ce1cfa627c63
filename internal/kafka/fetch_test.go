package kafka

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/internal/problem"
)

// startBrokers returns a cluster with a topic of one partition, which holds one record and whose leader is not the seed.
func startBrokers(t *testing.T) (*kfake.Cluster, *Cluster, Topic) {
	brokers, err := kfake.NewCluster(kfake.NumBrokers(3))
	require.NoError(t, err)
	t.Cleanup(brokers.Close)
	c, err := NewCluster(Options{Brokers: brokers.ListenAddrs()[:1], Prefix: "p", Partitions: 1})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	settings, err := c.Ensure(t.Context(), "p.a_b")
	require.NoError(t, err)
	require.NoError(t, brokers.MoveTopicPartition(settings.Name, 0, 1))
	require.NoError(t, c.client.ProduceSync(t.Context(), &kgo.Record{Topic: settings.Name, Value: []byte("one")}).FirstErr())
	return brokers, c, settings.Topic
}

func readSpan(t *testing.T, c *Cluster, topic Topic, span Span) (values []string, _ error) {
	for records, err := range c.Read(t.Context(), topic, span) {
		if err != nil {
			return values, err
		}
		for _, record := range records {
			values = append(values, string(record.Value))
		}
	}
	return values, nil
}

func TestFetchFollowsALeaderThatMovesOrDies(t *testing.T) {
	brokers, c, topic := startBrokers(t)
	for _, harm := range []func() error{
		func() error { return nil },
		func() error { return brokers.MoveTopicPartition(topic.Name, 0, 2) },
		func() error { // kfake would go on answering on the connection that is open
			brokers.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, io.EOF, true })
			return brokers.RemoveNode(2)
		},
	} {
		require.NoError(t, harm())
		values, err := readSpan(t, c, topic, Span{To: 1})
		require.NoError(t, err)
		require.Equal(t, []string{"one"}, values)
	}
}

func TestRecordsAreNotGoneWhileANewLeaderIsBehind(t *testing.T) {
	t.Parallel()
	brokers, c, topic := startBrokers(t)
	behind := brokers.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Err: kerr.OffsetNotAvailable, Count: -1})
	_, err := readSpan(t, c, topic, Span{From: 1, To: 2})
	require.NotErrorIs(t, err, ErrGone)
	require.True(t, problem.IsTransient(err))

	behind.Remove()
	_, err = readSpan(t, c, topic, Span{From: 1, To: 2})
	require.ErrorIs(t, err, ErrGone)
}

func TestTopicWhoseNameCollidesIsRefusedWithItsRemedy(t *testing.T) {
	_, c, _ := startBrokers(t)
	_, err := c.Ensure(t.Context(), "p.a.b")
	require.NotNil(t, problem.From(err))
	require.Contains(t, problem.From(err).Remedy, "dots and underscores")
}

func TestNewTopicIsOnAllThreeBrokers(t *testing.T) {
	_, c, _ := startBrokers(t)
	settings, err := c.Ensure(t.Context(), "p.other")
	require.NoError(t, err)
	topic, err := c.metadata(t.Context(), settings.Name, 0)
	require.NoError(t, err)
	require.Len(t, topic.Partitions[0].Replicas, 3)
}
