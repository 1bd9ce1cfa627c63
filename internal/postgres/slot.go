package postgres

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/tailrace-cdc/tailrace/internal/problem"
)

// Start is where a new slot's stream starts, with the snapshot of exactly what came before.
type Start struct {
	Slot string
	LSN  pglogrepl.LSN
	// Snapshot can be imported until the sender is next used.
	Snapshot string
}

// CreateTemporarySlot makes a slot that ends with the connection. Like CreateSlot,
// it waits for all transactions that are writing.
func (s *Sender) CreateTemporarySlot(ctx context.Context) (Start, error) {
	return s.createSlot(ctx, "tailrace_copy_"+strings.ToLower(rand.Text()), true, "EXPORT_SNAPSHOT")
}

// CreateSlot makes a lasting slot, which standbys keep in step where they can.
func (s *Sender) CreateSlot(ctx context.Context, name string) (Start, error) {
	if MajorVersion(s.PgConn) >= 17 {
		return s.createSlot(ctx, name, false, "(SNAPSHOT 'nothing', FAILOVER)")
	}
	return s.createSlot(ctx, name, false, "NOEXPORT_SNAPSHOT")
}

func (s *Sender) createSlot(ctx context.Context, name string, temporary bool, options string) (Start, error) {
	// Without a cancel request the server would finish the slot after we have gone.
	stop := context.AfterFunc(ctx, func() { _ = s.CancelRequest(context.WithoutCancel(ctx)) })
	defer stop()
	slot, err := pglogrepl.CreateReplicationSlot(ctx, s.PgConn, Identifier(name), "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Temporary: temporary, SnapshotAction: options})
	if Code(err) == "53400" {
		return Start{}, problem.Transient(problem.New("the source has no free replication slot").Fix("drop an unused slot, or raise max_replication_slots"))
	} else if err != nil {
		return Start{}, Classify(fmt.Errorf("create a replication slot: %w", err))
	}
	lsn, err := pglogrepl.ParseLSN(slot.ConsistentPoint)
	return Start{name, lsn, slot.SnapshotName}, err
}
