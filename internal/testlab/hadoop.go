package testlab

import (
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

var (
	//go:embed java/Metastore.java
	metastoreSource string
	//go:embed java/Hdfs.java
	hdfsSource string
)

var smallJava = []string{"-Xmx512m", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8"}

// StartMetastore starts Hive's metastore 2.3, which Spark ships. It finds HDFS by the directory with Hadoop's settings, if any.
func StartMetastore(hadoopSettings string) (*Service, error) {
	return startService("spark", func(s *Service) error {
		s.URL = fmt.Sprint("thrift://127.0.0.1:", s.Port)
		s.Properties = map[string]string{"type": "hive", "uri": s.URL, "hive.hive2-compatible": "true"}
		jars, _ := filepath.Glob(filepath.Join(s.Bin, "../lib/python3*/site-packages/pyspark/jars")) // the pattern is valid
		if err := s.WriteFile("Metastore.java", metastoreSource); err != nil || len(jars) == 0 {
			return errors.Join(err, ErrUnavailable)
		}
		return s.run(s.listens, "java", append(smallJava, "-cp", jars[0]+"/*:"+hadoopSettings,
			"-Dhive.metastore.schema.verification=false", "-Ddatanucleus.schema.autoCreateAll=true", "-Ddatanucleus.connectionPoolingType=HikariCP",
			"-Dderby.system.durability=test", "-Dhive.metastore.warehouse.dir=file://"+s.Dir+"/warehouse", "Metastore.java", fmt.Sprint(s.Port))...)
	})
}

func hadoopXML(settings map[string]string) string {
	var text strings.Builder
	for name, value := range settings {
		fmt.Fprintf(&text, "<property><name>%s</name><value>%s</value></property>\n", name, value)
	}
	return "<configuration>\n" + text.String() + "</configuration>\n"
}

// StartHDFS starts HDFS 3.1, which Trino ships. Clients know it as the nameservice "lab", whose first namenode is down.
// With a realm, it admits only those who have a ticket.
func StartHDFS(realm *Realm) (*Service, error) {
	ports, err := freePorts(2)
	if err != nil {
		return nil, err
	}
	return startService("trino", func(s *Service) error {
		namenode := fmt.Sprint("127.0.0.1:", ports[0])
		server := map[string]string{
			"fs.defaultFS": "hdfs://" + namenode, "hadoop.tmp.dir": s.Dir + "/data", "dfs.replication": "1", "dfs.datanode.hostname": "127.0.0.1",
			"dfs.namenode.http-address": "127.0.0.1:0", "dfs.datanode.address": "127.0.0.1:0", "dfs.datanode.http.address": "127.0.0.1:0",
			"dfs.datanode.ipc.address": "127.0.0.1:0", "dfs.permissions.enabled": "false",
		}
		client := map[string]string{
			"fs.defaultFS": "hdfs://lab", "dfs.nameservices": "lab", "dfs.ha.namenodes.lab": "down,up",
			"dfs.client.failover.proxy.provider.lab": "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
			"dfs.namenode.rpc-address.lab.down":      fmt.Sprint("127.0.0.1:", ports[1]), "dfs.namenode.rpc-address.lab.up": namenode,
		}
		s.URL, s.Env, s.Properties = "hdfs://lab", []string{"HADOOP_CONF_DIR=" + s.Dir + "/client"}, map[string]string{"lab.hdfs": loopback(s.Port), "lab.hadoop": s.Dir + "/client"}
		java := smallJava
		if realm != nil {
			maps.Copy(server, realm.hadoopSettings())
			maps.Copy(client, realm.hadoopSettings())
			s.Env = append(s.Env, realm.Env...)
			java = append(java, "-Djava.security.krb5.conf="+realm.Dir+"/krb5.conf", "--add-exports=java.security.jgss/sun.security.krb5=ALL-UNNAMED")
		}
		err := errors.Join(s.WriteFile("Hdfs.java", hdfsSource), s.WriteFile("server/core-site.xml", hadoopXML(server)), s.WriteFile("client/core-site.xml", hadoopXML(client)))
		err = errors.Join(err, s.WriteFile("server/hdfs-site.xml", hadoopXML(server))) // HDFS's defaults would override the other file
		for _, page := range []string{"hdfs", "datanode", "static"} {
			err = errors.Join(err, os.MkdirAll(filepath.Join(s.Dir, "server/webapps", page), 0o755))
		}
		if err != nil {
			return err
		}
		plugin := filepath.Join(s.Bin, "../opt/trino-server/plugin/phoenix5")
		return s.run(func() error { return send(http.MethodGet, loopback(s.Port), "") }, "java",
			append(java, "-cp", "server:"+plugin+"/trino-phoenix5-patched-434.jar:"+plugin+"/reload4j-1.2.25.jar", "Hdfs.java", fmt.Sprint(s.Port))...)
	})
}

// SparkSQL runs statements in Spark, with a metastore of its own in a directory, and returns what they print.
func SparkSQL(dir string, statements ...string) (string, error) {
	return SparkSQLOn(dir, "", statements...)
}

// SparkSQLOn is SparkSQL with the metastore at a URL, unless that is empty.
func SparkSQLOn(dir, metastore string, statements ...string) (string, error) {
	bin, err := Tool("spark")
	if err != nil {
		return "", err
	}
	command := Command(bin, "spark-sql", "--master", "local[1]", "--conf", "spark.ui.enabled=false", "--conf", "spark.sql.session.timeZone=UTC",
		"--conf", "spark.hadoop.hive.metastore.uris="+metastore, "--driver-java-options", "-XX:TieredStopAtLevel=1", "-S", "-e", strings.Join(statements, ";\n"))
	command.Dir, command.Env = dir, append(command.Env, "JAVA_HOME="+bin+"/../lib/jvm", "PATH="+bin+":"+os.Getenv("PATH"), "SPARK_LOCAL_IP=127.0.0.1", "LC_ALL=C.UTF-8")
	var log strings.Builder
	command.Stderr = &log
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%w\n%s\n%.3000s", err, output, &log)
	}
	return string(output), nil
}
