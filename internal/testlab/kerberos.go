package testlab

import (
	"fmt"
	"path/filepath"
	"strings"
)

// Realm is MIT's Kerberos server, with the user "writer".
type Realm struct{ *Service }

// StartRealm starts a realm. The user's keys are in Keytab, and a ticket is in Cache.
func StartRealm() (r Realm, err error) {
	r.Service, err = startService("kerberos", func(s *Service) error {
		r.Service, s.Env = s, []string{"KRB5_CONFIG=" + s.Dir + "/krb5.conf", "KRB5_KDC_PROFILE=" + s.Dir + "/krb5.conf"}
		if err := s.WriteFile("krb5.conf", fmt.Sprintf(`[libdefaults]
default_realm = LAB
dns_lookup_kdc = false
dns_canonicalize_hostname = false
udp_preference_limit = 1
[realms]
LAB = {
  kdc = 127.0.0.1:%d
  kdc_listen = 127.0.0.1:%[1]d
  kdc_tcp_listen = 127.0.0.1:%[1]d
  database_name = %s/principals
  key_stash_file = %[2]s/stash
}
`, s.Port, s.Dir)); err != nil {
			return err
		}
		sbin := filepath.Join(s.Bin, "../sbin")
		do := func(bin, program, input string, arguments ...string) error {
			command := Command(bin, program, arguments...)
			command.Env, command.Stdin = append(command.Env, s.Env...), strings.NewReader(input)
			return run(command)
		}
		if err := do(sbin, "kdb5_util", "", "create", "-s", "-P", "dummy"); err != nil {
			return err
		}
		if err := do(sbin, "kadmin.local", fmt.Sprintf("addprinc -randkey writer\naddprinc -randkey hdfs/127.0.0.1\nktadd -k %s writer\nktadd -k %s/hdfs.keytab hdfs/127.0.0.1\n",
			r.Keytab(), s.Dir)); err != nil {
			return err
		}
		return s.run(func() error { return do(s.Bin, "kinit", "", "-k", "-t", r.Keytab(), "-c", r.Cache(), "writer") }, "../sbin/krb5kdc", "-n")
	})
	return r, err
}

// Keytab returns the file with the user's keys.
func (r Realm) Keytab() string { return r.Dir + "/writer.keytab" }

// Cache returns the file with the user's ticket.
func (r Realm) Cache() string { return r.Dir + "/writer.cache" }

func (r Realm) hadoopSettings() map[string]string {
	settings := map[string]string{
		"hadoop.security.authentication": "kerberos", "dfs.block.access.token.enable": "true",
		"dfs.data.transfer.protection": "authentication", "ignore.secure.ports.for.testing": "true",
	}
	for _, role := range []string{"dfs.namenode", "dfs.datanode", "dfs.web.authentication"} {
		settings[role+".kerberos.principal"], settings[role+".keytab.file"], settings[role+".kerberos.keytab"] = "hdfs/127.0.0.1@LAB", r.Dir+"/hdfs.keytab", r.Dir+"/hdfs.keytab"
	}
	return settings
}
