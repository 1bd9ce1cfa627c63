package testlab

import (
	"net"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
)

// Kafka is a cluster that listens on TCP.
type Kafka struct {
	Brokers string
	Close   func()
	// Cables holds one for each broker, if it was started with those.
	Cables []*Cable
}

// StartKafka runs three kfake brokers in this process. With no options, TESTLAB_KAFKA may name real brokers to use instead.
func StartKafka(options ...kfake.Opt) (Kafka, error) {
	if brokers := os.Getenv("TESTLAB_KAFKA"); brokers != "" && len(options) == 0 {
		return Kafka{Brokers: brokers, Close: func() {}}, nil
	}
	cluster, err := kfake.NewCluster(append(options, kfake.GroupMinSessionTimeout(time.Second))...)
	if err != nil {
		return Kafka{}, err
	}
	return Kafka{Brokers: strings.Join(cluster.ListenAddrs(), ","), Close: cluster.Close}, nil
}

// StartCabledKafka runs brokers that are reached through cables, also by clients that ask where they are.
func StartCabledKafka() (Kafka, error) {
	var cables []*Cable
	cluster, err := StartKafka(kfake.ListenFn(func(network, address string) (net.Listener, error) {
		listener, err := net.Listen(network, address)
		if err != nil {
			return nil, err
		}
		cable, err := NewCable(listener.Addr().String())
		cables = append(cables, cable)
		return cabled{listener, cable}, err
	}))
	cluster.Cables = cables
	return cluster, err
}

// cabled is a listener that gives its cable's address as its own.
type cabled struct {
	net.Listener
	cable *Cable
}

func (c cabled) Addr() net.Addr { return c.cable.listener.Addr() }

func (c cabled) Close() error {
	c.cable.Close()
	return c.Listener.Close()
}
