// Package hdfs is Hadoop's file system, by its own protocol.
package hdfs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/colinmarc/hdfs/v2"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/storage"
)

// The client's rename replaces a file, but not a directory with something in it. So a file that
// PutNew writes, whose name ends with boxSuffix, is a directory that holds its data under boxed.
const (
	boxSuffix = ".json"
	boxed     = "/data"
)

// answer is an error that the namenode sent.
type answer interface {
	error
	hdfs.Error
}

type cluster struct {
	authority string

	mu     sync.Mutex
	client *hdfs.Client
}

// New returns the cluster with a namenode's address or a nameservice's name. It is not yet connected.
func New(authority string) storage.Hierarchy { return &cluster{authority: authority} }

// do runs a call. After a lost connection the next one connects anew, with the ticket that there is then.
func (c *cluster) do(location string, call func(client *hdfs.Client, path string) error) (err error) {
	c.mu.Lock()
	if c.client == nil {
		c.client, err = connect(c.authority)
	}
	client := c.client
	c.mu.Unlock()
	if _, path := storage.Split(location); err == nil {
		err = call(client, path)
	}
	_, answered := errors.AsType[answer](err)
	if err = explain(location, err); problem.IsTransient(err) && !answered {
		c.mu.Lock()
		defer c.mu.Unlock()
		if client != nil && c.client == client {
			c.client = nil
			_ = client.Close()
		}
	}
	return err
}

func explain(location string, err error) error {
	if err == nil || err == io.EOF || problem.From(err) != nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) { //nolint:errorlint // as io.Reader has it
		return err
	}
	message := ""
	if refusal, ok := errors.AsType[answer](err); ok {
		message, _, _ = strings.Cut(": "+refusal.Message(), "\n") // then comes a stack trace
	}
	if err = fmt.Errorf("%s: %w%s", location, err, message); errors.Is(err, fs.ErrPermission) || strings.Contains(err.Error(), "AccessControlException") {
		return problem.New("%v", err).Fix("check the directory's permissions, and HADOOP_USER_NAME; on a cluster with Kerberos, set HADOOP_CONF_DIR and run kinit")
	}
	if strings.Contains(err.Error(), "CryptoProtocolVersion") {
		return problem.New("%s is in an encryption zone, which tailrace cannot write", location).Fix("choose a --dest outside it")
	}
	return problem.Transient(err)
}

func (c *cluster) Create(ctx context.Context, location string) (storage.Writer, error) {
	w := &writer{cluster: c, ctx: ctx, location: location}
	return w, c.do(location, func(client *hdfs.Client, name string) (err error) {
		if w.file, err = client.Create(name); errors.Is(err, fs.ErrNotExist) {
			if err = client.MkdirAll(path.Dir(name), 0o755); err == nil {
				w.file, err = client.Create(name)
			}
		}
		return err
	})
}

func (c *cluster) PutNew(ctx context.Context, location string, data []byte) error {
	draft := location[:strings.LastIndexByte(location, '/')] + "/." + rand.Text()
	err := storage.WriteAll(ctx, c, draft+boxed, data)
	if err == nil {
		err = c.Move(ctx, draft, location)
	}
	if err != nil {
		_ = c.RemoveAll(ctx, draft) // a leftover is only wasted space
		if taken, _ := c.List(ctx, location); len(taken) > 0 {
			return fmt.Errorf("%s: %w", location, fs.ErrExist)
		}
	}
	return err
}

func (c *cluster) Open(_ context.Context, location string) (storage.Reader, error) {
	r := &reader{location: location}
	err := c.do(location, func(client *hdfs.Client, path string) (err error) {
		if r.file, err = client.Open(path); err == nil && r.file.Stat().IsDir() {
			r.file, err = client.Open(path + boxed)
		}
		return err
	})
	if err != nil {
		return storage.Reader{}, err
	}
	return storage.Reader{SectionReader: io.NewSectionReader(r, 0, r.file.Stat().Size()), Closer: r.file}, nil
}

func (c *cluster) List(_ context.Context, dir string) (names []string, err error) {
	err = c.do(dir+"/", func(client *hdfs.Client, path string) error {
		entries, err := client.ReadDir(path)
		for _, entry := range entries {
			if names = append(names, entry.Name()); entry.IsDir() && !strings.HasSuffix(entry.Name(), boxSuffix) {
				names[len(names)-1] += "/"
			}
		}
		return err
	})
	if slices.Sort(names); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return names, err
}

func (c *cluster) Remove(ctx context.Context, location string) error {
	return c.RemoveAll(ctx, location)
}

func (c *cluster) RemoveAll(_ context.Context, location string) error {
	return c.do(location, (*hdfs.Client).RemoveAll)
}

func (c *cluster) Move(_ context.Context, from, to string) error {
	return c.do(to, func(client *hdfs.Client, target string) error {
		if err := client.MkdirAll(path.Dir(target), 0o755); err != nil {
			return err
		}
		_, source := storage.Split(from)
		return client.Rename(source, target)
	})
}
