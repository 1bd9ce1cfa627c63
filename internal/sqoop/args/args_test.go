package args_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/args"
)

func expand(t *testing.T, content string) ([]string, error) {
	path := filepath.Join(t.TempDir(), "options")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return args.Expand([]string{"--options-file", path, "-m", "1"}, func(path string) (string, error) { return config.ReadText("options-file", path) })
}

func TestOptionsFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "# The tool\nimport\n\n  --query  \nSELECT * \\\n  FROM t \\\n# why\n  WHERE v = 'x' AND $CONDITIONS\n--fields-terminated-by\n\" \"\n--where\n\"a\" = 'b'\n--null-string\n''\n"
	want := []string{"import", "--query", "SELECT * FROM t WHERE v = 'x' AND $CONDITIONS", "--fields-terminated-by", " ", "--where", `"a" = 'b'`, "--null-string", "", "-m", "1"}
	for _, content := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), "\ufeff" + strings.ReplaceAll(strings.TrimSpace(clean), "\n", " \r\n")} {
		words, err := expand(t, content)
		require.NoError(t, err)
		require.Equal(t, want, words)
	}
	for content, cause := range map[string]string{"--where\n'a = 1\n": "line 2: a quote is never closed", "\"a \\\nb\"": "line 1: a quoted value cannot go on", "--options-file\nx": "another options file"} {
		_, err := expand(t, content)
		require.ErrorContains(t, err, cause)
	}
}

func TestFlagsInEverySpelling(t *testing.T) {
	c, err := args.Parse([]string{"import", "-Da=1", "-D", "b=2=3", "-fs", "hdfs://x", "--m", "2", "-m3", "-table=t=u", "--P", "-z", "--last-value", "-5", "--where", `"a = 1"`, " ", "--", "--schema", "s"})
	require.NoError(t, err)
	require.Equal(t, args.Command{
		Tool: "import", Flags: map[string]string{"num-mappers": "2", "table": "t=u", "P": "", "compress": "", "last-value": "-5", "where": "a = 1"},
		Properties: map[string]string{"a": "1", "b": "2=3", "fs.defaultFS": "hdfs://x"}, Extra: []string{"--schema", "s"},
	}, c)
	for line, cause := range map[string]string{
		"import --tab t": "Unrecognized argument: --tab", "import --password two words": "word 4 is not a flag", "import --table --append": "Missing argument for option: table",
		"import --table": "Missing argument", "import --append=1": "Unrecognized", "eval --target-dir x": "Unrecognized", "import –table t": "did you mean --table?", "imprt": "did you mean import?",
	} {
		_, err := args.Parse(strings.Fields(line))
		require.ErrorContains(t, err, cause)
		require.NotContains(t, err.Error(), "words")
	}
}

func TestStoredCommandsHaveNoSecrets(t *testing.T) {
	for given, kept := range map[string]string{"jdbc:mysql://h/d?user=u&password=s3&ssl=true": "jdbc:mysql://h/d?user=u&ssl=true", "jdbc:mysql://u:s3@h/d": "jdbc:mysql://u@h/d"} {
		c := args.Command{Flags: map[string]string{"connect": given, "password-file": "f"}, Properties: map[string]string{"fs.s3a.secret.key": "s3", "a": "1"}}.WithoutSecrets()
		require.Equal(t, map[string]string{"connect": kept, "password-file": "f", "P": ""}, c.Flags)
		require.Equal(t, map[string]string{"a": "1"}, c.Properties)
	}
}

func TestTheManualHasEveryFlag(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/sqoop.md")
	require.NoError(t, err)
	for _, tool := range args.Tools {
		for _, flag := range tool.Flags() {
			require.Contains(t, string(manual), "`"+strings.TrimSuffix(flag, "=")+"`")
		}
	}
}
