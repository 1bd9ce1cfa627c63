package open

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/datafile"
	"github.com/tailrace-cdc/tailrace/internal/dburl"
	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/postgres"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/sinks/directory"
	"github.com/tailrace-cdc/tailrace/sinks/iceberg"
	"github.com/tailrace-cdc/tailrace/sinks/iceberg/catalog/glue"
	"github.com/tailrace-cdc/tailrace/sinks/iceberg/catalog/hive"
	"github.com/tailrace-cdc/tailrace/sinks/iceberg/catalog/pointer"
	"github.com/tailrace-cdc/tailrace/sinks/iceberg/catalog/rest"
	"github.com/tailrace-cdc/tailrace/sinks/iceberg/catalog/sqldb"
)

// Destination returns a lake, without creating anything or connecting.
func Destination(settings config.Lake) (d pipeline.Destination, err error) {
	if d.Store, err = Store(settings.Dest); err != nil {
		return d, err
	}
	origin, path := storage.Split(d.Store.Root)
	if d.Remote, d.StateDir = origin != storage.LocalOrigin, filepath.Join(path, ".tailrace"); d.Remote {
		d.StateDir = cacheFor(d.Store.Root)
	}
	if settings.Format == config.Parquet {
		sink := directory.New(d.Store, settings.Compression)
		d.Sink, d.Output, d.Kind = sink, sink.Output, "Parquet"
		return d, nil
	}
	if strings.ContainsAny(path, "#?") {
		return d, problem.New("the path of %s holds # or ?, where engines would cut it", d.Store.Root).Fix("choose another --dest")
	}
	tables, kind, err := catalog(settings.Catalog, d.Store)
	if err != nil {
		return d, err
	}
	d.Output = lake.Output{Files: d.Store, Encoding: datafile.Encoding{Codec: settings.Compression}, CopyOnWrite: settings.WriteMode == config.CopyOnWrite}
	d.Sink, d.Kind = iceberg.New(tables, d.Store, settings.Compression, settings.IcebergVersion), "Iceberg in "+kind
	return d, nil
}

// cacheFor returns a directory of this user's. A pod's user may have no home, or one that is read-only.
func cacheFor(root string) string {
	if cache, err := os.UserCacheDir(); err == nil && storage.CheckWritable(cache) == nil {
		return filepath.Join(cache, "tailrace", storage.Segment(root))
	}
	return filepath.Join(os.TempDir(), storage.Segment("tailrace "+root))
}

func catalog(settings config.Catalog, store *storage.Store) (_ iceberg.Catalog, kind string, err error) {
	var pointers pointer.Pointers
	name := cmp.Or(settings.Name, "default")
	origin, path := storage.Split(store.Root)
	switch scheme, address, _ := strings.Cut(strings.TrimPrefix(settings.URL, "jdbc:"), "://"); strings.ToLower(scheme) {
	case "http", "https":
		if parsed, err := url.Parse(settings.URL); err != nil || parsed.Host == "" || parsed.User != nil || parsed.RawQuery != "" {
			return nil, "", problem.New("the catalog is not a plain URL").Fix("write it as https://HOST/PATH, and give the rest by --warehouse and --catalog-credential")
		}
		return rest.New(rest.Options{
			URL: settings.URL, Warehouse: settings.Warehouse, Token: settings.Token, Credential: settings.Credential,
			OAuthURL: settings.OAuthURL, Scope: settings.Scope, SigV4: settings.SigV4, Headers: settings.Headers,
		}, store, fileSystem), "a REST catalog", nil
	case "postgres", "postgresql":
		kind = "a PostgreSQL catalog"
		pointers, err = postgresCatalog(settings.URL, name)
	case "thrift":
		kind, pointers = "a Hive metastore", hive.New(address)
	case "glue":
		kind = "Glue"
		pointers, err = glue.New(cmp.Or(settings.Name, address))
	case "":
		if origin != storage.LocalOrigin {
			return nil, "", problem.New("Iceberg tables in %s need a catalog", origin).Fix("give --catalog, or use --format parquet")
		}
		kind = "catalog.db"
		pointers, err = sqldb.SQLite(filepath.Join(path, kind), name)
	default:
		err = problem.New("tailrace knows no such catalog").Fix("give --catalog an https://, postgres:// or thrift:// URL, or glue")
	}
	return pointer.New(pointers, store), kind, err
}

func postgresCatalog(location, name string) (pointer.Pointers, error) {
	address, err := dburl.Parse("catalog", location)
	if err != nil {
		return nil, err
	}
	server, err := postgres.NewServer(address, "")
	if err != nil {
		return nil, err
	}
	return sqldb.Postgres(server, name), nil
}
