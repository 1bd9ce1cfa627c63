package args

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/problem"
)

// unbuilt holds the flags that would change the result, by how their names begin, with what to do instead.
var unbuilt = []struct {
	flags        *regexp.Regexp
	what, remedy string
}{
	{regexp.MustCompile(`^as-sequencefile`), "SequenceFiles", "use --as-avrodatafile or --as-parquetfile"},
	{regexp.MustCompile(`^as-binaryfile`), "mainframe files", "use --as-textfile"},
	{regexp.MustCompile(`^(hbase-|column-family)`), "HBase", "import to text files, and load those with HBase's ImportTsv"},
	{regexp.MustCompile(`^accumulo-`), "Accumulo", "import to files, and load those with Accumulo's own tools"},
	{regexp.MustCompile(`hcatalog-(table|database|partition|storage|external)`), "HCatalog", "use --hive-import, or to export give the table's directory as --export-dir"},
}

// Built reports whether a flag is not refused outright.
func Built(flag string) bool { return refuse(flag) == nil }

func refuse(flag string) error {
	for _, u := range unbuilt {
		if u.flags.MatchString(flag) {
			return problem.New("--%s is refused, since tailrace does not work with %s", flag, u.what).Fix("%s", u.remedy)
		}
	}
	return nil
}

var exclusive = [][2]string{
	{"table", "query"}, {"table", "call"}, {"target-dir", "warehouse-dir"}, {"delete-target-dir", "append"}, {"delete-target-dir", "incremental"},
	{"hive-import", "as-avrodatafile"}, {"autoreset-to-one-mapper", "split-by"}, {"hive-drop-import-delims", "hive-delims-replacement"},
	{"as-textfile", "as-avrodatafile"}, {"as-textfile", "as-parquetfile"}, {"as-avrodatafile", "as-parquetfile"}, {"class-name", "package-name"},
	{"password", "password-file"}, {"password", "password-alias"}, {"password-file", "password-alias"}, {"validate", "query"}, {"validate", "where"}, {"validate", "incremental"},
}

// required holds, per tool, flags of which one must be given, and needs what each flag must come with.
var (
	required = map[string][]string{
		"import": {"connect", "table query"}, "import-all-tables": {"connect"}, "export": {"connect", "table call", "export-dir"}, "eval": {"connect", "query"},
		"list-databases": {"connect"}, "list-tables": {"connect"}, "create-hive-table": {"connect", "table"}, "codegen": {"connect", "table query"},
		"merge": {"new-data", "onto", "merge-key", "target-dir", "class-name"}, "job": {"create exec show delete list"},
	}
	needs = [][2]string{{"incremental", "check-column"}, {"check-column", "incremental"}, {"jar-file", "class-name"}}
)

// Check refuses a command that Sqoop would, or that asks for something which is not built.
func (c Command) Check() error {
	for flag := range c.Flags {
		if err := refuse(flag); err != nil {
			return err
		}
	}
	for _, choices := range required[c.Tool] {
		if flags := strings.Fields(choices); !c.Has(flags...) {
			return problem.New("--%s is required for %s", strings.Join(flags, " or --"), c.Tool).Fix("see 'sqoop help %s'", c.Tool)
		}
	}
	for _, pair := range exclusive {
		if c.Has(pair[0]) && c.Has(pair[1]) {
			return problem.New("--%s and --%s cannot be used together", pair[0], pair[1]).Fix("keep one")
		}
	}
	for _, pair := range needs {
		if c.Has(pair[0]) && !c.Has(pair[1]) {
			return problem.New("--%s needs --%s", pair[0], pair[1]).Fix("give both")
		}
	}
	for _, flag := range []string{"validator", "validation-threshold", "validation-failurehandler"} {
		if c.Has(flag) && !strings.HasPrefix(c.Flags[flag], "org.apache.sqoop.validation.") {
			return problem.New("--%s names a Java class, which tailrace cannot run", flag).Fix("leave it out; --validate compares the numbers of rows")
		}
	}
	return c.checkValues()
}

