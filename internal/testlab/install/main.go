// Install gets the named tools and prints where their programs are.
// It says which are not available, and fails for that only with -required or CI=true.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/tailrace-cdc/tailrace/internal/testlab"
)

func main() {
	required := flag.Bool("required", os.Getenv("CI") == "true", "fail if a tool is not available")
	flag.Parse()
	for _, name := range flag.Args() {
		switch bin, err := testlab.Tool(name); {
		case err == nil:
			fmt.Println(bin)
		case errors.Is(err, testlab.ErrUnavailable) && !*required:
			fmt.Fprintf(os.Stderr, "Leaving out the tests that need %s: %v\n", name, err)
		default:
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
}
