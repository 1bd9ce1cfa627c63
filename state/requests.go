package state

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Request asks the writer, now or at its next start, to copy tables again. Or it is a step of a watch.
type Request struct {
	Format int          `json:"format"`
	Tables []table.Name `json:"resync,omitempty"`
	Watch  *Watch       `json:"watch,omitempty"`
	// ByWorker reports that no person asked. InOneView has the copies read at one position.
	ByWorker  bool `json:"-"`
	InOneView bool `json:"-"`

	// One of these tells it from others.
	Number   int64 `json:"-"`
	location string
}

func (s *Store) requestsDir() string { return s.dir + "/requests" }

// Send stores a request. It needs no claim.
func (s *Store) Send(ctx context.Context, request Request) (Request, error) {
	request.Format, request.location = format, s.requestsDir()+"/"+rand.Text()+".json"
	data, err := json.Marshal(request)
	if err == nil {
		err = s.checkpoints.Files.PutNew(ctx, request.location, data)
	}
	return request, err
}

// Waits reports whether a request has yet to be taken.
func (s *Store) Waits(ctx context.Context, request Request) (bool, error) {
	names, err := s.checkpoints.Files.List(ctx, s.requestsDir())
	return slices.Contains(names, strings.TrimPrefix(request.location, s.requestsDir()+"/")), err
}

// Requests returns the requests that wait: those for copies, and the steps of watches.
func (s *Store) Requests(ctx context.Context) (resyncs, steps []Request, err error) {
	if !s.Exists() {
		return nil, nil, nil
	}
	names, err := s.checkpoints.Files.List(ctx, s.requestsDir())
	for _, name := range names {
		if name[0] == '.' { // still being written
			continue
		}
		request := Request{location: s.requestsDir() + "/" + name}
		switch err := storage.ReadJSON(ctx, s.checkpoints.Files, request.location, format, &request); {
		case errors.Is(err, fs.ErrNotExist): // taken or withdrawn just now
		case err != nil:
			return nil, nil, err
		case request.Watch != nil:
			steps = append(steps, request)
		default:
			resyncs = append(resyncs, request)
		}
	}
	return resyncs, steps, err
}

// Done removes requests. One for a copy must first be in a saved checkpoint.
func (s *Store) Done(ctx context.Context, requests ...Request) error {
	for _, request := range requests {
		if err := s.checkpoints.Files.Remove(ctx, request.location); err != nil {
			return err
		}
	}
	return nil
}
