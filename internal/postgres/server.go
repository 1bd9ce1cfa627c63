// Package postgres is PostgreSQL's connections, catalog and encodings.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/internal/dburl"
	"github.com/tailrace-cdc/tailrace/internal/paced"
	"github.com/tailrace-cdc/tailrace/internal/problem"
)

// Server is a database that can be connected to.
type Server struct {
	config *pgx.ConnConfig
	zone   string
	spares *Spares // or nil
}

// InZone returns the server with sessions in a time zone, unless that is empty.
func (s Server) InZone(zone string) *Server {
	s.zone = zone
	return &s
}

// ConnectAsClient opens a connection that has the role's settings, but for the zone and ISO dates.
func (s *Server) ConnectAsClient(ctx context.Context) (*pgconn.PgConn, error) {
	config := s.config.Config.Copy()
	config.RuntimeParams["TimeZone"], config.RuntimeParams["DateStyle"] = cmp.Or(s.zone, "UTC"), "ISO"
	config.RuntimeParams["application_name"] += " eval"
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, s.explainConnect(err)
	}
	return conn, nil
}

// jdbcParameters maps the Java driver's parameters to libpq's. The others only tune that driver.
var jdbcParameters = map[string]string{
	"user": "user", "password": "password", "options": "options", "currentSchema": "search_path", "connectTimeout": "connect_timeout",
	"sslmode": "sslmode", "sslrootcert": "sslrootcert", "sslcert": "sslcert", "sslkey": "sslkey", "sslpassword": "sslpassword",
}

// NewServer reads a URL as libpq does, with its environment variables and .pgpass.
func NewServer(address dburl.URL, password string) (*Server, error) {
	location := *address.URL
	if address.JDBC {
		location.RawQuery = fromJDBC(location.Query()).Encode()
	}
	config, err := pgx.ParseConfig(location.String())
	if err != nil {
		return nil, problem.New("the URL has a bad parameter: %v", cmp.Or(errors.Unwrap(err), errors.New("unknown"))).
			Fix("use the parameters of libpq, such as sslmode=verify-full")
	}
	config.Password = cmp.Or(password, config.Password)
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 15*time.Second)
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // a pooler may not keep named statements
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "tailrace")
	config.RuntimeParams["client_encoding"] = "UTF8"
	return &Server{config: config}, nil
}

func fromJDBC(jdbc url.Values) url.Values {
	libpq := url.Values{}
	if jdbc.Has("ssl") && !strings.EqualFold(jdbc.Get("ssl"), "false") {
		libpq.Set("sslmode", "verify-full")
	}
	for from, to := range jdbcParameters {
		if jdbc.Has(from) {
			libpq.Set(to, jdbc.Get(from))
		}
	}
	return libpq
}

// Config returns a copy of the settings, for a connection that is not to a source.
func (s *Server) Config() pgx.ConnConfig { return *s.config.Copy() }

// User returns the name of the role that connects.
func (s *Server) User() string { return s.config.User }

// Database returns the name of the database, which by default is the user's.
func (s *Server) Database() string { return cmp.Or(s.config.Database, s.config.User) }

func (s *Server) connect(ctx context.Context, bulk bool) (*pgx.Conn, error) {
	config := s.config.Copy()
	if bulk {
		buffer(&config.Config)
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, s.explainConnect(err)
	}
	return conn, nil
}

// buffer returns where the latest socket is noted. A cancel request dials one too, from another goroutine.
func buffer(config *pgconn.Config) *atomic.Pointer[paced.Conn] {
	dial, latest := config.DialFunc, new(atomic.Pointer[paced.Conn])
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		socket := paced.Wrap(conn)
		latest.Store(socket)
		return socket, nil
	}
	return latest
}

// Sender is a connection to a WAL sender.
type Sender struct {
	*pgconn.PgConn
	Socket *paced.Conn
}

// ConnectSender opens a logical replication connection.
func (s *Server) ConnectSender(ctx context.Context) (*Sender, error) {
	config := s.config.Config.Copy()
	config.RuntimeParams["replication"] = "database"
	socket := buffer(config)
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, s.explainConnect(err)
	}
	sender := &Sender{conn, socket.Load()}
	// A pooler never stands before a WAL sender, so these can last for the session.
	settings := sessionSettings(sender.PgConn)
	maps.Copy(settings, map[string]string{"search_path": ValueSearchPath, "wal_sender_timeout": "60s", "lock_timeout": "0", "idle_session_timeout": "0"})
	if err := sender.Exec(ctx, strings.Join(setStatements("SET", settings), "")).Close(); err != nil {
		sender.Close()
		return nil, Classify(err)
	}
	return sender, nil
}

// Close ends the connection, and with it any temporary slot.
func (s *Sender) Close() { closeConn(s.PgConn) }

func closeConn(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // the socket is closed either way
}
