package mysql

import (
	"encoding/binary"

	"github.com/go-mysql-org/go-mysql/replication"

	my "github.com/tailrace-cdc/tailrace/internal/mysql"
)

// commitTime returns when the transaction that an event begins committed on its first server.
// Only MySQL 8 and later log that to the microsecond.
func commitTime(event []byte) int64 {
	const at, size, hasOriginal = 42, 7, 1 << 55
	kind, body := typeOf(event), event[headerSize:]
	if kind != replication.GTID_EVENT && kind != replication.ANONYMOUS_GTID_EVENT || len(body) < at+size {
		return int64(binary.LittleEndian.Uint32(event)) * 1e6
	}
	micros := my.LittleEndian(body[at:][:size])
	if micros&hasOriginal != 0 && len(body) >= at+2*size {
		if original := my.LittleEndian(body[at+size:][:size]); original != 0 {
			return int64(original)
		}
	}
	return int64(micros &^ hasOriginal)
}
