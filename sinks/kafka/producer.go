package kafka

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/failpoint"
	"github.com/tailrace-cdc/tailrace/internal/kafka"
	"github.com/tailrace-cdc/tailrace/internal/storage"
)

const (
	// A transaction that has been open for longestTransaction is committed, with no checkpoint.
	longestTransaction = 30 * time.Second
	// recordOverhead covers the fields of a record and its batch, and tailrace's headers but for the keys.
	recordOverhead = 400
)

// producer sends records in one transaction after another.
type producer struct {
	cluster *kafka.Cluster
	client  *kgo.Client
	// prepared holds the settings of each topic, by name.
	prepared sync.Map

	side, overflow kafka.Settings
	sideTally      *tally
	shares         int

	// gate is held for reading to send, and for writing to end a transaction.
	gate      sync.RWMutex
	committed time.Time
	// used reports that the capture's state may have moved past what is committed.
	used atomic.Bool
	// overflowing keeps the pieces of a value together.
	overflowing sync.Mutex
	failed      atomic.Pointer[error]
}

func newProducer(ctx context.Context, cluster *kafka.Cluster) (_ *producer, err error) {
	p := &producer{cluster: cluster, committed: time.Now()}
	if err := storage.Each(kafka.Own, func(own string) error { return p.prepare(ctx, cluster.Prefix+own) }); err != nil {
		return nil, err
	}
	p.side, p.overflow = p.settings(cluster.Prefix+kafka.Side), p.settings(cluster.Prefix+kafka.Overflow)
	p.shares = min(p.settings(cluster.Prefix+kafka.Control).Partitions, p.side.Partitions)
	p.sideTally = p.newTally(p.side.Topic)
	p.client, err = cluster.Connect(
		kgo.TransactionalID(cluster.Prefix+"-capture"), kgo.TransactionTimeout(kafka.TransactionTimeout), kgo.RecordDeliveryTimeout(kafka.TransactionTimeout),
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(partitioner)), kgo.ProducerBatchMaxBytesFn(p.limit),
		kgo.ProducerBatchCompression(kgo.SnappyCompression()), kgo.MaxBufferedRecords(1<<17), kgo.MaxBufferedBytes(12<<20))
	if err != nil {
		return nil, err
	}
	if err := p.client.BeginTransaction(); err != nil {
		p.client.Close()
		return nil, cluster.Explain("start a Kafka transaction", err)
	}
	return p, nil
}

// partitioner hashes keys as Kafka's own clients do. A record with none has chosen its partition.
func partitioner(topic string) func(*kgo.Record, int) int {
	byKey := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	return func(record *kgo.Record, partitions int) int {
		if record.Key == nil {
			return int(record.Partition)
		}
		return byKey.Partition(record, partitions)
	}
}

func (p *producer) prepare(ctx context.Context, topic string) error {
	settings, err := p.cluster.Ensure(ctx, topic)
	if err == nil {
		p.prepared.Store(topic, settings)
	}
	return err
}

// settings returns none for a topic that was not prepared.
func (p *producer) settings(topic string) kafka.Settings {
	stored, _ := p.prepared.Load(topic)
	settings, _ := stored.(kafka.Settings)
	return settings
}

func (p *producer) limit(topic string) int32 {
	return int32(cmp.Or(p.settings(topic).LargestBatch, 1<<20))
}

func (p *producer) fail(err error) {
	if err != nil {
		p.failed.CompareAndSwap(nil, new(p.cluster.Explain("write to Kafka", err)))
	}
}

// failure returns the first error. After it nothing is committed.
func (p *producer) failure() error {
	if err := p.failed.Load(); err != nil {
		return *err
	}
	return nil
}

// send hands over records, which the tally counts once the brokers have them. The caller holds the gate.
func (p *producer) send(ctx context.Context, batch *parcel, counted *tally) error {
	p.used.Store(true)
	// A record whose context ends would fail its partition's batch, and with that the transaction.
	ctx, records := context.WithoutCancel(ctx), batch.records
	batch.unsent.Store(int64(len(records)))
	counted.expect(len(records))
	done := func(record *kgo.Record, err error) {
		if counted.count(record, err); err == nil {
			batch.sent()
		}
	}
	for i := range records {
		p.client.Produce(ctx, &records[i], done)
	}
	return p.failure()
}

// spill writes a value in pieces, and returns the header that leads to them. The caller holds the gate.
func (p *producer) spill(ctx context.Context, value []byte) (kgo.RecordHeader, error) {
	p.overflowing.Lock()
	defer p.overflowing.Unlock()
	var pieces []*kgo.Record
	for piece := range slices.Chunk(value, max(1, p.overflow.LargestBatch-recordOverhead)) {
		pieces = append(pieces, &kgo.Record{Topic: p.overflow.Name, Value: piece})
	}
	counted := p.newTally(p.overflow.Topic)
	counted.expect(len(pieces))
	for _, result := range p.client.ProduceSync(context.WithoutCancel(ctx), pieces...) {
		counted.count(result.Record, result.Err)
	}
	return kgo.RecordHeader{Key: kafka.OverflowHeader, Value: marshal(counted.take())}, p.failure()
}

// await waits until a tally is complete. Nothing may be sent for it meanwhile.
func (p *producer) await(ctx context.Context, counted *tally) error {
	if !counted.complete() {
		p.gate.Lock()
		defer p.gate.Unlock()
		p.fail(p.client.Flush(ctx))
	}
	return p.failure()
}

// commit ends the transaction, with the records that last gives once all others are counted.
func (p *producer) commit(ctx context.Context, last func() []*kgo.Record) error {
	p.gate.Lock()
	defer p.gate.Unlock()
	if p.fail(p.client.Flush(ctx)); p.failure() == nil {
		p.fail(p.client.ProduceSync(ctx, last()...).FirstErr())
	}
	if p.failure() == nil {
		failpoint.Reach("produced")
		p.fail(p.client.EndTransaction(ctx, kgo.TryCommit))
	}
	if p.failure() == nil {
		p.fail(p.client.BeginTransaction())
	}
	p.committed = time.Now()
	return p.failure()
}

// Relieve implements sinks.Topics.
func (p *producer) Relieve(ctx context.Context) error {
	if time.Since(p.committed) < longestTransaction {
		return p.failure()
	}
	return p.commit(ctx, func() []*kgo.Record { return nil })
}

// close aborts the open transaction, which would hold up all readers of its topics until it timed out.
func (p *producer) close() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if p.fail(kgo.ErrClientClosed); p.client.AbortBufferedRecords(ctx) == nil {
		_ = p.client.EndTransaction(ctx, kgo.TryAbort) // the next capture does it otherwise
	}
	p.client.Close()
}
