// Package mysql follows the binlog of MySQL and MariaDB.
package mysql

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/cdc"
	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/table"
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

// AppendProvenance implements cdc.Source.
func (s *Source) AppendProvenance(dst []byte, name table.Name, at table.Position) []byte {
	position := my.ParsePosition(at)
	dst = table.AppendJSONString(append(dst, `"connector":"mysql","db":`...), name.Namespace)
	dst = table.AppendJSONString(append(dst, `,"table":`...), name.Table)
	dst = table.AppendJSONString(append(dst, `,"file":`...), position.File)
	dst = strconv.AppendUint(append(dst, `,"pos":`...), position.Offset, 10)
	if position.GTIDs == "" {
		return append(dst, `,"gtid":null`...)
	}
	return table.AppendJSONString(append(dst, `,"gtid":`...), position.GTIDs)
}

// Drop implements cdc.Source. A pipeline makes nothing on the server.
func (s *Source) Drop(context.Context, cdc.Anchor) ([]string, error) { return nil, nil }

// Close implements cdc.Source.
func (s *Source) Close() { s.session.Close() }
