package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/storage"
)

// Merge is a lake that workers fold from Kafka. Each share of its tables is a pipeline of its own, with an id after the lake's.
type Merge struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	Lake   string `json:"lake"`
}

const sharesDir = "/_tailrace/shares"

func mergeFile(store *storage.Store) string { return store.Root + "/_tailrace/merge.json" }

// ReadMerge returns no id if no worker has ever written to the destination.
func ReadMerge(ctx context.Context, store *storage.Store) (m Merge, err error) {
	if err = storage.ReadJSON(ctx, store, mergeFile(store), format, &m); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return m, err
}

// JoinMerge is ReadMerge for a worker, of which the first gives the lake its id.
func JoinMerge(ctx context.Context, store *storage.Store, lake string) (Merge, error) {
	m, err := ReadMerge(ctx, store)
	if m.ID != "" || err != nil {
		return m, err
	}
	data, err := json.Marshal(Merge{format, newCheckpoint().Pipeline, lake})
	if err == nil {
		err = store.PutNew(ctx, mergeFile(store), data)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return m, err
	}
	return ReadMerge(ctx, store)
}

// Share opens the state of one share.
func (m Merge) Share(ctx context.Context, store *storage.Store, share int) (*Store, error) {
	s := None()
	s.Current.Pipeline = fmt.Sprint(m.ID, "-", share)
	return open(ctx, store, fmt.Sprint(sharesDir, "/", share), s)
}

// Shares opens the state of each share that has any.
func (m Merge) Shares(ctx context.Context, store *storage.Store) ([]*Store, error) {
	names, err := store.List(ctx, store.Root+sharesDir)
	if err != nil {
		return nil, err
	}
	var shares []int
	for _, name := range names {
		if share, err := strconv.Atoi(strings.TrimSuffix(name, "/")); err == nil {
			shares = append(shares, share)
		}
	}
	return storage.Map(shares, func(share int) (*Store, error) { return m.Share(ctx, store, share) })
}

// SameLake reports whether two pipelines are one, or shares of one lake.
func SameLake(a, b string) bool {
	a, _, _ = strings.Cut(a, "-")
	b, _, _ = strings.Cut(b, "-")
	return a == b
}

// IsShare reports whether a pipeline is one of a merge's.
func IsShare(pipeline string) bool { return strings.Contains(pipeline, "-") }
