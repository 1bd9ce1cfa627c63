package kafka

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"uuid"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// The capture's own topics. Their names follow the prefix with a hyphen, so no pattern for its tables matches them.
const (
	// Control has a Commit for each share of the tables, in that share's partition.
	Control = "-control"
	// Side has, in the same partitions, the Asides: all that Debezium's envelope cannot say.
	Side = "-side"
	// Overflow has the pieces of values that are too large for their topic.
	Overflow = "-overflow"
	// State has the capture's checkpoint, and is compacted.
	State = "-state"
	// Requests has what workers and users ask of the capture.
	Requests = "-requests"
)

// Own lists them.
var Own = []string{Control, Side, Overflow, State, Requests}

const (
	// shares is how many workers can have tables, until someone adds partitions to Control and Side.
	shares = 16
	// longestName is Kafka's limit.
	longestName = 249
	// batchBytes is the most that is sent to a partition at once, and so the largest record.
	batchBytes = 1_000_000
)

var notInNames = regexp.MustCompile(`[^a-zA-Z0-9._-]`)

// IsPrefix reports whether topics' names can start with a text.
func IsPrefix(text string) bool {
	return text != "" && len(text) < 100 && !notInNames.MatchString(text)
}

// TopicOf returns a table's topic. As in Debezium, a character that a name cannot hold becomes an underscore.
func (c *Cluster) TopicOf(name table.Name) string {
	return c.Prefix + "." + notInNames.ReplaceAllString(name.String(), "_")
}

// Topic is one that exists. Its ID tells it from an earlier one of the same name.
type Topic struct {
	Name string    `json:"name"`
	ID   uuid.UUID `json:"id"`
}

// Settings is what matters of a topic.
type Settings struct {
	Topic
	Partitions int
	// LargestBatch is the most bytes that may be sent to it at once.
	LargestBatch int
}

// metadata returns a topic's, which is no older than some time.
func (c *Cluster) metadata(ctx context.Context, topic string, age time.Duration) (*kmsg.MetadataResponseTopic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	ask := request.RequestWith
	if age > 0 {
		ask = func(ctx context.Context, _ kmsg.Requestor) (*kmsg.MetadataResponse, error) {
			return c.client.RequestCachedMetadata(ctx, request, age)
		}
	}
	response, err := ask(ctx, c.client)
	if err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 {
		return nil, kerr.UnknownTopicOrPartition
	}
	return &response.Topics[0], kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

// Find returns a topic as it is now, with no name if there is none.
func (c *Cluster) Find(ctx context.Context, name string) (Settings, error) {
	found, err := c.metadata(ctx, name, 0)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return Settings{}, nil
	} else if err != nil {
		return Settings{}, c.Explain("look up topic "+name, err)
	}
	return Settings{Topic: Topic{name, found.TopicID}, Partitions: len(found.Partitions)}, nil
}

// Vet is Find with all settings. It refuses a topic that would lose records which are yet to be read.
func (c *Cluster) Vet(ctx context.Context, name string) (Settings, error) {
	if len(name) > longestName {
		return Settings{}, problem.New("its topic's name would be longer than %d characters", longestName).Fix("choose a shorter --topic-prefix")
	}
	found, err := c.Find(ctx, name)
	if found.Name == "" {
		return found, err
	}
	described, err := c.Admin.DescribeTopicConfigs(ctx, name)
	if err == nil {
		err = described[0].Err
	}
	if err != nil {
		return found, c.Explain("describe topic "+name, err)
	}
	found.LargestBatch = batchBytes
	for _, config := range described[0].Configs {
		switch value := config.MaybeValue(); config.Key {
		case "max.message.bytes":
			if limit, err := strconv.Atoi(value); err == nil {
				found.LargestBatch = min(batchBytes, limit)
			}
		case "cleanup.policy":
			if isState := name == c.Prefix+State; isState && value != "compact" {
				return found, problem.New("topic %s would lose the checkpoint, since its cleanup.policy is %s", name, value).Fix("set cleanup.policy=compact on it")
			} else if !isState && strings.Contains(value, "compact") {
				return found, problem.New("topic %s is compacted, so it can lose records before they are merged", name).Fix("set cleanup.policy=delete on it")
			}
		}
	}
	return found, nil
}

// Ensure is Vet for a topic that is created if need be.
func (c *Cluster) Ensure(ctx context.Context, name string) (Settings, error) {
	found, err := c.Vet(ctx, name)
	if found.Name != "" || err != nil {
		return found, err
	}
	if err := c.create(ctx, name); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return found, c.Explain("create topic "+name, err)
	}
	for wait := time.Millisecond; wait < 10*time.Second; wait *= 2 { // until the brokers have heard of it
		if found, err = c.Vet(ctx, name); found.Name != "" && !problem.IsTransient(err) {
			return found, err
		}
		time.Sleep(wait)
	}
	return found, c.Explain("create topic "+name, kerr.UnknownTopicOrPartition)
}

func (c *Cluster) create(ctx context.Context, name string) error {
	partitions, replicas := c.Partitions, c.Replicas
	if replicas == 0 {
		cluster, err := c.Admin.BrokerMetadata(ctx) // ListBrokers also fetches every topic
		if err != nil {
			return err
		}
		replicas = min(3, len(cluster.Brokers))
	}
	configs := map[string]*string{"cleanup.policy": new("delete"), "min.insync.replicas": new(strconv.Itoa(max(1, replicas-1)))}
	switch strings.TrimPrefix(name, c.Prefix) {
	case Control, Side:
		partitions = shares
	case State: // a start reads all that has not been compacted yet
		maps.Copy(configs, map[string]*string{"cleanup.policy": new("compact"), "segment.ms": new("3600000")})
		partitions = 1
	case Overflow, Requests:
		partitions = 1
	}
	_, err := c.Admin.CreateTopic(ctx, int32(partitions), int16(replicas), configs, name)
	return err
}

// Check reports what stands in the way of using the capture's own topics. It changes nothing.
func (c *Cluster) Check(ctx context.Context) (problem.List, error) {
	if err := c.Reach(ctx); err != nil {
		return nil, err
	}
	refusals, err := storage.Map(Own, func(own string) (*problem.Problem, error) {
		_, err := c.Vet(ctx, c.Prefix+own)
		if refusal := problem.From(err); refusal != nil {
			return refusal, nil
		}
		return nil, err
	})
	return slices.DeleteFunc(refusals, func(refusal *problem.Problem) bool { return refusal == nil }), err
}
