package state

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Request asks the writer, now or at its next start, to copy tables again.
type Request struct {
	Format int          `json:"format"`
	Tables []table.Name `json:"resync"`

	location string
}

// RequestResync stores a request. It needs no claim.
func (s *Store) RequestResync(ctx context.Context, tables []table.Name) error {
	data, err := json.Marshal(Request{Format: format, Tables: tables})
	if err != nil {
		return err
	}
	return s.checkpoints.Files.PutNew(ctx, s.requestsDir+"/"+rand.Text()+".json", data)
}

// Requests returns the requests that wait.
func (s *Store) Requests(ctx context.Context) ([]Request, error) {
	if !s.Exists() {
		return nil, nil
	}
	names, err := s.checkpoints.Files.List(ctx, s.requestsDir)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name[0] == '.' }) // still being written
	requests := make([]Request, len(names))
	for i, name := range names {
		requests[i].location = s.requestsDir + "/" + name
		if err := storage.ReadJSON(ctx, s.checkpoints.Files, requests[i].location, format, &requests[i]); err != nil {
			return nil, err
		}
	}
	return requests, nil
}

// WithRequests returns the current checkpoint as it will be once the waiting requests are taken up.
func (s *Store) WithRequests(ctx context.Context) (Checkpoint, []Request, error) {
	requests, err := s.Requests(ctx)
	return s.Current.Recopying(func(name table.Name) bool {
		return slices.ContainsFunc(requests, func(r Request) bool { return slices.Contains(r.Tables, name) })
	}), requests, err
}

// Done removes requests, once a saved checkpoint reflects them.
func (s *Store) Done(ctx context.Context, requests []Request) error {
	for _, request := range requests {
		if err := s.checkpoints.Files.Remove(ctx, request.location); err != nil {
			return err
		}
	}
	return nil
}
