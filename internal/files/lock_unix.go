//go:build unix && !aix

package files

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func lock(file *os.File) error {
	switch err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
	case err == nil:
		return nil
	case errors.Is(err, unix.EWOULDBLOCK):
		return ErrLocked
	}
	return errors.ErrUnsupported
}

// closeAndRemove removes a locked file first, so that it can't remove another's lock.
func closeAndRemove(file *os.File, remove func()) {
	remove()
	file.Close()
}
