package main

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/testlab"
)

// checksumList returns a select list that computes on the server what testlab's Checksums computes from a lake.
// asNumber maps SQL that makes a value an integer to the columns that it is for.
func checksumList(asNumber map[string]string) (names []string, list string) {
	names, list = []string{"*"}, "count(*)"
	for expression, columns := range asNumber {
		for column := range strings.FieldsSeq(columns) {
			names = append(names, column)
			list += fmt.Sprintf(", coalesce(sum(((%s) & 16777215) * ((order_id & 1023) + 1)), 0)", fmt.Sprintf(expression, column))
		}
	}
	return names, list
}

func zipChecksums(names, values []string) map[string]int64 {
	sums := map[string]int64{}
	for i, value := range values {
		sums[names[i]], _ = strconv.ParseInt(value, 10, 64) // anything else fails the comparison
	}
	return sums
}

// checker returns a check against a source table's checksums. An empty table name reads plain Parquet.
func (b *bench) checker(namespace, table string, want map[string]int64, ignored ...string) func(dir string) error {
	return func(dir string) error {
		return b.check(testlab.LakeTable{Dest: dir, Namespace: namespace, Table: table}, want, ignored...)
	}
}

func (b *bench) check(lake testlab.LakeTable, want map[string]int64, ignored ...string) error {
	got, err := b.reader.Checksums(lake, "order_id")
	if err != nil {
		return err
	}
	for _, column := range ignored {
		got[column] = want[column]
	}
	if !maps.Equal(got, want) {
		return fmt.Errorf("the result differs from the source:\n got %v\nwant %v", got, want)
	}
	return nil
}
