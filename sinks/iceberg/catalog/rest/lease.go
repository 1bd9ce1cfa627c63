package rest

import (
	"context"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// usualLife is taken for credentials that do not say when they run out.
const usualLife = 30 * time.Minute

// lease is the settings that the catalog vended for one table's files. It asks again when half their life is over.
type lease struct {
	*catalog
	name     table.Name
	location string

	mu      sync.Mutex
	files   storage.FileSystem
	renewAt time.Time
	// creation staged the table. Only that request gets its credentials until it exists.
	creation any
}

// grant lets the store write a table's files, with what the catalog vended for them.
func (c *catalog) grant(name table.Name, location string, reply loaded, creation any) error {
	if len(c.vended(location, reply)) == 0 {
		c.store.Grant(location, nil)
		return nil
	}
	held, _ := c.leases.LoadOrStore(location, &lease{catalog: c, name: name, location: location})
	l := held.(*lease)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.name, l.creation = name, creation; time.Now().Before(l.renewAt) {
		return nil
	}
	c.store.Grant(location, l.current)
	return l.take(reply)
}

// vended returns the settings for stores: the server's, then the table's, then those of the longest prefix that fits.
func (c *catalog) vended(location string, reply loaded) map[string]string {
	var best map[string]string
	longest := -1
	for _, credential := range reply.Credentials {
		if len(credential.Prefix) > longest && strings.HasPrefix(location+"/", credential.Prefix) {
			best, longest = credential.Config, len(credential.Prefix)
		}
	}
	vended := map[string]string{}
	for _, settings := range []map[string]string{c.settings, reply.Config, best} {
		maps.Copy(vended, settings)
	}
	maps.DeleteFunc(vended, func(key, _ string) bool {
		kind, _, _ := strings.Cut(key, ".")
		return kind != "s3" && kind != "gcs" && kind != "adls" && key != "client.region"
	})
	return vended
}

func (l *lease) take(reply loaded) error {
	vended, life := l.vended(l.location, reply), usualLife
	if vended["s3.remote-signing-enabled"] == "true" && vended["s3.access-key-id"] == "" {
		return problem.New("the catalog demands remote signing of S3 requests, which tailrace lacks").Fix("let the warehouse vend credentials")
	}
	for key, value := range vended {
		if millis, err := strconv.ParseInt(value, 10, 64); err == nil && strings.Contains(key, "expires-at") {
			life = min(life, time.Until(time.UnixMilli(millis)))
		}
	}
	origin, _ := storage.Split(l.location)
	files, err := l.dial(origin, vended)
	if err == nil {
		l.files, l.renewAt = files, time.Now().Add(life/2)
	}
	return err
}

func (l *lease) current(ctx context.Context) (storage.FileSystem, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.renewAt) {
		return l.files, nil
	}
	var reply loaded
	err := l.request(ctx, tableRoute(l.name), nil, &reply)
	if statusOf(err) == http.StatusNotFound && l.creation != nil {
		err = l.request(ctx, tablesRoute(l.name.Namespace), l.creation, &reply)
	}
	if err == nil {
		err = l.take(reply)
	}
	return l.files, err
}