// Database returns postgresql or mysql, or else what the URL names.
func (c Command) Database() string {
	scheme, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(c.Flags["connect"]), "jdbc:"), ":")
	switch scheme = strings.ToLower(scheme); scheme {
	case "mariadb":
		return MySQL
	case "postgres":
		return Postgres
	}
	return scheme
}

// The databases, and the modes of --incremental.
const (
	MySQL        = "mysql"
	Postgres     = "postgresql"
	Append       = "append"
	LastModified = "lastmodified"
)

func (c Command) checkValues() error {
	imports, mode := c.Tool == "import", c.Or("incremental", Append)
	switch database := c.Database(); {
	case c.Has("connect") && database != MySQL && database != Postgres:
		return problem.New("tailrace does not work with %.30q databases", database).Fix("keep Sqoop for this job, or use Spark's JDBC source; --connect takes jdbc:mysql://, jdbc:mariadb:// and jdbc:postgresql://")
	case mode != Append && mode != LastModified:
		return problem.New("Unknown incremental import mode: %s", mode).Fix("use append or lastmodified")
	case !slices.Contains([]string{"updateonly", "allowinsert"}, c.Or("update-mode", "updateonly")):
		return problem.New("Unknown new update mode: %s", c.Flags["update-mode"]).Fix("use updateonly or allowinsert")
	case c.Has("query") && c.Tool != "eval" && !strings.Contains(c.Flags["query"], "$CONDITIONS"):
		return problem.New("Query [%s] must contain '$CONDITIONS' in WHERE clause.", c.Flags["query"]).Fix(`in double quotes, the shell needs \$CONDITIONS`)
	case imports && c.Has("query") && !c.Has("target-dir", "hive-import"):
		return problem.New("the result of --query has no name").Fix("give --target-dir")
	case imports && c.Has("query") && c.Has("hive-import") && !c.Has("hive-table"):
		return problem.New("the result of --query has no name in Hive").Fix("give --hive-table")
	case imports && c.Has("query") && !c.Has("split-by") && c.Or("num-mappers", "4") != "1":
		return problem.New("When importing query results in parallel, you must specify --split-by.").Fix("give it, or -m 1")
	case c.Has("hive-import") && c.Has("append") && !c.Has("incremental"):
		return problem.New("Append mode for hive imports is not yet supported.").Fix("leave out --append: without --hive-overwrite, rows are added")
	case c.Has("hive-import") && c.Has("hive-partition-key") != (c.Flags["hive-partition-value"] != ""):
		return problem.New("a Hive partition has a key and a value").Fix("give --hive-partition-key and --hive-partition-value")
	case c.Has("direct") && database == MySQL && c.Has("as-avrodatafile", "as-parquetfile"):
		return problem.New("MySQL direct import currently supports only text output format.").Fix("leave out --direct, which is no faster here")
	}
	return c.checkExtra()
}

// dumpFlags are those of mysqldump and mysqlimport that do not change the rows.
var dumpFlags = regexp.MustCompile(`^--(default-character-set|single-transaction|quick|compress|(skip-)?lock-tables|skip-(opt|triggers|add-locks)|max[-_]allowed[-_]packet|net[-_]buffer[-_]length|set-gtid-purged|column-statistics|no-tablespaces|local)\b`)

func (c Command) checkExtra() error {
	if c.Database() != MySQL || !c.Has("direct") {
		return nil
	}
	for _, word := range c.Extra {
		if strings.HasPrefix(word, "-") && !dumpFlags.MatchString(word) {
			name, _, _ := strings.Cut(word, "=")
			if !strings.HasPrefix(name, "--") { // -p has its password after it
				name = name[:min(2, len(name))]
			}
			return problem.New("%s is for mysqldump or mysqlimport, which tailrace does not run", name).Fix("leave it out, and use --where, --columns or --update-key")
		}
	}
	return nil
}
