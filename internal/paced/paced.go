// Package paced reads sockets on which a database sends many small packets.
package paced

import (
	"bufio"
	"net"
	"sync/atomic"
	"time"
)

// These were measured: a reader that wakes for each packet doubles the server's time to send,
// and a 5 ms pause leaves the server waiting on a full socket.
const (
	bufferSize = 1 << 20
	shortRead  = 64 << 10
	pause      = time.Millisecond
)

// Conn is a connection with a large read buffer. It goes underneath TLS, whose records are all short.
type Conn struct {
	net.Conn
	buffer    *bufio.Reader
	streaming atomic.Int64 // the longest silence allowed, or 0
	short     bool
}

// Wrap buffers a connection.
func Wrap(conn net.Conn) *Conn {
	c := &Conn{Conn: conn}
	c.buffer = bufio.NewReaderSize(readFunc(c.readSocket), bufferSize)
	return c
}

// Stream lets packets pile up after each short read, which would slow down requests and replies.
// From now on a read fails if the server is silent for longer than timeout.
func (c *Conn) Stream(timeout time.Duration) { c.streaming.Store(int64(timeout)) }

func (c *Conn) Read(data []byte) (int, error) { return c.buffer.Read(data) }

func (c *Conn) readSocket(data []byte) (int, error) {
	if timeout := time.Duration(c.streaming.Load()); timeout > 0 {
		if c.short {
			time.Sleep(pause)
		}
		if err := c.SetReadDeadline(time.Now().Add(timeout)); err != nil {
			return 0, err
		}
	}
	n, err := c.Conn.Read(data)
	c.short = n < shortRead
	return n, err
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(data []byte) (int, error) { return f(data) }
