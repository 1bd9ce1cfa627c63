package mysql

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/export"
	"github.com/tailrace-cdc/tailrace/internal/mysql"
)

// transaction implements export.Transaction. Its connection holds the target's lock.
type transaction struct {
	*Database
	target  *export.Target
	columns []*export.Column
	key     export.Key
	own     writer
	// infile reports that the server allows LOAD DATA LOCAL, and packet is the most bytes of a statement.
	infile bool
	packet int
	// logsStatements reports that the binlog is in STATEMENT format.
	logsStatements bool
	// token is set if there is a receipt, which has it. xa reports an XA transaction.
	token string
	xa    bool
}

func tryLock(ctx context.Context, c *mysql.Conn, key export.Key, seconds int) (bool, error) {
	rows, err := c.Query(ctx, fmt.Sprintf("SELECT GET_LOCK('%s', %d)", key, seconds))
	return err == nil && rows[0][0] == "1", err
}

// Begin implements export.Database.
func (d *Database) Begin(ctx context.Context, target *export.Target, columns []*export.Column) (_ export.Transaction, err error) {
	t := &transaction{Database: d, target: target, columns: columns, key: export.KeyOf(target.Name)}
	d.sweep(ctx)
	if t.own, err = t.connect(ctx); err != nil {
		return nil, err
	}
	if err := t.begin(ctx); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *transaction) begin(ctx context.Context) error {
	c := t.own.conn
	for tries, locked := 0, false; !locked; tries++ {
		if tries == 1 {
			slog.Info("waiting for another export to end", "table", t.target.Name)
		}
		var err error
		if locked, err = tryLock(ctx, c, t.key, 1); err != nil {
			return err
		}
	}
	settings, err := c.Query(ctx, "SELECT @@local_infile, @@max_allowed_packet, @@log_bin AND @@binlog_format = 'STATEMENT'")
	if err != nil {
		return err
	}
	t.infile, t.logsStatements = settings[0][0] == "1", settings[0][2] == "1"
	t.packet, _ = strconv.Atoi(settings[0][1]) // it is a number
	t.packet -= 64
	return t.start(ctx)
}

func (t *transaction) Load(ctx context.Context, into string, chunks iter.Seq[*export.Chunk]) error {
	return t.own.load(ctx, into, t.columns, chunks)
}

func (t *transaction) Exec(ctx context.Context, statement string) (int64, error) {
	return t.own.exec(ctx, statement)
}

func (t *transaction) Script(ctx context.Context, statements []string) (matched []int64, err error) {
	if len(statements) == 0 {
		return nil, nil
	}
	if err := t.own.inUTC(ctx); err != nil {
		return nil, err
	}
	together := len(statements)
	if t.logsStatements { // any may then get a harmless warning, and the server only tells the last one's
		together = 1
	}
	for some := range slices.Chunk(statements, together) {
		outcomes, err := t.own.conn.Script(ctx, strings.Join(some, ";"), t.target.Call != "")
		for i, outcome := range outcomes {
			if outcome.Warnings > 0 && i < len(some)-1 {
				return matched, errWarned()
			} else if err := t.own.checkWarnings(ctx, outcome); err != nil {
				return matched, err
			}
			matched = append(matched, outcome.Rows)
		}
		if err != nil {
			return matched, t.explain(err)
		}
	}
	return matched, nil
}

func (t *transaction) Insert(into, columns string) string {
	return "INSERT INTO " + into + " (" + columns + ")"
}

func (t *transaction) Update(staged string, columns []*export.Column, matching string) string {
	return "UPDATE " + t.target.Rows + " t JOIN " + staged + " s ON " + matching + " SET " + export.List(columns, "t.%[1]s = s.%[1]s", ", ")
}

// Close waits a while for the server to undo what was not committed, and removes the tables.
func (t *transaction) Close() {
	const patience = 30
	ctx, cancel := context.WithTimeout(context.Background(), (patience+5)*time.Second)
	defer cancel()
	broken := t.own.conn.Broken()
	if t.own.conn.Close(); t.token == "" {
		return
	}
	err := t.aside.Do(ctx, func(c *mysql.Conn) error {
		if broken {
			t.kill(ctx, c)
		}
		return dropIfFree(ctx, c, t.key, patience, t.quoted(t.key.String()), t.quoted(t.key.Receipt()))
	})
	if err != nil {
		slog.Warn("the staging table is left for the next export to remove", "table", t.key.String(), "cause", err)
	}
}

// kill ends the transaction's connection, if the server still has it.
func (t *transaction) kill(ctx context.Context, c *mysql.Conn) {
	id := fmt.Sprint(t.own.conn.ID())
	if holder, err := c.Query(ctx, fmt.Sprintf("SELECT IS_USED_LOCK('%s')", t.key)); err == nil && holder[0][0] == id {
		_ = c.Exec(ctx, "KILL "+id) // it may have gone meanwhile
	}
}
