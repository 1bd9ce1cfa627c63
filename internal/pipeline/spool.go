package pipeline

import (
	"encoding/gob"
	"errors"
	"os"
	"sync"

	"github.com/tailrace-cdc/tailrace/cdc"
)

// spool is a queue of changes in a file that has no name, and so goes with the process.
// One goroutine may append while another takes.
type spool struct {
	dir string

	mu         sync.Mutex
	head, tail *os.File
	encoder    *gob.Encoder
	decoder    *gob.Decoder
	waiting    int
	closed     bool
}

func (s *spool) append(changes *cdc.Changes) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	if s.tail == nil {
		if s.tail, err = os.CreateTemp(s.dir, "spool"); err != nil {
			return err
		}
		s.head, err = os.Open(s.tail.Name())
		if err := errors.Join(err, os.Remove(s.tail.Name())); err != nil {
			return err
		}
		s.encoder, s.decoder = gob.NewEncoder(s.tail), gob.NewDecoder(s.head)
	}
	s.waiting++
	return s.encoder.Encode(changes)
}

// take returns the oldest changes, or nil if there are none.
func (s *spool) take() (changes *cdc.Changes, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == 0 {
		return nil, nil
	}
	s.waiting--
	err = s.decoder.Decode(&changes)
	return changes, err
}

func (s *spool) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _ = s.head.Close(), s.tail.Close() // they may be nil, and nothing in them is needed
	s.closed, s.waiting = true, 0
}
