package sqoop

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"regexp"
	"strings"

	"golang.org/x/term"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/hadoop"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/sqoop/args"
	"github.com/tailrace-cdc/tailrace/snapshot"
)

var hostless = regexp.MustCompile(`^jdbc:postgresql:([^/])`)

func (r *run) prepareConnection(ctx context.Context) (err error) {
	r.url = hostless.ReplaceAllString(strings.TrimSpace(r.Flags["connect"]), "jdbc:postgresql://localhost/$1")
	if r.Has("connection-param-file") {
		text, err := config.ReadText("connection-param-file", r.Flags["connection-param-file"])
		if err != nil {
			return err
		}
		for name, value := range hadoop.ReadProperties(text) {
			r.url = args.WithParameter(r.url, name, value)
		}
	}
	if r.Has("username") && r.parameter("user") == "" {
		r.url = args.WithParameter(r.url, "user", r.Flags["username"])
	}
	if strings.EqualFold(r.parameter("zeroDateTimeBehavior"), "round") {
		return problem.New("zeroDateTimeBehavior=round is not built").Fix("use convertToNull, or keep zero dates as text with --map-column-java COLUMN=String")
	}
	r.password, err = r.findPassword(ctx)
	return err
}

// parameter returns one of the URL's.
func (r *run) parameter(name string) string {
	_, query, _ := strings.Cut(r.url, "?")
	parameters, _ := url.ParseQuery(query) // those that can be read are returned
	return parameters.Get(name)
}

func (r *run) findPassword(ctx context.Context) (string, error) {
	switch {
	case r.Has("password"):
		if r.job == nil {
			slog.Warn("Setting your password on the command-line is insecure. Consider using -P instead.", classKey, "tool.BaseSqoopTool")
		}
		return r.Flags["password"], nil
	case r.Has("password-file"):
		data, err := r.readFile(ctx, r.Flags["password-file"])
		if errors.Is(err, fs.ErrNotExist) {
			err = problem.New("The provided password file %s does not exist!", r.locate(r.Flags["password-file"])).Fix("for a local file, write file:///PATH")
		}
		return strings.TrimRight(strings.TrimPrefix(string(data), "\ufeff"), "\r\n"), err
	case r.Has("password-alias"):
		return r.credential(ctx, r.Flags["password-alias"])
	case os.Getenv("TAILRACE_PASSWORD") != "":
		return os.Getenv("TAILRACE_PASSWORD"), nil
	case r.Has("P") && r.parameter("password") == "" && (r.job == nil || term.IsTerminal(int(os.Stdin.Fd()))):
		return config.AskPassword()
	}
	return "", nil
}

var provider = regexp.MustCompile(`^(?:local)?jceks://(?:([^/@]+)@([^/]+)|([^/]+))(/.*)$`)

// credential looks for an alias in the stores of hadoop.security.credential.provider.path.
func (r *run) credential(ctx context.Context, alias string) (string, error) {
	const setting = "hadoop.security.credential.provider.path"
	for address := range strings.SplitSeq(r.settings.Get(setting), ",") {
		match := provider.FindStringSubmatch(strings.TrimSpace(address))
		if match == nil {
			continue
		}
		store, err := r.readFile(ctx, match[1]+match[3]+"://"+match[2]+match[4])
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return "", err
		}
		if secret, found, err := hadoop.Credential(store, cmp.Or(os.Getenv("HADOOP_CREDSTORE_PASSWORD"), "none"), alias); err != nil {
			return "", problem.New("%s cannot be read: %v", address, err).Fix("check it, or use --password-file")
		} else if found {
			return secret, nil
		}
	}
	return "", problem.New("The provided alias cannot be resolved: %s", alias).Fix("name its store with -D%s=jceks://hdfs/PATH or jceks://file/PATH", setting)
}

// source returns the database, with sessions as Sqoop's driver would have them.
func (r *run) source(options snapshot.Options) (snapshot.Inquirer, error) {
	if options.Zone = r.zone.String(); r.database != nil {
		return r.database.With(options), nil
	}
	return r.open.Source(r.url, r.password, options)
}
