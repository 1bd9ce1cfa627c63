package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/dataset"
	"github.com/tailrace-cdc/tailrace/internal/open"
	"github.com/tailrace-cdc/tailrace/internal/sqoop"
)

// sqoopWords returns a command line from its tool on, if it is one of Sqoop's: by the program's name, or by its first argument.
func sqoopWords(arguments []string) ([]string, bool) {
	name := filepath.Base(arguments[0])
	if tool, ok := strings.CutPrefix(name, "sqoop-"); ok {
		return append([]string{tool}, arguments[1:]...), true
	} else if name == "sqoop" {
		return arguments[1:], true
	}
	return arguments[min(2, len(arguments)):], len(arguments) > 1 && arguments[1] == "sqoop"
}

func sqoopOpeners() sqoop.Openers {
	return sqoop.Openers{
		Source: open.Inquirer, Target: open.Target, Store: open.Store,
		Dataset: func(ctx context.Context, location string) (*dataset.Dataset, error) {
			return open.Dataset(ctx, location, config.Lake{})
		},
	}
}

func runSqoop(ctx context.Context, words []string) int {
	if !sqoop.Main(ctx, words, sqoopOpeners(), os.Stdout, os.Stderr) {
		return exitFailed
	}
	return 0
}

// sqoopCommand is only for the help, since Sqoop's arguments are not cobra's.
func sqoopCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "sqoop TOOL [ARGS]",
		Short:   "Run one of Sqoop's command lines",
		Long:    "Run one of Sqoop's command lines, with no Hadoop and no JVM. So does a link to this program that is named sqoop or sqoop-TOOL.",
		Example: "  tailrace sqoop help\n  tailrace sqoop import --connect jdbc:mysql://db/shop --username app -P --table orders --target-dir /data/orders",
		Run:     func(*cobra.Command, []string) {},
	}
}
