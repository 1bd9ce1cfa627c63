package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func load(t *testing.T, file string, arguments ...string) (*Settings, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "c.yaml")
	require.NoError(t, os.WriteFile(path, []byte(file), 0o600))
	s, flags := New(), pflag.NewFlagSet("", pflag.ContinueOnError)
	s.AddFlags(flags, s.names()...)
	require.NoError(t, flags.Parse(append(arguments, "--config", path)))
	return s, s.Load()
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	t.Setenv("TAILRACE_DEST", "variable")
	t.Setenv("TAILRACE_MAPPERS", "2")
	t.Setenv("TAILRACE_TYPE", "a.b=decimal(5,2), a.c=string")
	t.Setenv("TAILRACE_PORT", "tcp://set-by-kubernetes")
	s, err := load(t, "dest: file\nmappers: 3\ncommit-interval: 1m\ntable: [a, b]\ntype: x.y=string\nonce: yes\npassword: 007", "-m", "1", "--table", "c")
	require.NoError(t, err)
	require.Equal(t, []any{1, "variable", time.Minute, true, "007"}, []any{s.Mappers, s.Dest, s.CommitInterval, s.Once, s.Password})
	require.Len(t, s.Tables.Include, 1)
	require.Equal(t, []string{"decimal(5,2)", "string"}, []string{s.Types[0].Type.String(), s.Types[1].Type.String()})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "# comment\ndest: lake é\ntable:\n  - a\n  - \"b*\"\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, file := range []string{"\ufeff" + clean, strings.ReplaceAll(clean, "\n", " \r\n"), utf16, "---\n" + clean + "\n---\n", strings.TrimSpace(clean)} {
		s, err := load(t, file)
		require.NoError(t, err)
		require.Equal(t, []string{"lake é", "a", "b*"}, []string{s.Dest, s.Tables.Include[0].Text, s.Tables.Include[1].Text})
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for file, message := range map[string]string{
		"dest: x\ncommit_interval: 1s": "c.yaml:2: commit_interval is not a setting\n  fix: did you mean commit-interval?",
		"table: a\ntable: b":           "set twice",
		"table:\n":                     "no plain value",
		"table: []":                    "no plain value",
		"dest: [a, b]":                 "no plain value",
		"table:\n\t- a":                "indent with spaces",
		"exclude: *_tmp":               "quote a value",
		"password:hunter2":             "a space after the colon",
		"once: maybe":                  "true or false",
		strings.Repeat("#", 5<<20):     "larger than 4 MB",
	} {
		_, err := load(t, file)
		require.ErrorContains(t, err, message)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
