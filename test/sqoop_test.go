package test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"
)

// TestSqoopScripts runs each script of testdata/sqoop on the database that its name begins with, or on both.
func TestSqoopScripts(t *testing.T) {
	t.Parallel()
	scripts, err := filepath.Glob("testdata/sqoop/*.txtar")
	require.NoError(t, err)
	require.NotEmpty(t, scripts)
	links := t.TempDir()
	for _, name := range []string{"tailrace", "sqoop", "sqoop-import"} {
		require.NoError(t, os.Symlink(binary, filepath.Join(links, name)))
	}
	for _, database := range []string{"postgres", "mysql", "mariadb"} {
		t.Run(database, func(t *testing.T) {
			if database == "mariadb" {
				onlyInTestAll(t)
			}
			t.Parallel()
			family := strings.Replace(database, "mariadb", "mysql", 1)
			for _, script := range scripts {
				if name := filepath.Base(script); strings.HasPrefix(name, family) || !strings.HasPrefix(name, "postgres") && !strings.HasPrefix(name, "mysql") {
					t.Run(strings.TrimSuffix(name, ".txtar"), func(t *testing.T) {
						t.Parallel()
						runScript(t, script, links, family, startTarget(t, database))
					})
				}
			}
		})
	}
}

// jdbc returns the URL of a user's, with neither name nor password in it.
func jdbc(url string) string {
	scheme, rest, _ := strings.Cut(url, "://")
	_, rest, _ = strings.Cut(rest, "@")
	return "jdbc:" + strings.Replace(scheme, "postgres", "postgresql", 1) + "://" + strings.Replace(rest, "ssl-mode=disabled", "useSSL=false", 1)
}

func runScript(t *testing.T, script, links, family string, db target) {
	sessions := map[string]session{}
	user, password := "postgres", "unused"
	if family == "mysql" {
		user, password = "app", "secret"
		db.exec("GRANT PROCESS ON *.* TO app")
	}
	type command = func(*testscript.TestScript, bool, []string)
	testscript.Run(t, testscript.Params{
		Files: []string{script},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "PATH="+links+":"+os.Getenv("PATH"), "HOME="+env.WorkDir, "TZ=UTC", "URL="+jdbc(db.url), "LIMITED="+db.limited, "USER="+user, "PASSWORD="+password)
			return os.WriteFile(filepath.Join(env.WorkDir, "db"), []byte("--connect\n"+jdbc(db.url)+"\n--username\n"+user+"\n--password\n"+password+"\n"), 0o600)
		},
		Condition: func(name string) (bool, error) { return name == family, nil },
		Cmds: map[string]command{
			// sql STATEMENT prints any rows.
			"sql": func(ts *testscript.TestScript, _ bool, arguments []string) {
				if statement := strings.Join(arguments, " "); strings.HasPrefix(statement, "SELECT") {
					_, _ = fmt.Fprintln(ts.Stdout(), strings.Join(db.rows(statement), "\n"))
				} else if strings.HasSuffix(statement, ".sql") {
					db.exec(ts.ReadFile(statement))
				} else {
					db.exec(statement)
				}
			},
			// in SESSION STATEMENT
			"in": func(ts *testscript.TestScript, _ bool, arguments []string) {
				if _, open := sessions[arguments[0]]; !open {
					sessions[arguments[0]] = db.session()
				}
				ts.Check(sessions[arguments[0]].try(strings.Join(arguments[1:], " ")))
			},
			// tree DIR prints each file's name and then its bytes, or with -names only the names.
			"tree": func(ts *testscript.TestScript, _ bool, arguments []string) {
				dir := ts.MkAbs(arguments[len(arguments)-1])
				ts.Check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
					if err == nil && (!entry.IsDir() || strings.HasPrefix(entry.Name(), ".")) {
						_, err = fmt.Fprintln(ts.Stdout(), "#", strings.TrimPrefix(path, dir+"/"))
					}
					if err == nil && !entry.IsDir() && len(arguments) == 1 {
						_, err = fmt.Fprint(ts.Stdout(), strings.NewReplacer("\x01", "^A", "\r", "^M").Replace(ts.ReadFile(path)))
					}
					return err
				}))
			},
			// holds FILE TEXT checks all its bytes against a Go string without its quotes.
			"holds": func(ts *testscript.TestScript, _ bool, arguments []string) {
				got := ts.ReadFile(arguments[0])
				if quoted := strings.ReplaceAll(strconv.Quote(got), `\"`, `"`); quoted != `"`+arguments[1]+`"` {
					ts.Fatalf("%s holds %s", arguments[0], quoted)
				}
			},
		},
	})
}
