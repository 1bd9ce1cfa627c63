package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// balancer spreads the lowest shares evenly, however many of them have tables. The stock ones may give a worker only empty shares,
// or stop all workers at each change. It speaks the cooperative protocol, in which only the shares that move are given up.
type balancer struct{ kgo.GroupBalancer }

func newBalancer() balancer { return balancer{kgo.CooperativeStickyBalancer()} }

func (b balancer) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	group, err := kgo.NewConsumerBalancer(b, members)
	if err != nil {
		return nil, nil, err
	}
	return group, group.MemberTopics(), nil
}

func (balancer) Balance(group *kgo.ConsumerBalancer, topics map[string]int32) kgo.IntoSyncAssignment {
	plan := group.NewPlan()
	for topic, shares := range topics {
		var owned [][]int32
		group.EachMember(func(_ *kmsg.JoinGroupResponseMember, metadata *kmsg.ConsumerMemberMetadata) {
			var own []int32
			for _, of := range metadata.OwnedPartitions {
				own = append(own, of.Partitions...)
			}
			owned = append(owned, own)
		})
		for share, worker := range spread(int(shares), owned) {
			member, _ := group.MemberAt(worker)
			plan.AddPartition(member, topic, int32(share))
		}
	}
	plan.AdjustCooperative(group)
	return plan
}

// spread returns each share's worker. In each run of as many shares as there are workers, each has one: its own if it can.
func spread(shares int, owned [][]int32) (workers []int) {
	for first := 0; first < shares; first += len(owned) {
		run, taken := make([]int, min(len(owned), shares-first)), make([]bool, len(owned))
		for i := range run {
			if run[i] = slices.IndexFunc(owned, func(own []int32) bool { return slices.Contains(own, int32(first+i)) }); run[i] < 0 || taken[run[i]] {
				run[i] = -1
			} else {
				taken[run[i]] = true
			}
		}
		for i := range run {
			if run[i] < 0 {
				run[i] = slices.Index(taken, false)
				taken[run[i]] = true
			}
		}
		workers = append(workers, run...)
	}
	return workers
}
