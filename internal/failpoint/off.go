//go:build !failpoints

// Package failpoint names the moments at which crash tests kill or pause the process.
// Without the failpoints build tag it does nothing.
package failpoint

// Reach marks a moment.
func Reach(string) {}
