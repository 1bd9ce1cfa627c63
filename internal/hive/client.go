package hive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	metastore "github.com/beltran/gohive/hive_metastore"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/storage"
)

// client is a connection to one of the metastore's servers.
type client struct {
	*metastore.ThriftHiveMetastoreClient
	transport thrift.TTransport
}

// pool lends connections.
type pool struct {
	addresses []string
	user      string

	mu   sync.Mutex
	idle []client
}

func userName() string {
	name := "tailrace"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	return cmp.Or(os.Getenv("HADOOP_USER_NAME"), name)
}

// use calls f with a connection, which is kept unless f fails.
func (p *pool) use(ctx context.Context, f func(client) error) error {
	c, err := p.take(ctx)
	if err != nil {
		return err
	}
	err = f(c)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil && len(p.idle) < storage.Overlap {
		p.idle = append(p.idle, c)
		return nil
	}
	_ = c.transport.Close()
	if errors.As(err, new(thrift.TTransportException)) || errors.As(err, new(thrift.TProtocolException)) {
		p.closeIdle() // the server may have restarted
		return problem.Transient(fmt.Errorf("the metastore: %w", err))
	}
	return err
}

func (p *pool) take(ctx context.Context) (c client, err error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		c, p.idle = p.idle[last], p.idle[:last]
	}
	p.mu.Unlock()
	if c.transport != nil {
		return c, nil
	}
	for _, address := range p.addresses {
		if c, err = p.connect(ctx, address); err == nil {
			break
		}
	}
	return c, err
}

func (p *pool) connect(ctx context.Context, address string) (client, error) {
	settings := &thrift.TConfiguration{ConnectTimeout: 10 * time.Second, SocketTimeout: 2 * time.Minute}
	transport := thrift.NewTBufferedTransport(thrift.NewTSocketConf(address, settings), 32<<10)
	if err := transport.Open(); err != nil {
		return client{}, problem.Transient(problem.New("cannot connect to the metastore at %s: %v", address, err).Fix("check --catalog, and that it is running"))
	}
	protocol := thrift.NewTBinaryProtocolConf(transport, settings)
	c := client{metastore.NewThriftHiveMetastoreClient(thrift.NewTStandardClient(protocol, protocol)), transport}
	if _, err := c.SetUgi(ctx, p.user, nil); errors.As(err, new(thrift.TTransportException)) || errors.As(err, new(thrift.TProtocolException)) {
		_ = transport.Close()
		return client{}, problem.Transient(problem.New("the metastore at %s does not answer plain Thrift: %v", address, err).
			Fix("tailrace lacks Kerberos (hive.metastore.sasl.enabled) and TLS for the metastore; use its Iceberg REST endpoint, or another catalog"))
	}
	return c, nil
}

func (p *pool) closeIdle() {
	for _, c := range p.idle {
		_ = c.transport.Close()
	}
	p.idle = nil
}

func (p *pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeIdle()
	return nil
}
