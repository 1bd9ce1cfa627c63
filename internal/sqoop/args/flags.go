// Package args is Sqoop's command lines, options files and metastore. It runs nothing.
package args

import (
	"slices"
	"strings"
)

// The groups of flags. One that takes a value ends with =.
const (
	common = "connect= username= password= P password-file= password-alias= driver= connection-manager= connection-param-file= relaxed-isolation " +
		"metadata-transaction-isolation-level= temporary-rootdir= hadoop-home= hadoop-mapred-home= skip-dist-cache throw-on-error oracle-escaping-disabled= " +
		"delete-compile-dir verbose help "
	out  = "fields-terminated-by= lines-terminated-by= escaped-by= enclosed-by= optionally-enclosed-by= mysql-delimiters "
	in   = "input-fields-terminated-by= input-lines-terminated-by= input-escaped-by= input-enclosed-by= input-optionally-enclosed-by= "
	code = "null-string= null-non-string= input-null-string= input-null-non-string= map-column-java= outdir= bindir= class-name= package-name= escape-mapping-column-names= "
	hive = "hive-table= hive-database= hive-overwrite create-hive-table hive-drop-import-delims hive-delims-replacement= hive-partition-key= hive-partition-value= " +
		"map-column-hive= external-table-dir= hive-home= hs2-url= hs2-user= hs2-password= hs2-keytab= "
	hcatalog = "hcatalog-table= hcatalog-database= hcatalog-home= hcatalog-partition-keys= hcatalog-partition-values= create-hcatalog-table " +
		"drop-and-create-hcatalog-table hcatalog-storage-stanza= hcatalog-external-table "
	noSQL = "hbase-table= column-family= hbase-row-key= hbase-create-table hbase-bulkload hbase-null-incremental-mode= accumulo-table= accumulo-column-family= " +
		"accumulo-row-key= accumulo-visibility= accumulo-create-table accumulo-batch-size= accumulo-max-latency= accumulo-zookeepers= accumulo-instance= " +
		"accumulo-user= accumulo-password= "
	validation = "validate validator= validation-threshold= validation-failurehandler= "
	anyImport  = common + out + in + code + hive + hcatalog + noSQL + "hive-import num-mappers= autoreset-to-one-mapper warehouse-dir= as-textfile as-avrodatafile " +
		"as-parquetfile as-sequencefile as-binaryfile compress compression-codec= direct direct-split-size= fetch-size= inline-lob-limit= mapreduce-job-name= " +
		"jar-file= parquet-configurator-implementation= "
)

// Tool is one of Sqoop's.
type Tool struct {
	Name, Summary string
	flags         string
}

// Tools holds those that are built.
var Tools = []Tool{
	{"codegen", "Write the schema file of a table or a query", common + code + out + in + hive + hcatalog + "hive-import table= query="},
	{"create-hive-table", "Import a table definition into Hive", common + hive + out + "table="},
	{"eval", "Evaluate a SQL statement and display the results", common + "query="},
	{"export", "Export a directory to a database table", common + out + in + code + hcatalog + validation + "export-dir= table= call= columns= num-mappers= update-key= " +
		"update-mode= staging-table= clear-staging-table batch direct jar-file= mapreduce-job-name= hive-home= hive-partition-key= hive-partition-value= map-column-hive="},
	{"help", "List available commands", ""},
	{"import", "Import a table from a database to a directory", anyImport + validation + "table= query= columns= where= split-by= boundary-query= split-limit= target-dir= " +
		"append delete-target-dir incremental= check-column= last-value= merge-key="},
	{"import-all-tables", "Import tables from a database to directories", anyImport + "exclude-tables="},
	{"job", "Work with saved jobs", "create= exec= show= delete= list meta-connect= meta-username= meta-password= verbose help"},
	{"list-databases", "List available databases on a server", common},
	{"list-tables", "List available tables in a database", common},
	{"merge", "Merge results of incremental imports", "new-data= onto= merge-key= target-dir= class-name= jar-file= verbose help"},
	{"version", "Display version information", ""},
}

// FindTool returns the tool of a name.
func FindTool(name string) (Tool, bool) {
	i := slices.IndexFunc(Tools, func(t Tool) bool { return t.Name == name })
	return Tools[max(i, 0)], i >= 0
}

// Flags returns the tool's, each with = after it if it takes a value.
func (t Tool) Flags() []string { return strings.Fields(t.flags) }

var shortFlags = map[string]string{"m": "num-mappers", "e": "query", "z": "compress"}

// flag returns the long name of one of the tool's flags.
func (t Tool) flag(spelt string) (name string, takesValue, known bool) {
	if name = spelt; shortFlags[spelt] != "" {
		name = shortFlags[spelt]
	}
	flags := t.Flags()
	takesValue = slices.Contains(flags, name+"=")
	return name, takesValue, takesValue || slices.Contains(flags, name) && !strings.HasSuffix(name, "=")
}

// genericFlags are Hadoop's. Each takes a value.
var genericFlags = []string{"D", "conf", "fs", "jt", "files", "libjars", "archives", "tokenCacheFile"}
