package test

import (
	"bytes"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// target is a database that is exported to. Its url is that of a user with all rights, and limited of one who may not create tables.
type target struct {
	*fixture
	name, limited string
}

func startTarget(t *testing.T, name string) target {
	t.Helper()
	if name == "postgres" {
		f := startPostgres(t)
		f.exec("CREATE ROLE limited LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC; ALTER DEFAULT PRIVILEGES GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO limited")
		return target{f.fixture, name, f.as("limited").url}
	}
	f := startMySQL(t, name) // MariaDB allows LOAD DATA LOCAL, and MySQL 8 does not
	f.exec("ALTER DATABASE shop CHARSET utf8mb4; GRANT ALL ON shop.* TO app; CREATE USER limited; GRANT SELECT, INSERT, UPDATE, DELETE, EXECUTE ON shop.* TO limited")
	return target{f.withURL(f.url + "?ssl-mode=disabled"), name, f.server.URL("limited") + "?ssl-mode=disabled"}
}

func forEachTarget(t *testing.T, test func(t *testing.T, db target)) {
	t.Helper()
	t.Parallel()
	for _, name := range []string{"postgres", "mysql", "mariadb"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, startTarget(t, name))
		})
	}
}

// export runs one, after any environment variables among its arguments.
func (f *fixture) export(from string, arguments ...string) *process {
	f.t.Helper()
	variables := 0
	for variables < len(arguments) && strings.Contains(arguments[variables], "=") && arguments[variables][0] != '-' {
		variables++
	}
	return start(f.t, slices.Concat(f.env, arguments[:variables], []string{"export", "--from", from, "--to", f.url}, arguments[variables:])...)
}

// rows returns those of a query, with | between values and NULL as itself.
func (f *fixture) rows(query string) []string {
	f.t.Helper()
	described, err := f.db.Query(query)
	require.NoError(f.t, err)
	names, err := described.Columns()
	require.NoError(f.t, err)
	require.NoError(f.t, described.Err())
	require.NoError(f.t, described.Close())
	lines := []string{}
	for _, row := range f.selectText(query, len(names)) {
		values := slices.Repeat([]string{"NULL"}, len(row))
		for i, value := range row {
			if value != nil {
				values[i] = *value
			}
		}
		lines = append(lines, strings.Join(values, "|"))
	}
	return lines
}

func (f *fixture) has(query string, rows ...string) {
	f.t.Helper()
	require.Equal(f.t, append([]string{}, rows...), f.rows(query))
}

const stagingTables = "SELECT count(*) FROM information_schema.tables WHERE table_name LIKE '%tailrace%'"

// writeFiles takes names and contents in turn, and returns their directory.
func writeFiles(t *testing.T, namesAndContents ...string) string {
	t.Helper()
	dir := t.TempDir()
	for pair := range slices.Chunk(namesAndContents, 2) {
		path := filepath.Join(dir, pair[0])
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(pair[1]), 0o600))
	}
	return dir
}

// numbered returns lines of "ID,row ID".
func numbered(from, to int) string {
	var text strings.Builder
	for id := from; id < to; id++ {
		fmt.Fprintf(&text, "%d,row %[1]d\n", id)
	}
	return text.String()
}

// cutAt returns the fixture behind a proxy that cuts the first connection to send a text, before the server gets it or as that replies.
func (f *fixture) cutAt(text string, delivered bool) *fixture { return f.cutAfter("", text, delivered) }

// cutAfter is cutAt for a connection that has sent an earlier text, if there is one. The server's end then stays open, as when a network fails.
func (f *fixture) cutAfter(earlier, text string, delivered bool) *fixture {
	address, err := url.Parse(f.url)
	require.NoError(f.t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(f.t, err)
	var cut atomic.Bool
	f.t.Cleanup(func() {
		_ = listener.Close()
		require.True(f.t, cut.Load(), "nothing sent %q", text)
	})
	relay := func(client, server net.Conn) {
		var muted atomic.Bool
		go func() {
			defer client.Close()
			for buffer := make([]byte, 64<<10); ; {
				n, err := server.Read(buffer)
				if err != nil || muted.Load() {
					return
				}
				_, _ = client.Write(buffer[:n])
			}
		}()
		for buffer, armed := make([]byte, 1<<20), false; ; {
			n, err := client.Read(buffer)
			if err != nil {
				if !muted.Load() || earlier == "" {
					_ = server.Close()
				}
				return
			}
			armed = armed || bytes.Contains(buffer[:n], []byte(earlier))
			if armed && bytes.Contains(buffer[:n], []byte(text)) && cut.CompareAndSwap(false, true) {
				if muted.Store(true); !delivered {
					_ = client.Close()
					continue
				}
			}
			_, _ = server.Write(buffer[:n])
		}
	}
	go func(host string) {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := net.Dial("tcp", host); err == nil {
				go relay(client, server)
			}
		}
	}(address.Host)
	address.Host = listener.Addr().String()
	return f.withURL(address.String())
}
