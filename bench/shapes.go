package main

import (
	"fmt"
	"strings"
)

// shape is tables and changes that nothing was tuned to. Each has a table t, whose column n is summed to check it.
type shape struct {
	name         string
	load, change []string
}

// tenfold names, for a shape, the one that is a tenth of its size.
var tenfold = map[string]string{"1,000 tables": "100 tables", "ten times the rows": "3 columns"}

// dialect is what the shapes spell differently for each server.
type dialect struct {
	// series returns a FROM clause that has i from 1 to a count.
	series func(count int) string
	// each returns a script that commits some statements a number of times, with i counting from 1.
	each func(count int, statements string) string
	// hash is 32 hex digits of an integer, uuid is a key made of one, document 100 KB of JSON, and prose 8 KB of text.
	hash, uuid, document, prose      string
	uuidType, jsonType, largeStorage string
}

// shapes scales all of them to a number of orders.
func (d dialect) shapes(rows, changes int) []shape {
	f := fmt.Sprintf
	hash := func(of string) string { return f(d.hash, of) }
	// updates changes scattered rows of t, in transactions of 100.
	updates := func(count, among int, set, key string) string {
		var keys []string
		for k := range 100 {
			keys = append(keys, f(key, f("1 + (i * 100 + %d) * 7919 %% %d", k, among)))
		}
		return d.each(max(1, count/100), f("UPDATE t SET n = n + 1%s WHERE id IN (%s);", set, strings.Join(keys, ", ")))
	}
	table := func(key, columns string, count int, values string) []string {
		return []string{f("CREATE TABLE t (id %s PRIMARY KEY, n int NOT NULL, %s)", key, columns), f("INSERT INTO t SELECT %s FROM %s", values, d.series(count))}
	}
	narrow := func(count int) []string { return table("bigint", "m int", count, "i, i % 1000, i * 7919 % 100003") }
	plain := func(count int) []string {
		return table("bigint", "v text", count, f("i, i %% 1000, concat(%s, ' and ', %s)", hash("i"), hash("-i")))
	}

	var wideColumns, wideValues []string
	for c := range 198 {
		kind := [][2]string{
			{"int", f("i * %d %% 100003", c)}, {"varchar(40)", f("concat('value ', i * %d %% 997)", c)}, {"decimal(12,2)", f("i * %d %% 99991 / 100.0", c)},
			{"double precision", f("i / %d.5", c)}, {"date", "DATE '2024-01-01'"}, {"bigint", f("CASE WHEN i %% %d = 0 THEN i END", c)},
		}[c%6]
		wideColumns, wideValues = append(wideColumns, f("c%d %s", c, kind[0])), append(wideValues, kind[1])
	}
	tables := func(name string, count int) shape {
		many := shape{name: name, load: plain(rows / 5000)}
		for i := range count - 1 {
			many.load = append(many.load, f("CREATE TABLE t%d (id bigint PRIMARY KEY, n int NOT NULL, v text)", i), f("INSERT INTO t%d SELECT * FROM t", i))
			many.change = append(many.change, f("UPDATE t%d SET n = n + 1 WHERE id %% 3 = 0", i))
		}
		return many
	}
	return []shape{
		{"200 columns", table("bigint", strings.Join(wideColumns, ", "), rows/20, "i, 0, "+strings.Join(wideValues, ", ")), []string{updates(changes/20, rows/20, "", "%s")}},
		{"3 columns", narrow(rows), []string{updates(changes, rows, "", "%s")}},
		{"random UUID keys", table(d.uuidType, "v text", rows/2, f("%s, 0, %s", f(d.uuid, "i"), hash("-i"))), []string{updates(changes/2, rows/2, "", d.uuid)}},
		{"100 KB JSON", table("bigint", "v "+d.jsonType, rows/1000, "i, 0, "+f(d.document, "i")), []string{updates(changes/1000, rows/1000, ", v = "+f(d.document, "-id"), "%s")}},
		{"unchanged 8 KB values", table("bigint", "v text"+d.largeStorage, rows/50, "i, 0, "+f(d.prose, "i")), []string{updates(changes/50, rows/50, "", "%s")}},
		tables("100 tables", 100),
		tables("1,000 tables", 1000),
		{"one-row transactions", plain(rows / 5), []string{d.each(changes/4, f("UPDATE t SET n = n + 1 WHERE id = 1 + i * 7919 %% %d;", rows/5))}},
		{"a hot key", plain(rows / 5), []string{d.each(changes/100, strings.Repeat("UPDATE t SET n = n + 1 WHERE id = 7; ", 25))}},
		{"one transaction", plain(2 * rows), []string{"UPDATE t SET n = n + 1"}},
		{"ten times the rows", narrow(10 * rows), []string{updates(changes, 10*rows, "", "%s")}},
	}
}

var postgresDialect = dialect{
	series: func(count int) string { return fmt.Sprintf("generate_series(1::bigint, %d) i", count) },
	each: func(count int, statements string) string {
		return fmt.Sprintf("DO $$ DECLARE i bigint := 0; BEGIN WHILE i < %d LOOP i := i + 1; %s COMMIT; END LOOP; END $$", count, statements)
	},
	hash: "md5((%s)::text)", uuid: "md5((%s)::text)::uuid",
	document: "(SELECT jsonb_agg(jsonb_build_object('k', k, 'text', md5((%s * 10000 + k)::text), 'ok', true)) FROM generate_series(1, 1450) k)",
	prose:    "(SELECT string_agg(md5((%s * 1000 + k)::text), ' ') FROM generate_series(1, 250) k)",
	uuidType: "uuid", jsonType: "jsonb", largeStorage: " STORAGE EXTERNAL",
}

var mysqlDialect = dialect{
	series: func(count int) string {
		return fmt.Sprintf("(SELECT a.d * 1000000 + b.d * 1000 + c.d + 1 AS i FROM lab.digits a, lab.digits b, lab.digits c WHERE a.d * 1000000 < %d AND b.d * 1000 < %[1]d ORDER BY i LIMIT %[1]d) s", count)
	},
	each: func(count int, statements string) string {
		return fmt.Sprintf("DELIMITER //\nCREATE PROCEDURE work() BEGIN DECLARE i bigint DEFAULT 0; WHILE i < %d DO SET i = i + 1; START TRANSACTION; %s COMMIT; END WHILE; END //\nDELIMITER ;\nCALL work()", count, statements)
	},
	hash: "md5(%s)", uuid: "CONVERT(md5(%s) USING utf8mb4)",
	document: "(SELECT JSON_ARRAYAGG(JSON_OBJECT('k', a.d * 1000 + b.d, 'text', md5(%s * 10000 + a.d * 1000 + b.d), 'ok', true)) FROM lab.digits a, lab.digits b WHERE a.d < 2 AND b.d < 725)",
	prose:    "(SELECT GROUP_CONCAT(md5(%s * 1000 + d) SEPARATOR ' ') FROM lab.digits WHERE d < 250)",
	uuidType: "char(32) CHARACTER SET utf8mb4", jsonType: "json",
}
