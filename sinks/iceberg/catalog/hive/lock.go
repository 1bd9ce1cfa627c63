package hive

import (
	"context"
	"fmt"
	"os"
	"time"

	metastore "github.com/beltran/gohive/hive_metastore"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

const (
	agent = "tailrace"
	// A tailrace holds a lock for three calls. One that keeps it for abandonedAfter was killed,
	// and the metastore would take minutes to notice, or never.
	abandonedAfter = 3 * time.Second
	lockTimeout    = time.Minute
)

// lock takes the lock that every Iceberg writer takes before it changes a table. The caller must release its id.
func (c *catalog) lock(ctx context.Context, client client, name table.Name) (int64, error) {
	host, _ := os.Hostname() // only for people who list locks
	lock, err := client.Lock(ctx, &metastore.LockRequest{User: c.User, Hostname: host, AgentInfo: agent, Component: []*metastore.LockComponent{{
		Type: metastore.LockType_EXCLUSIVE, Level: metastore.LockLevel_TABLE, Dbname: name.Namespace, Tablename: &name.Table,
		OperationType: metastore.DataOperationType_UNSET,
	}}})
	if err != nil {
		return 0, fmt.Errorf("lock %s: %w", name, err)
	}
	id := lock.Lockid
	for started := time.Now(); err == nil && lock.State != metastore.LockState_ACQUIRED; {
		if time.Since(started) > lockTimeout || lock.State != metastore.LockState_WAITING {
			return id, problem.Transient(fmt.Errorf("another writer keeps the metastore's lock on %s", name))
		}
		if time.Sleep(50 * time.Millisecond); time.Since(started) > abandonedAfter {
			releaseAbandoned(ctx, client, name, id)
		}
		lock, err = client.CheckLock(ctx, &metastore.CheckLockRequest{Lockid: id})
	}
	return id, err
}

func releaseAbandoned(ctx context.Context, client client, name table.Name, before int64) {
	shown, err := client.ShowLocks(ctx, &metastore.ShowLocksRequest{Dbname: &name.Namespace, Tablename: &name.Table})
	if err != nil {
		return // the wait goes on
	}
	for _, lock := range shown.Locks {
		if lock.GetAgentInfo() == agent && lock.Lockid < before {
			release(ctx, client, lock.Lockid)
		}
	}
}

func release(ctx context.Context, client client, id int64) {
	if id != 0 {
		_ = client.Unlock(context.WithoutCancel(ctx), &metastore.UnlockRequest{Lockid: id}) // or the next commit finds it abandoned
	}
}
