package storage

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

var (
	plainName   = regexp.MustCompile(`^[a-z0-9][a-z0-9_]{0,99}$`)
	unsafeRunes = regexp.MustCompile(`[^a-z0-9]+`)
)

// Segment returns the directory name for a source's name. Different names get different directories,
// on case-blind disks too, and none can climb out of its parent or clash with tailrace's own files.
func Segment(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	readable := strings.Trim(unsafeRunes.ReplaceAllString(strings.ToLower(name), "_"), "_")
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.60s-%x", cmp.Or(readable, "name"), sum[:8])
}
