// Package mysql is the connections, catalog and encodings of MySQL and MariaDB.
package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/ini.v1"

	"github.com/tailrace-cdc/tailrace/internal/dburl"
	"github.com/tailrace-cdc/tailrace/internal/problem"
)

// Server is a server that can be connected to.
type Server struct {
	// Database is where tables are looked for, unless it is empty.
	Database string
	// OwnZone leaves sessions in the server's time zone, and not in UTC.
	OwnZone bool

	network, address string
	user, password   string
	tls              *tls.Config
	tlsOptional      bool
	writes           bool
}

var knownParameters = []string{"user", "password", "socket", "sslmode", "sslca", "sslcert", "sslkey"}

// NewServer reads a URL, and takes what that lacks from MYSQL_PWD and ~/.my.cnf.
func NewServer(address dburl.URL, password string) (*Server, error) {
	parameters := map[string]string{}
	for name, values := range address.Query() {
		plain := strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(name))
		if parameters[plain] = values[0]; !address.JDBC && !slices.Contains(knownParameters, plain) {
			return nil, problem.New("the URL has a parameter named %s", name).Fix("use only socket, ssl-mode, ssl-ca, ssl-cert and ssl-key")
		}
	}
	saved := readOptionFile()
	inURL, _ := address.User.Password()
	s := &Server{
		Database: strings.TrimPrefix(address.Path, "/"),
		network:  "tcp", address: net.JoinHostPort(cmp.Or(address.Hostname(), "localhost"), cmp.Or(address.Port(), "3306")),
		user:     cmp.Or(address.User.Username(), parameters["user"], saved["user"], os.Getenv("USER")),
		password: cmp.Or(password, inURL, parameters["password"], saved["password"], os.Getenv("MYSQL_PWD")),
	}
	mode := parameters["sslmode"]
	switch isSet := func(name string) bool { return strings.EqualFold(parameters[name], "true") }; {
	case mode != "":
	case parameters["sslca"] != "" || isSet("verifyservercertificate"):
		mode = "verify_ca"
	case isSet("usessl") || isSet("requiressl"):
		mode = "required"
	case parameters["usessl"] != "" || parameters["socket"] != "":
		mode = "disabled"
	}
	if socket := parameters["socket"]; socket != "" {
		s.network, s.address = "unix", socket
	}
	if err := s.setTLS(strings.ReplaceAll(strings.ToLower(mode), "-", "_"), address.Hostname(), parameters); err != nil {
		return nil, problem.New("the URL has bad TLS settings: %v", err).
			Fix("use ssl-mode=disabled, preferred, required, verify_ca or verify_identity, and PEM files for ssl-ca, ssl-cert and ssl-key")
	}
	return s, nil
}

// readOptionFile returns the [client] group of ~/.my.cnf, if there is one.
func readOptionFile() map[string]string {
	home, _ := os.UserHomeDir()
	file, err := ini.LoadSources(ini.LoadOptions{AllowBooleanKeys: true, Insensitive: true, SkipUnrecognizableLines: true, SpaceBeforeInlineComment: true},
		filepath.Join(home, ".my.cnf"))
	if err != nil {
		return nil
	}
	return file.Section("client").KeysHash()
}

func (s *Server) setTLS(mode, host string, parameters map[string]string) error {
	config := &tls.Config{ServerName: host, InsecureSkipVerify: true, MinVersion: tls.VersionTLS12}
	if path := parameters["sslca"]; path != "" {
		authority, err := os.ReadFile(path)
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authority) {
			return cmp.Or(err, errors.New(path+" holds no certificate"))
		}
	}
	if parameters["sslcert"] != "" {
		certificate, err := tls.LoadX509KeyPair(parameters["sslcert"], parameters["sslkey"])
		if err != nil {
			return err
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	switch s.tls = config; mode {
	case "disabled", "disable":
		s.tls = nil
	case "", "preferred":
		s.tlsOptional = true
	case "required", "trust":
	case "verify_identity", "verify_full":
		config.InsecureSkipVerify = false
	case "verify_ca":
		config.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	default:
		return errors.New("there is no mode named " + mode)
	}
	return nil
}
