package testlab

import (
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
)

// Kafka is a cluster that listens on TCP.
type Kafka struct {
	Brokers string
	Close   func()
}

// StartKafka runs three kfake brokers in this process. With no options, TESTLAB_KAFKA may name real brokers to use instead.
func StartKafka(options ...kfake.Opt) (Kafka, error) {
	if brokers := os.Getenv("TESTLAB_KAFKA"); brokers != "" && len(options) == 0 {
		return Kafka{brokers, func() {}}, nil
	}
	cluster, err := kfake.NewCluster(append(options, kfake.GroupMinSessionTimeout(time.Second))...)
	if err != nil {
		return Kafka{}, err
	}
	return Kafka{strings.Join(cluster.ListenAddrs(), ","), cluster.Close}, nil
}
