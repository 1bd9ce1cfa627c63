// Package paced reads sockets on which a database sends many small packets.
//
// Most of a log stream's cost is the server's, for sending each change in a TCP segment of its own.
// While the reader pauses, acknowledgements stop, and the server's kernel joins the changes instead.
package paced

import (
	"bufio"
	"net"
	"sync/atomic"
	"time"
)

const (
	bufferSize = 1 << 20
	// After a read this short the socket is taken to be empty.
	shortRead = 32 << 10
	// On loopback nothing else limits the packets in flight. Less than two segments would stall.
	loopbackWindow = 128 << 10

	// A long pause lasts while the source sends half of what Linux buffers for it.
	shortPause, trialPause, longestPause = time.Millisecond, 20 * time.Millisecond, 40 * time.Millisecond
	gathered                             = 2 << 20
	// Long pauses go on at a high rate, in bytes a second. A lower one may mean buffers so small that the server waits,
	// so they then go on while they beat the short ones, and the two are compared again after a while.
	highRate, leastGathered  = 25 << 20, 128 << 10
	shortSpell, longestSpell = 250 * time.Millisecond, 3 * time.Second
)

// Conn is a connection with a large read buffer. It goes underneath TLS, whose records are all short.
type Conn struct {
	net.Conn
	buffer    *bufio.Reader
	streaming atomic.Int64 // the longest silence allowed, or 0

	empty bool
	// spell counts from the last change between short and long pauses, and lap from the last pause.
	spell, lap meter
	long       bool
	shortRate  float64
}

type meter struct {
	since time.Time
	bytes int
}

func (m meter) rate(now time.Time) float64 { return float64(m.bytes) / now.Sub(m.since).Seconds() }

// Wrap buffers a connection.
func Wrap(conn net.Conn) *Conn {
	c := &Conn{Conn: conn}
	c.buffer = bufio.NewReaderSize(readFunc(c.readSocket), bufferSize)
	return c
}

// Stream starts the pauses, which would slow down requests and replies.
// From now on a read fails if the server is silent for longer than timeout.
func (c *Conn) Stream(timeout time.Duration) {
	if tcp, ok := c.Conn.(*net.TCPConn); ok && tcp.RemoteAddr().(*net.TCPAddr).IP.IsLoopback() {
		_ = tcp.SetReadBuffer(loopbackWindow) // only speed depends on it
	}
	c.spell = meter{since: time.Now()}
	c.streaming.Store(int64(timeout))
}

func (c *Conn) Read(data []byte) (int, error) { return c.buffer.Read(data) }

func (c *Conn) readSocket(data []byte) (int, error) {
	if timeout := time.Duration(c.streaming.Load()); timeout > 0 {
		if _, isTCP := c.Conn.(*net.TCPConn); isTCP && c.empty { // a Unix socket holds too little for any pause
			time.Sleep(c.nextPause(time.Now()))
		}
		if err := c.SetReadDeadline(time.Now().Add(timeout)); err != nil {
			return 0, err
		}
	}
	n, err := c.Conn.Read(data)
	c.empty, c.spell.bytes, c.lap.bytes = n < shortRead, c.spell.bytes+n, c.lap.bytes+n
	return n, err
}

func (c *Conn) nextPause(now time.Time) time.Duration {
	lap, lasted := c.lap, now.Sub(c.spell.since)
	c.lap = meter{since: now}
	switch rate := lap.rate(now); {
	case c.long && lap.bytes >= leastGathered && (rate >= highRate || c.spell.rate(now) > c.shortRate && lasted < longestSpell):
		return min(time.Duration(gathered/rate*float64(time.Second)), longestPause)
	case c.long:
		c.long, c.spell = false, c.lap
	case lasted >= shortSpell:
		c.long, c.shortRate, c.spell = true, c.spell.rate(now), c.lap
		return trialPause
	}
	return shortPause
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(data []byte) (int, error) { return f(data) }
