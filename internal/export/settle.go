package export

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Key stands for a target in the names of its lock and of the tables that are made for it.
type Key uint64

// KeyOf returns a target's.
func KeyOf(name table.Name) Key {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q", name.Namespace, name.Table))
	return Key(binary.BigEndian.Uint64(sum[:]) >> 1)
}

func (k Key) String() string { return fmt.Sprintf("%s%016x", table.StagingPrefix, uint64(k)) }

// KeyIn returns the key in the name of a table that an export has made.
func KeyIn(name string) (k Key, ok bool) {
	_, err := fmt.Sscanf(name, table.StagingPrefix+"%16x", &k)
	return k, err == nil && (name == k.String() || name == k.Receipt())
}

// Receipt names a table that tells whether the transaction has committed.
func (k Key) Receipt() string { return k.String() + "_done" }

// ErrPending is for a transaction that has not ended yet.
var ErrPending = problem.Transient(errors.New("the server is still ending the transaction"))

// settlePatience is how long a database may be away after a lost reply.
const settlePatience = 10 * time.Minute

// Settle finds out what became of a commit whose reply was lost. remedy says how a person can, if ask keeps failing.
func Settle(lost error, remedy string, ask func() (committed bool, err error)) error {
	slog.Warn("the reply to the commit was lost; asking the database what became of it", "cause", lost)
	for deadline, wait := time.Now().Add(settlePatience), 50*time.Millisecond; ; wait = min(2*wait, 5*time.Second) {
		committed, err := ask()
		switch {
		case err == nil && committed:
			return nil
		case err == nil:
			return fmt.Errorf("the connection broke before the commit: %w", lost)
		case !problem.IsTransient(err) || time.Now().After(deadline):
			return fmt.Errorf("%w: %w", ErrUnsettled, problem.New("the reply to its commit was lost, and then: %v", err).Fix("%s", remedy))
		}
		time.Sleep(wait)
	}
}
