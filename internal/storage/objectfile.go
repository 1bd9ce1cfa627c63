package storage

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// smallObject is the most that is written or first read in one request.
const smallObject = 1 << 20

// objectWriter gathers a small object, and streams a larger one.
type objectWriter struct {
	Objects
	ctx      context.Context
	location string

	head     []byte
	stream   *io.PipeWriter
	uploaded chan error
}

func (w *objectWriter) Write(data []byte) (int, error) {
	if w.stream == nil {
		if len(w.head)+len(data) <= smallObject {
			w.head = append(w.head, data...)
			return len(data), nil
		}
		rest, stream := io.Pipe()
		w.stream, w.uploaded = stream, make(chan error, 1)
		go func() {
			err := w.explain("write", w.location, w.Bucket.Upload(w.ctx, keyOf(w.location), io.MultiReader(bytes.NewReader(w.head), rest)))
			rest.CloseWithError(err)
			w.uploaded <- err
			close(w.uploaded)
		}()
	}
	return w.stream.Write(data)
}

func (w *objectWriter) Close() error {
	if w.stream == nil {
		return w.request(w.ctx, "write", w.location, func(ctx context.Context, key string) error { return w.Bucket.Put(ctx, key, w.head, false) })
	}
	w.stream.CloseWithError(nil)
	return <-w.uploaded
}

func (w *objectWriter) Abort() {
	if w.stream != nil {
		w.stream.CloseWithError(errors.New("the file was abandoned"))
		<-w.uploaded
	}
}

// objectReader sends a request for each read beyond the head.
type objectReader struct {
	Objects
	ctx      context.Context
	location string
	head     []byte
}

func (r *objectReader) ReadAt(data []byte, offset int64) (n int, err error) {
	if n = copy(data, r.head[min(offset, int64(len(r.head))):]); n == len(data) {
		return n, nil
	}
	_, err = r.get(offset+int64(n), int64(len(data)-n), func(body io.Reader) error {
		more, err := io.ReadFull(body, data[n:])
		n += more
		return err
	})
	return n, err
}

// get hands part of the object to read, and returns the size of the whole.
func (r *objectReader) get(offset, length int64, read func(body io.Reader) error) (size int64, err error) {
	err = r.request(r.ctx, "read", r.location, func(ctx context.Context, key string) error {
		body, contentRange, err := r.Bucket.Get(ctx, key, offset, length)
		if err != nil && offset == 0 && r.Bucket.Status(err) == http.StatusRequestedRangeNotSatisfiable {
			return nil // it is empty
		} else if err != nil {
			return err
		}
		defer body.Close()
		size, _ = strconv.ParseInt(contentRange[strings.LastIndexByte(contentRange, '/')+1:], 10, 64) // a whole object may come without
		return read(body)
	})
	return size, err
}
