package kafka

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ErrGone means that records are no longer there.
var ErrGone = errors.New("records were removed from Kafka before they were read")

const (
	fetchBytes = 256 << 10
	// fetchTries outlasts the election of a leader.
	fetchTries = 9
)

var decompressor = kgo.DefaultDecompressor()

// Query asks for a partition's records from an offset on.
// tailrace reads ranges that it knows, so it fetches them itself: a consumer would read ahead in all partitions at once.
type Query struct {
	Topic
	Partition int32
	Offset    int64
	// Committed leaves out the transactions that are aborted or still open.
	Committed bool
	Bytes     int
	// Via, if set, is a client of the caller's own, on which it waits a while for records.
	Via *kgo.Client

	memory *fetchMemory
}

// Fetched is some records. Next is where to go on, and End how far that is possible now.
type Fetched struct {
	Records   []*kgo.Record
	Next, End int64
}

// Fetch fails with ErrGone if the topic is not the one asked for, or does not have the offset.
func (c *Cluster) Fetch(ctx context.Context, q Query) (fetched Fetched, err error) {
	age := time.Minute
	for try := range fetchTries {
		fetched, err = c.fetch(ctx, q, age)
		certain := errors.Is(err, errOtherTopic) || errors.Is(err, kerr.OffsetOutOfRange) || errors.Is(err, kerr.UnknownTopicOrPartition) && try > 4
		if certain && age == 0 {
			return fetched, fmt.Errorf("%w: partition %d of %s at %d: %v", ErrGone, q.Partition, q.Name, q.Offset, err.Error())
		}
		if age = 0; err == nil || !certain && !kerr.IsRetriable(err) {
			break
		}
		time.Sleep(10 * time.Millisecond << try)
	}
	return fetched, c.Explain("read topic "+q.Name, err)
}

var errOtherTopic = errors.New("the topic was made again")

func (c *Cluster) fetch(ctx context.Context, q Query, age time.Duration) (Fetched, error) {
	topic, err := c.metadata(ctx, q.Name, age)
	if err != nil {
		return Fetched{}, err
	}
	if q.ID != uuid.Nil && q.ID != topic.TopicID {
		return Fetched{}, errOtherTopic
	}
	leader := int32(-1)
	for _, partition := range topic.Partitions {
		if partition.Partition == q.Partition {
			leader = partition.Leader
		}
	}
	if leader < 0 {
		return Fetched{}, kerr.LeaderNotAvailable
	}
	wanted, request, client := kmsg.NewFetchRequestTopicPartition(), kmsg.NewPtrFetchRequest(), c.client
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = q.Partition, q.Offset, int32(q.Bytes)
	if q.Bytes == 0 {
		wanted.PartitionMaxBytes = fetchBytes
	}
	request.Topics = []kmsg.FetchRequestTopic{{Topic: q.Name, TopicID: topic.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	options := kgo.ProcessFetchPartitionOpts{Offset: q.Offset, Topic: q.Name, Partition: q.Partition}
	if q.Committed {
		request.IsolationLevel, options.IsolationLevel = 1, kgo.ReadCommitted()
	}
	if q.Via != nil {
		client, request.MaxWaitMillis, request.MinBytes = q.Via, 1000, 1
	}
	response, err := request.RequestWith(ctx, client.Broker(int(leader)))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil || len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return Fetched{Next: q.Offset}, err
	}
	unpack := decompressor
	if q.memory != nil {
		q.memory.reset()
		options.Pools, unpack = []kgo.Pool{q.memory}, kgo.DefaultDecompressor(q.memory)
	}
	partition, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], unpack, nil)
	fetched := Fetched{partition.Records, max(next, q.Offset), partition.HighWatermark}
	if q.Committed {
		fetched.End = partition.LastStableOffset
	}
	return fetched, partition.Err
}

// Earliest returns the first offset that a partition still has.
func (c *Cluster) Earliest(ctx context.Context, topic string, partition int32) (int64, error) {
	offsets, err := c.Admin.ListStartOffsets(ctx, topic)
	first, listed := offsets.Lookup(topic, partition)
	if err == nil && !listed {
		err = kerr.UnknownTopicOrPartition
	}
	return first.Offset, c.Explain("look up topic "+topic, errors.Join(err, first.Err))
}

// ReadOn visits the committed records of a topic with one partition, and moves the offset to their end.
// It starts at the earliest if those at the offset are gone.
func (c *Cluster) ReadOn(ctx context.Context, topic Topic, offset *int64, visit func(*kgo.Record) error) error {
	for rewound := false; ; {
		fetched, err := c.Fetch(ctx, Query{Topic: topic, Offset: *offset, Committed: true})
		if errors.Is(err, ErrGone) && !rewound {
			if *offset, err = c.Earliest(ctx, topic.Name, 0); err == nil {
				rewound = true
				continue
			}
		}
		for i := 0; i < len(fetched.Records) && err == nil; i++ {
			err = visit(fetched.Records[i])
		}
		if err != nil {
			return err
		}
		if stuck := *offset == fetched.Next; stuck || fetched.Next >= fetched.End {
			*offset = fetched.Next
			return nil
		}
		*offset = fetched.Next
	}
}

// Span is the offsets [From, To) of a partition, in which a capture has written Count records.
type Span struct {
	Partition int32 `json:"partition"`
	From      int64 `json:"from"`
	To        int64 `json:"to"`
	Count     int64 `json:"count"`
}

// Read yields the records of a span that a capture has committed, a fetch at a time. Records of others may be among them.
// They are valid until the next have been yielded.
func (c *Cluster) Read(ctx context.Context, topic Topic, span Span) iter.Seq2[[]*kgo.Record, error] {
	const usualBytes, patience = 256, 20
	return func(yield func([]*kgo.Record, error) bool) {
		memory, spare := new(fetchMemory), new(fetchMemory)
		for offset, empty := span.From, 0; offset < span.To; {
			fetched, err := c.Fetch(ctx, Query{Topic: topic, Partition: span.Partition, Offset: offset, Bytes: int(min(fetchBytes, usualBytes*(span.To-offset))), memory: memory})
			if err == nil && fetched.Next == offset { // a new leader may not have learnt yet how far it may serve
				if empty++; empty < patience {
					time.Sleep(100 * time.Millisecond)
					continue
				}
				err = fmt.Errorf("%w: partition %d of %s ends before %d", ErrGone, span.Partition, topic.Name, span.To)
			}
			records := fetched.Records
			for len(records) > 0 && records[len(records)-1].Offset >= span.To {
				records = records[:len(records)-1]
			}
			if offset, memory, spare = fetched.Next, spare, memory; !yield(records, err) || err != nil {
				return
			}
		}
	}
}
