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

	// A long pause lasts while the source sends half of what Linux buffers for it. It is kept while each brings enough.
	// Less means a quiet source, or buffers so small that the server would wait. It is then only tried now and again.
	shortPause, trialPause, longestPause = time.Millisecond, 20 * time.Millisecond, 40 * time.Millisecond
	gathered, enoughForLongPause         = 2 << 20, 512 << 10
	retryLongPause                       = 250 * time.Millisecond
)

// Conn is a connection with a large read buffer. It goes underneath TLS, whose records are all short.
type Conn struct {
	net.Conn
	buffer    *bufio.Reader
	streaming atomic.Int64 // the longest silence allowed, or 0

	empty                    bool
	sincePause               int
	lastPause, lastLongPause time.Time
}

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
	c.lastLongPause = time.Now()
	c.streaming.Store(int64(timeout))
}

func (c *Conn) Read(data []byte) (int, error) { return c.buffer.Read(data) }

func (c *Conn) readSocket(data []byte) (int, error) {
	if timeout := time.Duration(c.streaming.Load()); timeout > 0 {
		if _, isTCP := c.Conn.(*net.TCPConn); isTCP && c.empty { // a Unix socket holds too little for any pause
			c.pause()
		}
		if err := c.SetReadDeadline(time.Now().Add(timeout)); err != nil {
			return 0, err
		}
	}
	n, err := c.Conn.Read(data)
	c.empty, c.sincePause = n < shortRead, c.sincePause+n
	return n, err
}

func (c *Conn) pause() {
	now, pause := time.Now(), shortPause
	switch gathering := time.Duration(float64(now.Sub(c.lastPause)) * gathered / float64(max(1, c.sincePause))); {
	case c.sincePause >= enoughForLongPause && gathering <= 2*longestPause:
		pause, c.lastLongPause = min(gathering, longestPause), now
	case now.Sub(c.lastLongPause) >= retryLongPause:
		pause, c.lastLongPause = trialPause, now
	}
	c.sincePause, c.lastPause = 0, now
	time.Sleep(pause)
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(data []byte) (int, error) { return f(data) }
