package storage

import (
	"os"

	"golang.org/x/sys/unix"
)

func startWriteback(*os.File, int64, int64) {}

func exchange(a, b string) error { return unix.RenamexNp(a, b, unix.RENAME_SWAP) }
