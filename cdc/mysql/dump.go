package mysql

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tailrace-cdc/tailrace/cdc"
	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/problem"
)

const (
	heartbeatPeriod = 100 * time.Millisecond
	// longestSilence is generous, because the server sends nothing while it searches its files for a GTID.
	longestSilence = 5 * time.Minute
	headerSize     = replication.EventHeaderSize
)

var errMalformed = errors.New("the source sent a malformed binlog event")

func typeOf(event []byte) replication.EventType { return replication.EventType(event[4]) }

// dump passes on the binlog's events, without their checksums, until receive is done. An event is valid during the call.
// The library's syncer would allocate for each event, and queue them without a limit on their size.
func (s *Source) dump(ctx context.Context, from my.Position, paced bool, receive func(event []byte) (done bool, err error)) error {
	c, err := s.server.Connect(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	setup := fmt.Sprintf("SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', @master_heartbeat_period = %d, @source_heartbeat_period = %[1]d, "+
		"@mariadb_slave_capability = 4", heartbeatPeriod.Nanoseconds())
	if c.MariaDB && from.HasGTIDs {
		setup += ", @slave_gtid_strict_mode = 1, @slave_connect_state = " + my.Literal(from.GTIDs)
	}
	if err := c.Exec(ctx, setup); err != nil {
		return err
	}
	if paced {
		c.Socket.Stream(longestSilence)
	}
	checksummed := false
	err = c.Stream(ctx, dumpCommand(from, c.MariaDB), func(packet []byte) (bool, error) {
		if packet[0] != mysql.OK_HEADER {
			return false, problem.Transient(errors.New("the source ended the stream"))
		}
		event := packet[1:]
		if len(event) < headerSize {
			return false, errMalformed
		}
		if end := len(event) - crc32.Size; typeOf(event) == replication.FORMAT_DESCRIPTION_EVENT {
			checksummed = event[end-1] == byte(replication.BINLOG_CHECKSUM_ALG_CRC32)
		} else if checksummed {
			if end < headerSize || crc32.ChecksumIEEE(event[:end]) != binary.LittleEndian.Uint32(event[end:]) {
				return false, fmt.Errorf("%w: its checksum is wrong", errMalformed)
			}
			event = event[:end]
		}
		return receive(event)
	})
	if my.Code(err) == mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG {
		return cdc.Lost("the source cannot send its binlog from %s on: %s", from.Text(), my.Message(err))
	}
	return err
}

func dumpCommand(from my.Position, mariaDB bool) []byte {
	const throughGTIDs = 4
	le := binary.LittleEndian
	// Of two readers with one id the server would evict the first, so each takes its own.
	serverID := 1<<31 | rand.Uint32()
	if from.HasGTIDs && !mariaDB {
		gtids := my.ParseGTIDs(from.GTIDs).MySQL.Encode()
		command := le.AppendUint32(le.AppendUint16([]byte{mysql.COM_BINLOG_DUMP_GTID}, throughGTIDs), serverID)
		return append(le.AppendUint32(le.AppendUint64(le.AppendUint32(command, 0), my.FirstOffset), uint32(len(gtids))), gtids...)
	}
	if from.HasGTIDs {
		from = my.Position{Offset: my.FirstOffset}
	}
	return append(le.AppendUint32(le.AppendUint16(le.AppendUint32([]byte{mysql.COM_BINLOG_DUMP}, uint32(from.Offset)), 0), serverID), from.File...)
}
