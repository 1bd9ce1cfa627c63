// Package mysql follows the binlog of MySQL and MariaDB.
package mysql

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/cdc"
	my "github.com/tailrace-cdc/tailrace/internal/mysql"
)

// Source implements cdc.Source.
type Source struct {
	server  *my.Server
	session *my.Session
	options cdc.Options

	// All DDL is in the log, so the last survey holds until the log shows some, or it has grown old.
	latest atomic.Pointer[surveyed]
	stale  atomic.Bool

	charsets sync.Map // of *charset by name
}

var _ cdc.Source = (*Source)(nil)

// New returns a source that is not yet connected.
func New(server *my.Server, options cdc.Options) *Source {
	return &Source{server: server, session: server.NewSession(), options: options}
}

// Holds implements cdc.Source. The server removes its binlog by age, whoever reads it.
func (s *Source) Holds() string { return "" }

// Drop implements cdc.Source. A pipeline makes nothing on the server.
func (s *Source) Drop(context.Context, cdc.Anchor) ([]string, error) { return nil, nil }

// Close implements cdc.Source.
func (s *Source) Close() { s.session.Close() }
