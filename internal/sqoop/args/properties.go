package args

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// properties pairs the names in Sqoop's metastore with flags. A name with a value after it stands for a flag that takes none, or for a flag's value.
var properties = strings.Fields(`
	db.connect.string connect  db.username username  db.password password  db.password.file password-file  db.password.alias password-alias  db.require.password=true P
	db.table table  db.column.list columns  db.where.clause where  db.query query  db.query.boundary boundary-query  db.split.column split-by  db.batch=true batch
	db.export.staging.table staging-table  db.export.call call  db.clear.staging.table=true clear-staging-table
	incremental.mode=AppendRows incremental=append  incremental.mode=DateLastModified incremental=lastmodified  incremental.col check-column  incremental.last.value last-value
	hdfs.target.dir target-dir  hdfs.warehouse.dir warehouse-dir  hdfs.append.dir=true append  hdfs.delete-target.dir=true delete-target-dir
	hdfs.file.format=SequenceFile as-sequencefile  hdfs.file.format=AvroDataFile as-avrodatafile  hdfs.file.format=ParquetFile as-parquetfile
	hive.import=true hive-import  hive.table.name hive-table  hive.database.name hive-database  hive.overwrite.table=true hive-overwrite  hive.fail.table.exists=true create-hive-table
	hive.drop.delims=true hive-drop-import-delims  hive.delims.replacement hive-delims-replacement  hive.partition.key hive-partition-key  hive.partition.value hive-partition-value
	hive.external.table.dir external-table-dir  export.source.dir export-dir  export.update.col update-key  export.new.update=AllowInsert update-mode=allowinsert
	merge.key.col merge-key  merge.old.path onto  merge.new.path new-data  mapreduce.num.mappers num-mappers  split.limit split-limit  reset.onemapper=true autoreset-to-one-mapper
	null.string null-string  null.non-string null-non-string  input.null.string input-null-string  input.null.non-string input-null-non-string
	enable.compression=true compress  compression.codec compression-codec  direct.import=true direct  jdbc.driver.class driver  codegen.java.classname class-name
	codegen.output.dir outdir  hcatalog.table.name hcatalog-table  hbase.table hbase-table  accumulo.table accumulo-table`)

var delimiterProperties = map[string]string{"field": "fields-terminated-by", "record": "lines-terminated-by", "escape": "escaped-by", "enclose": "optionally-enclosed-by"}

// FromProperties returns the command that a saved job's options stand for.
func FromProperties(tool string, options map[string]string) Command {
	c := Command{Tool: tool, Flags: map[string]string{}, Properties: map[string]string{}}
	takes, _ := FindTool(tool)
	set := func(flag, value string) {
		if _, _, known := takes.flag(flag); known {
			c.Flags[flag] = value
		}
	}
	for pair := range slices.Chunk(properties, 2) {
		name, when, fixed := strings.Cut(pair[0], "=")
		flag, value, _ := strings.Cut(pair[1], "=")
		if has, given := options[name]; given && !fixed && (name != "split.limit" || has != "null") {
			set(flag, has)
		} else if given && has == when {
			set(flag, value)
		}
	}
	for side, prefix := range map[string]string{"output": "", "input": "input-"} {
		for name, flag := range delimiterProperties {
			name = "codegen." + side + ".delimiters." + name
			if options[name+".required"] == "true" {
				flag = "enclosed-by"
			}
			if code, _ := strconv.Atoi(options[name]); code != 0 { // anything else is unset
				set(prefix+flag, fmt.Sprintf(`\0x%x`, code))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		for _, flag := range []string{"map-column-java", "map-column-hive"} {
			if column, ok := strings.CutPrefix(name, strings.ReplaceAll(flag, "-", ".")+"."); ok {
				set(flag, strings.TrimPrefix(c.Flags[flag]+","+column+"="+options[name], ","))
			}
		}
		if parameter, ok := strings.CutPrefix(name, "db.connect.params."); ok {
			c.Flags["connect"] = WithParameter(c.Flags["connect"], parameter, options[name])
		}
	}
	for i := 0; options[fmt.Sprint("tool.arguments.", i)] != ""; i++ {
		if word := options[fmt.Sprint("tool.arguments.", i)]; word != "--" {
			c.Extra = append(c.Extra, word)
		}
	}
	if c.Flags["incremental"] == Append { // Sqoop stores what that implies
		delete(c.Flags, "append")
	}
	return c
}

// AsProperties returns the options that job --show prints.
func (c Command) AsProperties() map[string]string {
	options := map[string]string{"incremental.mode": "None", "hdfs.file.format": "TextFile", "export.new.update": "UpdateOnly", "mapreduce.num.mappers": "4"}
	for pair := range slices.Chunk(properties, 2) {
		name, when, fixed := strings.Cut(pair[0], "=")
		flag, value, _ := strings.Cut(pair[1], "=")
		switch has, given := c.Flags[flag]; {
		case given && !fixed:
			options[name] = has
		case given && has == value:
			options[name] = when
		case when == "true":
			options[name] = "false"
		}
	}
	text, _ := c.Output() // it was checked when the job was made
	for name, delimiter := range map[string]string{"field": text.Separator, "record": text.Terminator, "escape": text.Escape, "enclose": text.Quote} {
		options["codegen.output.delimiters."+name] = fmt.Sprint([]rune(delimiter + "\x00")[0])
	}
	options["codegen.output.delimiters.enclose.required"] = fmt.Sprint(text.AlwaysQuotes)
	for _, flag := range []string{"map-column-java", "map-column-hive"} {
		pairs, _ := c.Mapping(flag) // as above
		for _, pair := range pairs {
			options[strings.ReplaceAll(flag, "-", ".")+"."+pair[0]] = pair[1]
		}
	}
	for i, word := range c.Extra {
		options[fmt.Sprint("tool.arguments.", i)] = word
	}
	return options
}
