package storage

import (
	"os"

	"golang.org/x/sys/unix"
)

func startWriteback(file *os.File, offset, size int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE) // a hint; Sync reports errors
}
