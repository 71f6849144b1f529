package client

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncFileSystem hands every disk its data, and then has dir's empty its cache.
func syncFileSystem(dir *os.File) error {
	if err := unix.Sync(); err != nil {
		return err
	}
	return dir.Sync()
}
