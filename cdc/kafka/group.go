package kafka

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/kafka"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Group implements cdc.Shares. It is a consumer group on the control topic, which it only uses to be given partitions.
type Group struct {
	cluster *kafka.Cluster
	catalog *kafka.Catalog
	tables  table.Selection
	timeout time.Duration

	name   string
	member atomic.Pointer[kgo.Client]
}

var _ cdc.Shares = (*Group)(nil)

// NewGroup returns one for some of a capture's tables. A worker that is silent for the timeout loses its shares.
func NewGroup(cluster *kafka.Cluster, tables table.Selection, timeout time.Duration) *Group {
	return &Group{cluster: cluster, catalog: cluster.NewCatalog(), tables: tables, timeout: timeout}
}

// Check implements cdc.Shares.
func (g *Group) Check(ctx context.Context) (problem.List, error) { return g.cluster.Check(ctx) }

// InUse implements cdc.Shares.
func (g *Group) InUse(ctx context.Context) (shares []int, err error) {
	_, entries, err := g.catalog.Read(ctx)
	for _, entry := range entries {
		if (&source{g, entry.Share}).has(entry) && !slices.Contains(shares, int(entry.Share)) {
			shares = append(shares, int(entry.Share))
		}
	}
	return shares, err
}

func (g *Group) nameFor(lake string) { g.name = g.cluster.Prefix + "-merge-" + lake }

// Alone implements cdc.Shares.
func (g *Group) Alone(ctx context.Context, lake string) error {
	g.nameFor(lake)
	described, err := g.cluster.Admin.DescribeGroups(ctx, g.name)
	if len(described[g.name].Members) > 0 {
		return problem.New("workers are merging into this lake, in group %s", g.name).Fix("leave out --once, or stop them and wait for --worker-timeout")
	}
	return g.cluster.Explain("describe group "+g.name, err)
}

// Join implements cdc.Shares.
func (g *Group) Join(ctx context.Context, lake string, gain, lose func(shares []int)) error {
	g.nameFor(lake)
	control := g.cluster.Prefix + kafka.Control
	tell := func(of func([]int)) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			var shares []int
			for _, partition := range partitions[control] {
				shares = append(shares, int(partition))
			}
			of(shares)
		}
	}
	client, err := g.cluster.Connect(
		kgo.ConsumerGroup(g.name), kgo.ConsumeTopics(control), kgo.DisableAutoCommit(), kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()),
		kgo.Balancers(newBalancer()), kgo.SessionTimeout(g.timeout), kgo.RebalanceTimeout(g.timeout), kgo.HeartbeatInterval(min(g.timeout/6, 3*time.Second)),
		kgo.OnPartitionsAssigned(tell(gain)), kgo.OnPartitionsRevoked(tell(lose)), kgo.OnPartitionsLost(tell(lose)))
	if err != nil {
		return problem.New("the group cannot be joined: %v", err).Fix("check --worker-timeout")
	}
	defer client.Close() // which gives up the shares
	g.member.Store(client)
	client.PauseFetchTopics(control)
	slog.Info("joining the workers", "group", g.name)
	for ctx.Err() == nil {
		for _, failure := range client.PollFetches(ctx).Errors() {
			if errors.Is(failure.Err, kerr.InvalidSessionTimeout) {
				return problem.New("the brokers refuse a --worker-timeout of %s", g.timeout).Fix("keep it between their group.min.session.timeout.ms and group.max.session.timeout.ms")
			}
			if err := g.cluster.Explain("join group "+g.name, failure.Err); problem.From(err) != nil {
				return err
			}
		}
	}
	return nil
}

func (g *Group) commitOffsets(ctx context.Context, reached offsets) error {
	member := g.member.Load()
	if member == nil {
		all := kadm.Offsets{}
		for topic, partitions := range reached {
			for partition, offset := range partitions {
				all.AddOffset(topic.Name, partition, offset, -1)
			}
		}
		return g.cluster.Admin.CommitAllOffsets(ctx, g.name, all)
	}
	// The client's own commits wait for a rebalance, which may be waiting for this.
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = g.name
	request.MemberID, request.Generation = member.GroupMetadata()
	for topic, partitions := range reached {
		one := kmsg.OffsetCommitRequestTopic{Topic: topic.Name, TopicID: topic.ID}
		for partition, offset := range partitions {
			one.Partitions = append(one.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: partition, Offset: offset, LeaderEpoch: -1})
		}
		request.Topics = append(request.Topics, one)
	}
	response, err := request.RequestWith(ctx, member)
	if err == nil && len(response.Topics) > 0 && len(response.Topics[0].Partitions) > 0 {
		err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	}
	return err
}
