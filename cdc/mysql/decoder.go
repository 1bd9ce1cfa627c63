package mysql

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tailrace-cdc/tailrace/cdc"
	my "github.com/tailrace-cdc/tailrace/internal/mysql"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// mostMaps bounds the table maps that are kept: the server gives a table a new id each time that it reopens it.
const mostMaps = 10_000

// rowFragmentEvent is a piece of a rows event. Since 12.3, MariaDB cuts those over 1 GB.
const rowFragmentEvent replication.EventType = 172

// decoder turns one reading of the binlog into events.
type decoder struct {
	ctx context.Context
	log *log
	out *cdc.Outbox

	// at is the end of the last event, and gtids the transactions up to there.
	at    my.Position
	gtids my.GTIDs
	// transaction is the position of the one being read, or empty. It began at began.
	transaction table.Position
	began       my.Position
	// explicit reports that the transaction goes on until a commit, and not for just one statement.
	explicit bool
	// twoPhase reports that it is one of the steps in which MariaDB can log an ALTER.
	twoPhase bool
	touched  []*track

	tracks map[*cdc.Table]*track
	tables map[table.Name]*watched
	maps   map[uint64]*tableMap
	// serial counts the changes that may cascade. It starts anywhere, since a worker may fold those of several captures at once.
	serial int64
	// rewinding reports a second reading for some tables alone, which cannot follow DDL and cascades.
	rewinding bool
	// onStatement, if set, takes the statements.
	onStatement func(statement)
	ahead       lookahead
	// reviewed is the last of the pipeline's surveys that the tracks were compared with.
	reviewed *surveyed

	xa       *prepared // the XA transaction being read
	prepared map[string]*prepared
	payloads payloadReader

	before, after [][]byte // the values of the row being read
}

func (l *log) newDecoder(ctx context.Context, from my.Position, out *cdc.Outbox, tables []*cdc.Table) *decoder {
	d := &decoder{ctx: ctx, log: l, out: out, at: from, gtids: my.ParseGTIDs(from.GTIDs), prepared: map[string]*prepared{}, serial: rand.Int64()}
	d.follow(tables)
	return d
}

func (d *decoder) position() my.Position {
	if d.at.HasGTIDs {
		d.at.GTIDs = d.gtids.String()
	}
	return d.at
}

// run decodes until between, which is called between transactions, is done.
func (d *decoder) run(paced bool, between func(idle bool) (done bool, err error)) error {
	started := false
	return d.log.dump(d.ctx, d.position(), paced, func(event []byte) (bool, error) {
		if typeOf(event) != replication.ROTATE_EVENT || d.transaction == "" {
			d.advance(event)
		}
		if err := d.decode(event); err != nil {
			return false, err
		}
		// Until the server has named its file, the coordinates may be another server's.
		if started = started || typeOf(event) == replication.FORMAT_DESCRIPTION_EVENT; d.transaction != "" || !started {
			return d.out.Closed(), nil
		}
		return between(typeOf(event) == replication.HEARTBEAT_EVENT)
	})
}

func (d *decoder) runTo(end my.Position) error {
	return d.run(false, func(bool) (bool, error) {
		if end.HasGTIDs && d.at.HasGTIDs {
			return d.position().Covers(end), nil
		}
		return d.at.Covers(end.Coordinates()), nil
	})
}

// advance moves the coordinates past an event. Its header has 32 bits of them, or none.
func (d *decoder) advance(event []byte) {
	end := uint64(binary.LittleEndian.Uint32(event[13:]))
	if d.transaction == "" {
		d.began = d.at.Coordinates()
	}
	switch kind := typeOf(event); {
	case kind == replication.ROTATE_EVENT && len(event) > headerSize+8:
		d.at.File, d.at.Offset, d.at.Created = string(event[headerSize+8:]), binary.LittleEndian.Uint64(event[headerSize:]), 0
	case kind == replication.FORMAT_DESCRIPTION_EVENT:
		d.at.Created, d.at.Offset = binary.LittleEndian.Uint32(event), max(d.at.Offset, end)
	case end == 0:
	case end < d.at.Offset%(1<<32) && d.transaction != "":
		d.at.Offset = (d.at.Offset>>32+1)<<32 | end
	default:
		d.at.Offset = max(d.at.Offset, d.at.Offset>>32<<32|end)
	}
}

func (d *decoder) decode(event []byte) error {
	kind, body := typeOf(event), event[headerSize:]
	if format, isRows := rowFormats[kind]; isRows || kind == replication.TABLE_MAP_EVENT {
		switch {
		case d.transaction == "":
			return errMalformed
		case d.xa != nil:
			return d.xa.keep(event)
		case isRows:
			return d.rows(format, body)
		}
		return d.mapTable(body)
	}
	switch kind {
	case replication.GTID_EVENT, replication.GTID_TAGGED_LOG_EVENT, replication.ANONYMOUS_GTID_EVENT, replication.MARIADB_GTID_EVENT:
		return d.begin(event)
	case replication.XID_EVENT:
		d.transaction = ""
	case replication.QUERY_EVENT, replication.MARIADB_QUERY_COMPRESSED_EVENT:
		return d.query(event, kind != replication.QUERY_EVENT)
	case replication.XA_PREPARE_LOG_EVENT:
		return d.prepare(body)
	case replication.TRANSACTION_PAYLOAD_EVENT:
		return d.payloads.each(body, d.decode)
	case replication.EXECUTE_LOAD_QUERY_EVENT:
		d.faultAll(errStatement)
	case rowFragmentEvent:
		d.giveUp(errors.New("the source logged a row in fragments"))
	case replication.INCIDENT_EVENT:
		d.transaction = cmp.Or(d.transaction, d.at.Coordinates().Text())
		d.faultAll(errors.New("the source noted that it could not log some changes"))
		d.transaction = ""
	case replication.ROTATE_EVENT, replication.FORMAT_DESCRIPTION_EVENT, replication.STOP_EVENT, replication.HEARTBEAT_EVENT, replication.PREVIOUS_GTIDS_EVENT,
		replication.INTVAR_EVENT, replication.RAND_EVENT, replication.USER_VAR_EVENT, replication.ROWS_QUERY_EVENT, replication.IGNORABLE_EVENT,
		replication.BEGIN_LOAD_QUERY_EVENT, replication.APPEND_BLOCK_EVENT, replication.DELETE_FILE_EVENT,
		replication.TRANSACTION_CONTEXT_EVENT, replication.VIEW_CHANGE_EVENT, replication.MARIADB_ANNOTATE_ROWS_EVENT,
		replication.MARIADB_BINLOG_CHECKPOINT_EVENT, replication.MARIADB_GTID_LIST_EVENT, replication.MARIADB_START_ENCRYPTION_EVENT:
	default:
		if binary.LittleEndian.Uint16(event[17:])&replication.LOG_EVENT_IGNORABLE_F == 0 {
			return problem.New("the binlog holds an event of type %d, which may change rows", kind).Fix("upgrade tailrace")
		}
	}
	return nil
}
