package testlab

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Trino is a throwaway Trino server whose catalog "lake" is an Iceberg JDBC catalog.
type Trino struct{ server }

// StartTrino starts Trino on the catalog named "default" in the server's postgres database.
func (p *Postgres) StartTrino() (*Trino, error) {
	s, err := newServer("trino")
	if err != nil {
		return nil, err
	}
	t, home := &Trino{s}, filepath.Join(s.Bin, "..", "opt", "trino-server")
	err = errors.Join(
		t.WriteFile("etc/config.properties", fmt.Sprintf(`node.environment=test
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
http-server.http.port=%d
discovery.uri=http://127.0.0.1:%[1]d
plugin.dir=%s/plugin
`, t.Port, t.Dir)),
		t.WriteFile("etc/catalog/lake.properties", fmt.Sprintf(`connector.name=iceberg
iceberg.catalog.type=jdbc
iceberg.jdbc-catalog.driver-class=org.postgresql.Driver
iceberg.jdbc-catalog.connection-url=jdbc:postgresql://127.0.0.1:%d/postgres?user=postgres
iceberg.jdbc-catalog.catalog-name=default
iceberg.expire_snapshots.min-retention=0s
iceberg.jdbc-catalog.default-warehouse-dir=file://%s/warehouse
`, p.Port, t.Dir)),
		os.Mkdir(filepath.Join(t.Dir, "plugin"), 0o755),
		os.Symlink(filepath.Join(home, "plugin", "iceberg"), filepath.Join(t.Dir, "plugin", "iceberg")))
	if err == nil {
		// It runs as the current user, who owns the lakes.
		command := Command(t.Bin, "java", "-Xmx1g", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf=true", "-Dfile.encoding=UTF-8",
			"-Duser.timezone=UTC", "-Dconfig=etc/config.properties", "-cp", home+"/lib/*", "io.trino.server.TrinoServer")
		command.Dir = t.Dir
		err = t.start(command, func() error {
			_, err := t.Query("SELECT count(*) FROM lake.information_schema.schemata")
			return err
		})
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Close stops the server.
func (t *Trino) Close() { t.remove(syscall.SIGKILL) }

// Query returns all rows of a statement.
func (t *Trino) Query(sql string) (rows [][]any, err error) {
	method, next := http.MethodPost, fmt.Sprintf("http://127.0.0.1:%d/v1/statement", t.Port)
	for ; next != ""; method, sql = http.MethodGet, "" {
		request, err := http.NewRequest(method, next, strings.NewReader(sql))
		if err != nil {
			return nil, err
		}
		request.Header.Set("X-Trino-User", "test")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return nil, err
		}
		var page struct {
			NextURI string
			Data    [][]any
			Error   *struct{ Message string }
		}
		if err := errors.Join(json.NewDecoder(response.Body).Decode(&page), response.Body.Close()); err != nil {
			return nil, fmt.Errorf("%s: %w", response.Status, err)
		}
		if page.Error != nil {
			return nil, errors.New(page.Error.Message)
		}
		rows, next = append(rows, page.Data...), page.NextURI
	}
	return rows, nil
}
