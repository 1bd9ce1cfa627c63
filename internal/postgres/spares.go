package postgres

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// Spares keeps the connections of closed sessions for later ones. A new one costs the server a process and cold caches.
type Spares struct {
	mu sync.Mutex
	// idle holds them by whether they are for bulk.
	idle map[bool][]*pgx.Conn
}

// Keeping returns the server with sessions that take spare connections, and leave theirs.
func (s Server) Keeping(spares *Spares) *Server {
	s.spares = spares
	return &s
}

// take returns nil if there is none.
func (s *Spares) take(bulk bool) (conn *pgx.Conn) {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if idle := s.idle[bulk]; len(idle) > 0 {
		conn, s.idle[bulk] = idle[len(idle)-1], idle[:len(idle)-1]
	}
	return conn
}

// keep ends any transaction, and reports whether the connection was fit to be kept.
func (s *Spares) keep(conn *pgx.Conn, bulk bool) bool {
	const outsideTransaction = 'I'
	if s == nil || conn.IsClosed() || conn.PgConn().IsBusy() {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if conn.PgConn().TxStatus() != outsideTransaction && conn.PgConn().Exec(ctx, "ROLLBACK").Close() != nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.idle == nil {
		s.idle = map[bool][]*pgx.Conn{}
	}
	s.idle[bulk] = append(s.idle[bulk], conn)
	return true
}

// Close disconnects them all.
func (s *Spares) Close() {
	for _, bulk := range []bool{false, true} {
		for conn := s.take(bulk); conn != nil; conn = s.take(bulk) {
			closeConn(conn.PgConn())
		}
	}
}
