package sqoop

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/args"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/state"
)

// openJobs returns where jobs are saved, and those of Sqoop's own metastore in the same directory, which is only read.
func (r *run) openJobs(ctx context.Context) (store state.Jobs, inherited map[string]args.Command, err error) {
	dir, databases, err := r.jobsDir()
	if err == nil {
		dir, store.Files, err = r.reach(ctx, dir)
	}
	if store.Dir = dir + "/tailrace-jobs"; err != nil {
		return store, nil, err
	}
	for _, database := range databases {
		script, err := storage.ReadAll(ctx, store.Files, dir+"/"+database+".script")
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		log, failure := storage.ReadAll(ctx, store.Files, dir+"/"+database+".log")
		if !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
		if err == nil {
			inherited, err = args.ReadMetastore(dir+"/"+database+".script", string(script), string(log))
		}
		return store, inherited, err
	}
	return store, map[string]args.Command{}, nil
}

// jobsDir returns a directory, and the names that an HSQLDB database in it may have.
func (r *run) jobsDir() (dir string, databases []string, err error) {
	databases = []string{"metastore.db", "shared-metastore.db"}
	address := cmp.Or(r.Flags["meta-connect"], r.settings.Get("sqoop.metastore.client.autoconnect.url"))
	switch path, isFile := strings.CutPrefix(address, "jdbc:hsqldb:file:"); {
	case address == "":
		home, err := os.UserHomeDir()
		return storage.LocalOrigin + home + "/.sqoop", databases, err
	case isFile:
		path, _, _ = strings.Cut(path, ";")
		path, err = filepath.Abs(path)
		return storage.LocalOrigin + filepath.Dir(path), []string{filepath.Base(path)}, err
	case strings.HasPrefix(address, "jdbc:"):
		if address = r.settings.Get("tailrace.metastore.dir"); address == "" {
			return "", nil, problem.New("tailrace keeps jobs in a directory, and not in a database server").
				Fix("copy the server's shared-metastore.db.script and .log into a shared directory; name that in --meta-connect, or as tailrace.metastore.dir in sqoop-site.xml")
		}
	}
	if !hasScheme.MatchString(address) {
		address, err = storage.LocalRoot(address)
	}
	return address, databases, err
}
