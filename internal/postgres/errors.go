package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/internal/problem"
)

// The SQLSTATE codes that tailrace acts on.
const (
	InsufficientPrivilege = "42501"
	UndefinedFunction     = "42883"
	UndefinedObject       = "42704"
	ObjectInUse           = "55006"
	lockNotAvailable      = "55P03"
)

// Code returns the SQLSTATE of a server's error, or "".
func Code(err error) string {
	if fromServer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return fromServer.Code
	}
	return ""
}

// Classify marks the errors that trying again may cure.
func Classify(err error) error {
	if err == nil {
		return nil
	}
	switch code := Code(err); {
	case code == lockNotAvailable, code == ObjectInUse,
		len(code) > 2 && slices.Contains([]string{"08", "40", "53", "57"}, code[:2]), // connection, rollback, resources, operator
		errors.As(err, new(net.Error)), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF),
		errors.Is(err, pgconn.ErrConnClosed), errors.Is(err, context.DeadlineExceeded):
		return problem.Transient(err)
	}
	return err
}

// Message returns a server's error without its severity and code, and any other error whole.
func Message(err error) string {
	if fromServer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return fromServer.Message
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Err.Error()
	}
	return err.Error()
}

func (s *Server) explainConnect(err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	cause := problem.New("cannot connect to %s as %s: %s", net.JoinHostPort(s.config.Host, strconv.Itoa(int(s.config.Port))), s.User(), Message(err))
	switch code := Code(err); {
	case code == "28P01":
		return cause.Fix("check the user name, and give the password by --password-file, TAILRACE_PASSWORD, .pgpass or --password-prompt")
	case code == "28000":
		return cause.Fix("check the user name and the sslmode, and that pg_hba.conf admits this host")
	case code == "3D000":
		return cause.Fix("end the URL with the name of an existing database")
	case code == InsufficientPrivilege && strings.Contains(strings.ToLower(Message(err)), "sender"):
		return cause.Fix("ALTER ROLE %s REPLICATION;  (on Amazon RDS: GRANT rds_replication TO %[1]s;)", Identifier(s.User()))
	case code == InsufficientPrivilege:
		return cause.Fix("GRANT CONNECT ON DATABASE %s TO %s;", Identifier(s.config.Database), Identifier(s.User()))
	case code == "53300":
		return problem.Transient(cause.Fix("lower --mappers, or raise the server's max_connections or max_wal_senders"))
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return cause.Fix("name the server's certificate authority with sslrootcert=FILE in the URL, and use a host name that its certificate lists")
	}
	return problem.Transient(cause.Fix("check the host, port and sslmode, and that the server is running"))
}
