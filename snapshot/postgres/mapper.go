package postgres

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"

	"github.com/jackc/pgx/v5"

	pg "github.com/tailrace-cdc/tailrace/internal/postgres"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

// A table that was rewritten, truncated or made after a snapshot looks empty to it. This asks
// whether any relation that the transaction has read is, by now, not the one in the snapshot.
const rewrittenQuery = `
SELECT EXISTS (
	SELECT FROM pg_catalog.pg_locks l LEFT JOIN pg_catalog.pg_class c ON c.oid = l.relation
	WHERE l.pid = pg_catalog.pg_backend_pid() AND l.relation >= 16384
		AND pg_catalog.pg_index_has_property(l.relation, 'index_scan') IS NULL
		AND c.relfilenode IS DISTINCT FROM coalesce(pg_catalog.pg_relation_filenode(l.relation), 0))`

var (
	copyHeader  = []byte("PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00")
	copyTrailer = []byte("\xff\xff")
)

// mapper reads each range in a transaction of its own, so it holds no lock for long.
type mapper struct {
	view    *view
	session *pg.Session
	rows    rowWriter
}

func (v *view) NewMapper() snapshot.Mapper {
	session := v.server.NewSession()
	session.Bulk = true
	return &mapper{view: v, session: session}
}

func (m *mapper) Close() { m.session.Close() }

func (m *mapper) Read(ctx context.Context, r snapshot.Range, write func(*table.Batch) error) (clamped int64, err error) {
	rows := &m.rows
	rows.reset(m.view.tables[r.Table].layout, write)
	err = m.view.read(ctx, m.session, func(tx pgx.Tx) error {
		done, err := tx.Conn().PgConn().CopyTo(ctx, rows, "COPY ("+r.Query+") TO STDOUT (FORMAT binary)")
		if err != nil {
			return err
		}
		if done.RowsAffected() != rows.count {
			return fmt.Errorf("the source sent %d rows of %d", rows.count, done.RowsAffected())
		}
		var rewritten bool
		if err := tx.QueryRow(ctx, rewrittenQuery).Scan(&rewritten); err != nil || !rewritten {
			return err
		}
		return snapshot.ErrChanged
	})
	if err != nil {
		return 0, err
	}
	return rows.decoder.Clamped, rows.flush()
}

// rowWriter decodes COPY data into a batch. The server sends one row per message.
type rowWriter struct {
	decoder *pg.Decoder
	decode  []pg.Decode
	batch   *table.Batch
	write   func(*table.Batch) error
	count   int64
	pending int // bytes since the batch was last asked whether it is full
}

func (w *rowWriter) reset(layout *pg.Layout, write func(*table.Batch) error) {
	if w.decoder == nil || w.decoder.Layout != layout {
		*w = rowWriter{decoder: layout.NewDecoder(), batch: table.NewBatch(len(layout.Columns))}
		for column, decode := range w.decoder.FromBinary {
			if decode == nil {
				decode = w.decoder.FromText[column]
			}
			w.decode = append(w.decode, decode)
		}
	}
	w.batch.Truncate(0)
	w.write, w.count, w.decoder.Clamped = write, 0, 0
}

func (w *rowWriter) Write(message []byte) (int, error) {
	row := message
	if w.count == 0 {
		row = bytes.TrimPrefix(row, copyHeader)
	}
	if len(row) < 2 || int(binary.BigEndian.Uint16(row)) != len(w.decode) {
		if len(row) == 0 || bytes.Equal(row, copyTrailer) {
			return len(message), nil
		}
		return 0, snapshot.ErrChanged
	}
	if err := w.appendRow(row[2:]); err != nil {
		return 0, err
	}
	w.count++
	if w.pending += len(row); w.pending >= 32<<10 {
		if w.pending = 0; w.batch.Full() {
			return len(message), w.flush()
		}
	}
	return len(message), nil
}

func (w *rowWriter) appendRow(row []byte) (err error) {
	rest, columns := row, w.batch.Columns[:len(w.decode)]
	for i, decode := range w.decode {
		var value []byte
		var ok bool
		if value, rest, ok = pg.CutValue(rest); !ok {
			return pg.ErrMalformed
		}
		vector := &columns[i]
		if value != nil {
			if vector.Data, err = decode(vector.Data, value); err != nil {
				return w.explain(row, i, err)
			}
		}
		vector.EndCell()
	}
	return nil
}

func (w *rowWriter) explain(row []byte, column int, err error) error {
	return w.decoder.Explain(column, err, func(column int) (value []byte, _ pg.Decode) {
		rest := row
		for range column + 1 {
			value, rest, _ = pg.CutValue(rest)
		}
		return value, w.decode[column]
	})
}

func (w *rowWriter) flush() error {
	if w.batch.Len() == 0 {
		return nil
	}
	defer w.batch.Truncate(0)
	return w.write(w.batch)
}
