package hdfs

import (
	"context"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

type writer struct {
	*cluster
	ctx      context.Context
	location string
	file     *hdfs.FileWriter
}

// Write sets no deadline: the client would apply it to the pause until the next.
func (w *writer) Write(data []byte) (int, error) {
	n, err := w.file.Write(data)
	return n, explain(w.location, err)
}

// Close asks again until the namenode has heard of the last block, as Hadoop's own client does.
func (w *writer) Close() error {
	deadline := time.Now().Add(timeout)
	err := w.file.SetDeadline(deadline)
	if err == nil {
		err = w.file.Close()
	}
	for wait := time.Millisecond; hdfs.IsErrReplicating(err) && time.Now().Before(deadline); wait *= 2 {
		time.Sleep(wait)
		err = w.file.Close()
	}
	return explain(w.location, err)
}

func (w *writer) Abort() {
	_ = w.file.Abandon()
	_ = w.Remove(w.ctx, w.location) // a leftover is only wasted space
}

// reader guards a file whose ReadAt moves its offset.
type reader struct {
	mu       sync.Mutex
	location string
	file     *hdfs.FileReader
}

func (r *reader) ReadAt(data []byte, offset int64) (n int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err = r.file.SetDeadline(time.Now().Add(timeout)); err == nil {
		n, err = r.file.ReadAt(data, offset)
	}
	return n, explain(r.location, err)
}
