package hdfs

import (
	"cmp"
	"net"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/tailrace-cdc/tailrace/internal/hadoop"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/storage"
)

const timeout = time.Minute

func loadSettings() (hadoopconf.HadoopConf, error) {
	settings, err := hadoopconf.LoadFromEnvironment()
	if err != nil {
		return nil, problem.New("Hadoop's settings cannot be read: %v", err).Fix("check HADOOP_CONF_DIR")
	}
	return settings, nil
}

// DefaultOrigin returns the cluster that hdfs:///PATH means.
func DefaultOrigin() (string, error) {
	settings, err := loadSettings()
	origin, _ := storage.Split(cmp.Or(settings["fs.defaultFS"], settings["fs.default.name"]))
	if err == nil && !strings.HasPrefix(origin, "hdfs://") {
		err = problem.New("the location names no cluster, and fs.defaultFS is not hdfs://").Fix("write hdfs://NAMENODE:PORT/PATH, or set HADOOP_CONF_DIR")
	}
	return origin, err
}

// namenodes returns those of a nameservice, or the one that the authority names itself.
func namenodes(settings hadoopconf.HadoopConf, authority string) (addresses []string) {
	key := "dfs.namenode.rpc-address." + authority
	for id := range strings.SplitSeq(settings["dfs.ha.namenodes."+authority], ",") {
		if address := settings[key+"."+strings.TrimSpace(id)]; address != "" {
			addresses = append(addresses, address)
		}
	}
	if _, _, err := net.SplitHostPort(authority); err != nil {
		authority += ":8020"
	}
	if len(addresses) == 0 {
		return []string{cmp.Or(settings[key], authority)}
	}
	return addresses
}

func connect(authority string) (*hdfs.Client, error) {
	settings, err := loadSettings()
	if err != nil {
		return nil, err
	}
	options := hdfs.ClientOptionsFromConf(settings)
	dialer := &net.Dialer{Timeout: timeout / 6}
	options.Addresses, options.DatanodeRecovery = namenodes(settings, authority), true
	options.NamenodeDialFunc, options.DatanodeDialFunc = dialer.DialContext, dialer.DialContext
	options.NamenodeReadTimeout, options.NamenodeWriteTimeout = timeout, timeout
	if options.KerberosClient != nil {
		if protection := cmp.Or(settings["hadoop.rpc.protection"], "authentication"); protection != "authentication" {
			return nil, problem.New("the cluster has hadoop.rpc.protection = %s, which tailrace lacks", protection).Fix("use a cluster with authentication, or another store")
		}
		if options.KerberosClient, err = logIn(); err != nil {
			return nil, problem.New("the cluster needs Kerberos: %v", err).Fix("run kinit with a file as KRB5CCNAME, or name a keytab in KRB5_CLIENT_KTNAME")
		}
	} else {
		options.User = hadoop.User()
	}
	return hdfs.NewClient(options)
}
