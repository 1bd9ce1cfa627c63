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

// StartCabledKafka runs brokers that are reached through cables.
func StartCabledKafka() (Kafka, error) {
	var cables []*Cable
	cluster, err := StartKafkaBehind(func(broker *net.TCPAddr) (Proxy, error) {
		cable, err := NewCable(broker.String())
		if err != nil {
			return Proxy{}, err
		}
		cables = append(cables, cable)
		return Proxy{cable.listener.Addr(), cable.Close}, nil
	})
	cluster.Cables = cables
	return cluster, err
}

// Proxy stands before one broker.
type Proxy struct {
	Address net.Addr
	Close   func()
}

// StartKafkaBehind runs brokers that are reached through proxies, also by clients that ask where they are.
func StartKafkaBehind(startProxy func(broker *net.TCPAddr) (Proxy, error)) (Kafka, error) {
	return StartKafka(kfake.ListenFn(func(network, address string) (net.Listener, error) {
		listener, err := net.Listen(network, address)
		if err != nil {
			return nil, err
		}
		proxy, err := startProxy(listener.Addr().(*net.TCPAddr))
		return proxied{listener, proxy}, err
	}))
}

// proxied is a listener that gives its proxy's address as its own.
type proxied struct {
	net.Listener
	proxy Proxy
}

func (p proxied) Addr() net.Addr { return p.proxy.Address }

func (p proxied) Close() error {
	p.proxy.Close()
	return p.Listener.Close()
}
