package state

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/storage"
)

// Jobs is a directory of saved jobs, which machines may share.
type Jobs struct {
	Files storage.FileSystem
	Dir   string
}

// Job is one version of a saved job.
type Job struct {
	Format int    `json:"format"`
	Name   string `json:"name"`
	// Command is empty for a job that was deleted, or never made.
	Command json.RawMessage `json:"command,omitempty"`
	// Target is where the job last began to publish, and Published the run whose last value Command has.
	Target    string `json:"target,omitempty"`
	Published string `json:"published,omitempty"`

	// Version is 0 if nothing is stored under the name.
	Version int64 `json:"-"`
}

func (j Jobs) versions(segment string) storage.Sequence {
	return storage.Sequence{Files: j.Files, Dir: j.Dir + "/" + segment, Format: format}
}

// Read returns a job's last version.
func (j Jobs) Read(ctx context.Context, name string) (job Job, err error) {
	job.Version, err = j.versions(storage.Segment(name)).Read(ctx, &job)
	job.Name = name
	return job, err
}

// Newer reports that a later release has stored the job.
func (j Job) Newer() bool { return j.Format > format }

// All returns every job that has a version.
func (j Jobs) All(ctx context.Context) ([]Job, error) {
	names, err := j.Files.List(ctx, j.Dir)
	if err != nil {
		return nil, err
	}
	return storage.Map(names, func(name string) (job Job, err error) {
		job.Version, err = j.versions(strings.TrimSuffix(name, "/")).Read(ctx, &job)
		return job, err
	})
}

// Save stores the next version, unless someone else has.
func (j Jobs) Save(ctx context.Context, job *Job) error {
	job.Format = format
	data, err := json.MarshalIndent(job, "", "  ")
	if err == nil {
		err = j.versions(storage.Segment(job.Name)).Append(ctx, job.Version+1, data)
	}
	if errors.Is(err, fs.ErrExist) {
		return problem.New("job %s was run or changed by someone else meanwhile", job.Name).Fix("run it again, if that is still needed")
	} else if err == nil {
		job.Version++
	}
	return err
}
