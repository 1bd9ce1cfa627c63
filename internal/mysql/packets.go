package mysql

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Stream sends a command, and passes the packets of its reply to receive until that is done.
// A packet is valid during the call. They are read in place, since the library copies each three times.
func (c *Conn) Stream(ctx context.Context, command []byte, receive func(packet []byte) (done bool, err error)) error {
	defer c.closeOn(ctx)()
	if c.stream == nil {
		c.stream = bufio.NewReaderSize(c.client.Conn.Conn, 1<<20)
	}
	c.client.ResetSequence()
	if err := c.client.WritePacket(append(make([]byte, 4), command...)); err != nil {
		return c.failure(ctx, err)
	}
	for {
		packet, err := c.readPacket()
		if err == nil && packet[0] == mysql.ERR_HEADER {
			err = c.client.HandleErrorPacket(slices.Clone(packet))
		}
		if err != nil {
			return c.failure(ctx, err)
		}
		if done, err := receive(packet); done || err != nil {
			c.broken = c.broken || err != nil
			return err
		}
	}
}

func (c *Conn) readPacket() ([]byte, error) {
	for c.large = nil; ; {
		header, err := c.stream.Peek(4)
		if err != nil {
			return nil, err
		}
		size := int(binary.LittleEndian.Uint32(header)) & mysql.MaxPayloadLen
		if c.large == nil && size > 0 && 4+size <= c.stream.Size() {
			packet, err := c.stream.Peek(4 + size)
			_, _ = c.stream.Discard(len(packet)) // they are buffered
			return packet[min(4, len(packet)):], err
		}
		_, _ = c.stream.Discard(4)
		start := len(c.large)
		c.large = slices.Grow(c.large, size)[:start+size]
		if _, err := io.ReadFull(c.stream, c.large[start:]); err != nil {
			return nil, err
		}
		if len(c.large) == 0 {
			return nil, mysql.ErrMalformPacket
		}
		if size < mysql.MaxPayloadLen {
			return c.large, nil
		}
	}
}

// Describe returns the columns of a query.
func (c *Conn) Describe(ctx context.Context, query string) ([]*mysql.Field, error) {
	var fields []*mysql.Field
	err := c.Select(ctx, query+" LIMIT 0", func(described []*mysql.Field) error { fields = described; return nil }, func([]byte) error { return nil })
	return fields, err
}

// Select passes on a query's columns, and then its rows in the binary protocol, which unlike text keeps floats exact.
func (c *Conn) Select(ctx context.Context, query string, begin func([]*mysql.Field) error, row func(packet []byte) error) error {
	done := c.closeOn(ctx)
	statement, err := c.client.Prepare(query)
	if done(); err != nil {
		return c.failure(ctx, err)
	}
	defer statement.Close()
	execute := append(binary.LittleEndian.AppendUint32([]byte{mysql.COM_STMT_EXECUTE}, statement.ID), 0, 1, 0, 0, 0)
	return c.streamResult(ctx, execute, begin, row)
}

// SelectText passes on a query's rows in the text protocol.
func (c *Conn) SelectText(ctx context.Context, query string, row func(packet []byte) error) error {
	return c.streamResult(ctx, append([]byte{mysql.COM_QUERY}, query...), func([]*mysql.Field) error { return nil }, row)
}

func (c *Conn) streamResult(ctx context.Context, command []byte, begin func([]*mysql.Field) error, row func(packet []byte) error) error {
	var fields []*mysql.Field
	columns, afterFields := -1, false
	return c.Stream(ctx, command, func(packet []byte) (bool, error) {
		switch {
		case columns < 0:
			count, _, _ := mysql.LengthEncodedInt(packet)
			columns = int(count)
			return columns == 0, nil
		case len(fields) < columns:
			field, err := mysql.FieldData(slices.Clone(packet)).Parse()
			if fields = append(fields, field); err == nil && len(fields) == columns {
				afterFields, err = true, begin(fields)
			}
			return false, err
		case packet[0] != mysql.EOF_HEADER || len(packet) >= mysql.MaxPayloadLen: // a text that long starts with the same byte
			afterFields = false
			return false, row(packet)
		case afterFields && len(packet) == 5: // some servers mark the end of the columns too
			afterFields = false
			return false, nil
		}
		return true, nil
	})
}

// CutLength splits off a length-encoded integer. It returns a negative number if there is none.
func CutLength(data []byte) (number int, rest []byte) {
	if len(data) > 0 && data[0] < 0xfb {
		return int(data[0]), data[1:]
	}
	if len(data) == 0 || data[0] == 0xfb || data[0] == 0xff {
		return -1, nil
	}
	size := [...]int{2, 3, 8}[data[0]-0xfc]
	if len(data) <= size {
		return -1, nil
	}
	return int(LittleEndian(data[1 : 1+size])), data[1+size:]
}

// LittleEndian reads an unsigned integer of up to eight bytes.
func LittleEndian(data []byte) (number uint64) {
	switch len(data) {
	case 8:
		return binary.LittleEndian.Uint64(data)
	case 4:
		return uint64(binary.LittleEndian.Uint32(data))
	}
	for i, b := range data {
		number |= uint64(b) << (8 * i & 63)
	}
	return number
}
